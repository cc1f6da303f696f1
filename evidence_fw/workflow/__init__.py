"""From a config to a result file, and from there to MLflow."""
