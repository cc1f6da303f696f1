"""Artifact addresses relative to their SQLite store, so that the store's folder can be moved.

MLflow keeps file addresses as absolute paths. It loads this plugin whenever it is imported, so the
module lies outside `tracking`, which changes MLflow's settings, and imports nothing until used.
"""

from pathlib import Path
from typing import Any

SCHEME = "evidence-fw"
LOCATION = f"{SCHEME}:/"
FOLDER = "mlflow-artifacts"  # beside the store's file


def repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> Any:
    """MLflow's reader and writer of the files at an `evidence-fw:/` address."""
    import mlflow
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from sqlalchemy import make_url

    store, within = tracking_uri or mlflow.get_tracking_uri(), artifact_uri.partition(":")[2]
    if store.startswith(("http://", "https://")):  # `evidence-fw ui` serves the folder
        return get_artifact_repository(f"mlflow-artifacts:/{within.lstrip('/')}", store)
    if not store.startswith("sqlite:///"):
        raise mlflow.MlflowException(f"{artifact_uri} needs its SQLite store as the tracking URI.")
    folder = (Path(make_url(store).database or "").absolute().parent / FOLDER).resolve()
    if not (path := (folder / within.lstrip("/")).resolve()).is_relative_to(folder):
        raise mlflow.MlflowException(f"{artifact_uri} lies outside the store's artifacts.")
    return get_artifact_repository(path.as_uri())
