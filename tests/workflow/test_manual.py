import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from commands import PROGRAM, is_alive, wait_until

import evidence_fw as ef
from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.pipeline import holding
from evidence_fw.workflow.sweep.launcher import Launcher

DOCS = Path(__file__).parents[2] / "docs"


def steps(page):
    """Write the page's files, and yield its commands as words and its programs as text."""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        if named := re.search(r"(?m)^# (\S+\.(yaml|py))$", text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text, "utf-8")
        elif language == "python":
            yield text
        else:
            yield from (shlex.split(line)[1:] for line in text.splitlines())


def follow(cli, step, *more):
    if isinstance(step, str):
        return exec(step, {})
    done = cli(*step, *more * (step[0] == "run"))
    assert (done.status, done.err) == (0, "")
    return done.out


@pytest.mark.parametrize("page", ["configuration.md", "sweeps.md"])
def test_the_examples_run(cli, page, monkeypatch, store_uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri)
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert len([follow(cli, step, "tracking=off") for step in steps(page)]) > 5
    for study in Path().glob("*.yaml"):
        Launcher(read_request([str(study)]))


def test_a_study_of_ones_own_is_killed_resumed_and_compared(cli, store, monkeypatch):
    monkeypatch.setattr("evidence_fw.report.run_figures", lambda tree: {})  # tested elsewhere
    run, *others = steps("own_study.md")
    out, in_workers = Path("runs/widths"), ["launcher=joblib", "launcher.n_jobs=2", "tracking=off"]
    # One job waits for its folder, so the kill comes midway.
    with holding(out / "fold=3,model=poisson,hidden=1"):
        with subprocess.Popen([*PROGRAM, *run, *in_workers]) as process:
            try:
                wait_until(lambda: list(out.glob("*/result.nc")) or process.poll() is not None)
                workers = psutil.Process(process.pid).children(recursive=True)
            finally:
                process.terminate()
        wait_until(lambda: not any(map(is_alive, workers)), 20)
    assert len(workers) >= 2
    assert 0 < (n_finished := len(list(out.glob("*/result.nc")))) < 20

    printed = follow(cli, run, *store.words)
    assert f"20 jobs, {n_finished} already finished" in printed
    scores = ef.open_sweep(out)["test_log_likelihood"]
    networks, process = scores.sel(model="poisson"), scores.sel(model="sklearn_gp", hidden=1)
    means = networks.mean("fold")
    assert means.sel(hidden=1) < process.mean() < means.sel(hidden=[3, 8]).min()
    best = f"model=poisson hidden={means.idxmax().item():.0f}"
    gaps = (process - networks.isel(hidden=means.argmax("hidden"))).values
    error = gaps.std(ddof=1) / np.sqrt(5)
    assert re.search(rf"model=sklearn_gp .* {gaps.mean():+.3f} +{error:.3f} ", printed)
    assert re.search(rf"Best +{best}\n", printed)

    runs = {run.info.run_name: run.data for run in store.runs()}
    assert len(runs) == 1 + 20 + 4
    assert runs["Widths for counts"].tags.items() >= {"chosen": best, "thesis": "true"}.items()
    assert runs["model=sklearn_gp fold=2"].tags["thesis"] == "true"
    assert runs["model=sklearn_gp (mean)"].metrics["difference_se"] == pytest.approx(error)
    assert runs[f"{best} (mean)"].metrics["test_log_likelihood"] == pytest.approx(means.max())

    for step in others:
        follow(cli, step)
    page = (out / "report.html").read_text("utf-8")
    assert f"<b>{best}</b>" in page
    assert f">{error:.3f}<" in page
