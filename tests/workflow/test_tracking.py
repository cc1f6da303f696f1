import base64
import os
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import psutil
import pytest
from commands import AWKWARD, PROGRAM, SMALL, free_port, is_alive, wait_until
from mlflow import MlflowClient

import evidence_fw as ef

LOAD_MODEL = """
import sys, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model(sys.argv[2])
model.predict(pandas.read_csv("new.csv")).to_csv("predicted.csv")
"""
STAYS_OFFLINE = """
import os, sys, evidence_fw.workflow.tracking
assert "mlflow" not in sys.modules
assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
assert os.environ["MLFLOW_MODEL_CATALOG_URI"] == ""
"""
# Forking after the imports makes the runs reach the missing store together.
RUN_AT_ONCE = """
import multiprocessing, sys, evidence_fw as ef, evidence_fw.report
import evidence_fw.workflow.tracking.mirror
fork = multiprocessing.get_context("fork")
runs = [fork.Process(target=ef.run, args=sys.argv[1:]) for _ in range(8)]
[run.start() for run in runs], [run.join() for run in runs]
sys.exit(any(run.exitcode for run in runs))
"""


def test_mlflow_mirrors_the_result_and_serves_its_model(store, table):
    words = [f"data.path={table}", "data.target=Mass, dry (g)", *SMALL, "model.prior=ard"]
    model = ef.run(*words, *store.words, "output=out")
    (run,) = store.runs()
    run_id, history = run.info.run_id, model.result_["history"].to_dataset().isel(member=0)

    assert run.info.status == "FINISHED"
    assert run.data.params["model.hidden"] == "3"
    assert run.data.params["data.target"] == "Mass, dry (g)"
    assert run.data.metrics["log_evidence"] == model.log_evidence_
    assert run.inputs.dataset_inputs[0].dataset.name == table.stem
    for key, curve in ("gamma", history["gamma"]), ("beta", history["beta"][:, 0]):
        logged = store.client.get_metric_history(run_id, f"cycle/{key}")
        assert [m.value for m in logged] == [curve.values[m.step] for m in logged]
        assert max(m.step for m in logged) == len(curve) - 1
    assert sum(key.startswith("cycle/alpha/") for key in run.data.metrics) == history.sizes["group"]
    assert all(line.startswith("    ") for line in run.data.tags["mlflow.note.content"].split("\n"))
    assert len(store.client.list_artifacts(run_id, "figures")) >= 4
    copy = store.client.download_artifacts(run_id, "result.nc", ".")
    assert Path(copy).read_bytes() == Path("out/result.nc").read_bytes()

    new = pd.DataFrame({"dose": [1.5, np.nan], AWKWARD: [0, 1]})
    new.to_csv("new.csv", index=False)
    subprocess.run(
        [sys.executable, "-c", LOAD_MODEL, store.uri, f"runs:/{run_id}/model"], check=True
    )
    predicted = pd.read_csv("predicted.csv")[["Mass, dry (g)_mean", "Mass, dry (g)_std"]]
    np.testing.assert_allclose(predicted.T, model.predict(new, return_std=True), rtol=1e-12)
    assert not list(Path(store.uri.removeprefix("sqlite:///")).parent.rglob("*.pkl"))


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="forks")
def test_runs_started_together_share_a_new_store_that_can_be_moved():
    subprocess.run([sys.executable, "-c", RUN_AT_ONCE, *SMALL], check=True)
    client = MlflowClient(f"sqlite:///{Path.cwd()}/runs/mlflow.db")
    experiment = client.get_experiment_by_name("evidence-fw")
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"
    runs = client.search_runs([experiment.experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 8
    assert len(list(Path("runs").glob("sine-*/result.nc"))) == 8
    assert [path.name for path in Path().iterdir()] == ["runs"]

    Path("runs").rename("moved")
    ef.run(*SMALL, "tracking.uri=sqlite:///moved/mlflow.db", "output=out")
    client = MlflowClient(f"sqlite:///{Path.cwd()}/moved/mlflow.db")
    runs = client.search_runs([experiment.experiment_id])
    assert [bool(client.list_artifacts(run.info.run_id, "figures")) for run in runs] == [True] * 9
    assert not Path("runs").exists()


def test_telemetry_is_off_before_mlflow_is_imported():
    variables = {key: value for key, value in os.environ.items() if "MLFLOW" not in key}
    subprocess.run([sys.executable, "-c", STAYS_OFFLINE], env=variables, check=True)


def test_logging_that_was_cut_short_is_completed_not_repeated(cli, store, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "finalize_logged_model", interrupt)
        assert cli("run", *SMALL, *store.words, "output=out").status == 130
    assert [cli("log", "out", *store.words).status for _ in range(2)] == [0, 0]

    (run,) = store.runs()
    assert run.info.status == "FINISHED"
    steps = [m.step for m in store.client.get_metric_history(run.info.run_id, "cycle/gamma")]
    assert len(steps) == len(set(steps))
    assert [m.status for m in store.client.search_logged_models([store.experiment])] == ["READY"]


def test_a_deleted_experiment_stays_deleted_and_gets_a_successor(store):
    name = store.client.get_experiment(store.experiment).name
    store.client.delete_experiment(store.experiment)
    ef.run(*SMALL, *store.words)
    successor = store.client.get_experiment_by_name(f"{name} (2)")
    assert len(store.client.search_runs([successor.experiment_id])) == 1


def test_a_sweep_outlives_a_server_that_is_down_and_is_logged_later(cli, store):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    done = cli("run", "-m", "seed=0,1", *SMALL, f"tracking.uri={uri}", "output=out")
    assert done.status == 0
    assert f"evidence-fw log out tracking.uri={uri}" in done.out
    assert cli("log", "out", f"tracking.uri={uri}").status == 1

    # The dashboard is a real `mlflow server`.
    ui = subprocess.Popen(
        [*PROGRAM, "ui", "--no-browser", f"--port={port}", *store.words], stdout=subprocess.PIPE
    )
    try:
        assert f"{uri}/#/experiments/{store.experiment}/" in ui.stdout.readline().decode()
        servers = psutil.Process(ui.pid).children(recursive=True)
        listening = [c for p in servers for c in p.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        assert b"MLflow" in urlopen(uri).read()
        assert cli("log", "out", *store.words, f"tracking.uri={uri}").status == 0
    finally:
        ui.send_signal(signal.SIGTERM)
        ui.communicate()
    assert [run.info.status for run in store.runs()] == ["FINISHED"] * 3
    wait_until(lambda: not any(map(is_alive, servers)))


def test_a_server_that_never_answers_is_given_up(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = cli("run", *SMALL, f"tracking.uri=http://127.0.0.1:{silent.getsockname()[1]}")
    assert done.status == 0
    assert "did not answer" in done.out


def test_a_database_that_cannot_be_opened_costs_no_result(cli):
    Path("folder.db").mkdir()
    done = cli("run", *SMALL, "tracking.uri=sqlite:///folder.db", "output=out")
    assert (done.status, "unable to open" in done.out) == (0, True)
    assert Path("out/result.nc").is_file()


def test_credentials_reach_the_server_and_nothing_else(cli, tmp_path):
    received = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_error(403, f"no entry for {received[-1].decode()}")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"tracking.uri=http://ada:s3cret/%40,@127.0.0.1:{server.server_port}"
        commands = [
            ["run", *SMALL, uri],
            ["run", *SMALL, uri, "-m", "seed=0,1"],
            ["run", "--show", uri],
            ["run", uri.replace("uri=", "")],
            ["ui", "--no-browser", uri],
        ]
        printed = "".join(done.out + done.err for done in (cli(*words) for words in commands))
        server.shutdown()

    assert set(received) == {b"ada:s3cret/@,"}
    assert "Not logged" in printed
    assert "s3cret" not in printed
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()]
    assert "MLFLOW_TRACKING_PASSWORD" not in os.environ
