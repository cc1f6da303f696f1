"""Every part once, briefly. `.ci/versions` runs this file alone on other Pythons and versions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evidence_fw as ef
from evidence_fw import studies
from evidence_fw.cli import main

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"dose": RNG.uniform(-1, 1, 60), "site": RNG.choice(["north", "süd"], 60)})
TRUTH = 2 * TABLE["dose"] + (TABLE["site"] == "north")
MASS = (TRUTH + RNG.normal(0, 0.1, 60)).rename("mass")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_estimators_fit_save_and_load():
    for model in ef.EvidenceRegressor(), ef.MixtureDensityRegressor(hidden=2, n_members=1):
        model.set_params(random_state=0).fit(TABLE, MASS).save("model.nc")
        np.testing.assert_allclose(ef.load("model.nc").predict(TABLE), TRUTH, atol=0.3)
    assert np.isfinite(studies.hessian(model, TABLE, MASS)["h"]).all()
    classes = np.digitize(TRUTH, [-0.5, 1])
    classifier = ef.EvidenceClassifier(hidden=2, n_members=1, random_state=0)
    assert classifier.fit(TABLE, classes).score(TABLE, classes) > 0.85


def test_the_commands_take_a_table_to_predictions_a_report_a_check_and_mlflow(capsys):
    import mlflow

    table = TABLE.assign(mass=MASS)
    table.to_csv("table.csv", index=False, sep=";", decimal=",")
    table.to_parquet("table.parquet")
    table.to_xarray().to_netcdf("table.nc", engine="h5netcdf")
    words = ["data.target=mass", "model=linear", "model.n_members=1"]
    for command in [
        ["run", "data.path=table.csv", *words, "output=run"],
        ["predict", "run", "table.parquet", "-o", "predicted.csv"],
        ["report", "run"],
        ["check", "run", "--draws=600"],
        ["rerun", "run"],
        ["run", "-m", "data.path=table.nc", *words, "seed=0,1", "launcher=joblib", "output=sweep"],
        ["report", "sweep"],
    ]:
        assert main(command) == 0, capsys.readouterr()
    assert "Not logged" not in (printed := capsys.readouterr().out), printed
    assert list(ef.open_sweep("sweep")["status"].values) == ["finished"] * 2
    predicted = pd.read_csv("predicted.csv")["mass_mean"]
    np.testing.assert_allclose(predicted, TRUTH, atol=0.2)

    mlflow.set_tracking_uri(f"sqlite:///{Path('runs/mlflow.db').absolute().as_posix()}")
    try:
        first = mlflow.search_runs(experiment_names=["evidence-fw"])["run_id"].iloc[-1]
        served = mlflow.pyfunc.load_model(f"runs:/{first}/model").predict(TABLE)
    finally:
        mlflow.set_tracking_uri(None)
    np.testing.assert_allclose(served["mass_mean"], predicted, rtol=1e-5)
