# Mirror results to MLflow: runs/mlflow.db, unless tracking.uri names another store.
enabled: true
