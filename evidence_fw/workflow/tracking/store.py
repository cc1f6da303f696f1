"""Opening an MLflow store: a local one is created safely, and a silent server is given up fast."""

import logging
import os
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from hydra.core.utils import env_override
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment
from mlflow.store.artifact.artifact_repository_registry import get_registered_artifact_repositories
from mlflow.store.db.db_types import DATABASE_ENGINES
from sqlalchemy import NullPool, create_engine

from evidence_fw.workflow import artifacts
from evidence_fw.workflow.tracking.settings import TrackingSettings, sqlite_uri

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
    client = open_store(settings)
    with env_override({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}):
        name, experiment = find_experiment(client, settings)
        return client, experiment.experiment_id if experiment else _create(client, settings, name)


def open_store(settings: TrackingSettings) -> MlflowClient:
    # An editable install learns of the plugin only when it is installed again.
    repositories: dict = get_registered_artifact_repositories()
    repositories.setdefault(artifacts.SCHEME, artifacts.repository)
    for noisy in ("mlflow.store.db", "mlflow.utils.environment", "alembic", "urllib3"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    if settings.store_file and not settings.store_file.exists():
        _create_store(settings.store_file)
    if settings.address.startswith(tuple(DATABASE_ENGINES)):
        # MLflow would try a database that is down again and again, for over a minute.
        create_engine(settings.address, poolclass=NullPool).connect().close()
    return MlflowClient(settings.public_address if settings.is_web_server else settings.address)


def find_experiment(
    client: MlflowClient, settings: TrackingSettings
) -> tuple[str, Experiment | None]:
    """The name to log under, and its experiment if there is one yet.

    One that is deleted or stranded keeps its name, so its successor takes a number.
    """
    names = (settings.experiment + f" ({n})" * (n > 1) for n in count(1))
    return next(
        (name, found)
        for name in names
        if (found := client.get_experiment_by_name(name)) is None
        or (found.lifecycle_stage == "active" and not _is_stranded(found, settings))
    )


def _create_store(path: Path) -> None:
    """Build the store aside, because one that is half built stays broken."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as aside:
                new = Path(aside) / path.name
                SqlAlchemyStore(
                    sqlite_uri(new), (path.parent / artifacts.FOLDER).as_uri()
                ).engine.dispose()
                new.replace(path)


def _create(client: MlflowClient, settings: TrackingSettings, name: str) -> str:
    location = artifacts.LOCATION if settings.store_file else None
    try:
        return client.create_experiment(name, location, _MODEL_TRAINING)
    except MlflowException:
        if (made_by_a_quicker_run := client.get_experiment_by_name(name)) is None:
            raise
        return made_by_a_quicker_run.experiment_id


def _is_stranded(experiment: Experiment, settings: TrackingSettings) -> bool:
    """Whether its artifacts have the absolute path of a place that the store has left."""
    file, location = settings.store_file, experiment.artifact_location
    if not (file and location.startswith("file:") and location.endswith(f"/{artifacts.FOLDER}")):
        return False
    return location != (file.parent / artifacts.FOLDER).as_uri()
