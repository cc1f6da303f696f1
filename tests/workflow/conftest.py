from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from commands import AWKWARD

from evidence_fw.cli import main
from evidence_fw.workflow.tracking.settings import TrackingSettings


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def call(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def table(tmp_path):
    """Sixty rows under awkward names, with one gross outlier in row 19 of the file."""
    random = np.random.default_rng(0)
    x, dose = random.uniform(-1, 1, 60), random.integers(0, 5, 60)
    mass = np.sin(2 * x) + 0.1 * dose + random.normal(0, 0.05, 60)
    mass[17] += 1.5
    path = tmp_path / "plant, größe [v2] (${final}).csv"
    columns = {AWKWARD: x, "dose": dose, "site": "north", "Mass, dry (g)": mass}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def store_uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('größe (1), store')}/mlflow.db"


@pytest.fixture
def store(store_uri):
    """An experiment of the test's own, in a real SQLite store."""
    from evidence_fw.workflow.tracking.store import connect

    settings = TrackingSettings(uri=store_uri, experiment=uuid4().hex)
    client, experiment = connect(settings)
    return SimpleNamespace(
        uri=store_uri,
        words=settings.as_words(),
        client=client,
        experiment=experiment,
        runs=lambda: client.search_runs([experiment]),
    )
