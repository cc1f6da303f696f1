# Write the result file only. MLflow is never imported.
enabled: false
