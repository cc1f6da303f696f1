"""The MLflow mirror of result files. `tracker` is the way in, and imports MLflow on first use."""

import os

# Set before any module here imports MLflow, so that it contacts nothing but the user's store.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_DISABLE_AGENT_HINT"] = "true"
