"""Time the workflow against its targets: `python experiments/workflow_speed.py`, under 3 minutes.

It needs two idle cores. Everything is written to a temporary folder.
"""

import compileall
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import evidence_fw as ef
from evidence_fw.workflow.sweep.plan import Plan

PROGRAM = [sys.executable, "-m", "evidence_fw.cli"]
SERIAL_SECONDS = 75  # of fits in the sweep that is run with one worker and with two


def seconds(*command: str, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def show(what: str, value: float, target: str, unit: str = "s") -> None:
    print(f"{what:<58}{value:7.2f} {unit}   {target}", flush=True)


def start_up() -> None:
    show("evidence-fw --help", seconds(*PROGRAM, "--help", repeats=5), "at most 0.3")
    importing = seconds(sys.executable, "-c", "import evidence_fw", repeats=5)
    show("import evidence_fw", importing, "at most 0.3")
    show("evidence-fw run, creating the store", seconds(*PROGRAM, "run"), "")
    show("evidence-fw run", seconds(*PROGRAM, "run"), "at most 8")


def opening(sweep: str) -> None:
    """A thousand copies of one job stand for a thousand jobs."""
    plan, folder = Plan.read(sweep), Path("large").absolute()
    jobs = [replace(plan.jobs[0], folder=f"seed={seed}") for seed in range(1000)]
    for job in jobs:
        shutil.copytree(
            plan.folder / plan.jobs[0].folder, folder / job.folder, copy_function=os.link
        )
    replace(plan, folder=folder, dimensions={"seed": list(range(1000))}, jobs=jobs).write()
    start = time.perf_counter()
    assert ef.open_sweep(folder)["log_evidence"].count() == 1000
    show("open_sweep of 1,000 runs", time.perf_counter() - start, "")


def workers() -> None:
    """Each job trains one network, because a committee would use both cores by itself."""
    random = np.random.default_rng(0)
    x = random.uniform(size=(6000, 8))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    table = pd.DataFrame(x).add_prefix("x").assign(y=y + random.normal(size=len(y)))
    table.to_csv("table.csv", index=False)
    sweep = [*PROGRAM, "run", "-m", "data.path=table.csv", "data.target=y", "model.hidden=50"]
    sweep += ["model.n_members=1", "model.prior=layer"]

    first = seconds(*sweep, "seed=0", "output=first")
    first_fit = ef.open_sweep("first")["fit_seconds"].item()
    n_jobs = 2 * max(round(SERIAL_SECONDS / (first_fit + 1) / 2), 1)
    sweep.append(f"seed=range({n_jobs})")
    one = seconds(*sweep, "output=one")
    two = seconds(*sweep, "output=two", "launcher=joblib", "launcher.n_jobs=2")

    fits = ef.open_sweep("one")["fit_seconds"].sum().item()
    overhead = ((one - fits) - (first - first_fit)) / (n_jobs - 1)
    show("added to each job, with tracking", overhead, "under 1")
    show(f"one worker, {n_jobs} fits of {fits / n_jobs:.1f} s, with tracking", one, "")
    show("two workers", two, "")
    show("two workers against one", one / two, "at least 1.7", "x")


if __name__ == "__main__":
    compileall.compile_dir(Path(ef.__file__).parent, quiet=1)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        start_up()
        workers()
        opening("first")
