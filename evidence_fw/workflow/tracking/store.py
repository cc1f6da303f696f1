"""Opening an MLflow store: a local one is created safely, and a silent server is given up fast."""

import logging
import os
import sqlite3
from contextlib import AbstractContextManager, closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from hydra.core.utils import env_override
from mlflow import MlflowClient, MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from sqlalchemy import NullPool, create_engine

from evidence_fw.workflow.tracking.settings import TrackingSettings, sqlite_uri

ARTIFACTS = "mlflow-artifacts"
_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}
# Without this tag the dashboard opens on its view for language models.
_MODEL_TRAINING = {"mlflow.experimentKind": "custom_model_development"}


def environment(settings: TrackingSettings) -> AbstractContextManager:
    """How MLflow must behave while it is used: quietly, and without minutes of retries."""
    variables = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    }
    variables = {name: os.environ.get(name, value) for name, value in variables.items()}
    if settings.is_web_server and settings.login:
        names = "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"
        variables |= dict(zip(names, settings.login, strict=True))
    return env_override(variables)


def connect(settings: TrackingSettings) -> tuple[MlflowClient, str]:
    """A client, and the id of the experiment to log to."""
    for noisy in ("mlflow.store.db", "mlflow.utils.environment", "alembic", "urllib3"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    if settings.store_file and not settings.store_file.exists():
        _create_store(settings.store_file)
    if settings.address.startswith(tuple(DATABASE_ENGINES)):
        # MLflow would try a database that is down again and again, for over a minute.
        create_engine(settings.address, poolclass=NullPool).connect().close()
    client = MlflowClient(settings.public_address if settings.is_web_server else settings.address)
    with env_override({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}):
        return client, _experiment(client, settings)


def _create_store(path: Path) -> None:
    """Build the store aside, because one that is half built stays broken."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as aside:
                new = Path(aside) / path.name
                SqlAlchemyStore(
                    sqlite_uri(new), (path.parent / ARTIFACTS).as_uri()
                ).engine.dispose()
                new.replace(path)


def _experiment(client: MlflowClient, settings: TrackingSettings) -> str:
    """A deleted experiment keeps its name, so its successor takes a number."""
    file = settings.store_file
    artifacts = (file.parent / ARTIFACTS).as_uri() if file else None
    names = (settings.experiment + f" ({n})" * (n > 1) for n in count(1))
    name = next(names)
    while True:
        if (experiment := client.get_experiment_by_name(name)) is None:
            try:
                return client.create_experiment(name, artifacts, _MODEL_TRAINING)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another run was quicker
                    raise
                if (experiment := client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "active":
            if file and experiment.artifact_location != artifacts:
                _follow_move(file, experiment.artifact_location)
            return experiment.experiment_id
        name = next(names)


def _follow_move(file: Path, old: str) -> None:
    """MLflow keeps absolute paths, so a moved folder would read and write in its old place."""
    new = file.parent / ARTIFACTS
    if not (old.endswith(f"/{ARTIFACTS}") and new.is_dir()):
        return
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        for table, column in _ARTIFACT_COLUMNS.items():
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new.as_uri()},
            )
