"""Jobs in other processes, through Hydra's joblib and submitit launchers."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import submitit
from hydra._internal.callbacks import Callbacks
from hydra.types import HydraContext
from hydra.utils import get_class
from joblib import effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from submitit.core.utils import UncompletedJobError
from threadpoolctl import threadpool_limits

from evidence_fw.errors import InputError
from evidence_fw.machine import at_most_cores, usable_cores
from evidence_fw.workflow.config.compose import load, loader, section
from evidence_fw.workflow.sweep.plan import Outcome, Plan
from evidence_fw.workflow.sweep.work import run_job

_NAMES = {"serial": "basic", "joblib": "joblib", "slurm": "submitit_slurm"}
_QUEUES = {"submitit_slurm": submitit.SlurmJob, "submitit_local": submitit.LocalJob}


class Launcher:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        """Check the `launcher` settings against those that the chosen launcher has."""
        typed = settings.get("launcher", "serial")
        self.name = _NAMES.get(typed, typed)
        if self.name not in (*_NAMES.values(), *_QUEUES):
            raise InputError(f"launcher must be one of {', '.join(_NAMES)}; got {typed!r}.")
        self._config = load("launch", [f"hydra/launcher={self.name}"])
        self._options = self._config.hydra.launcher
        for key, value in section(settings, "launcher").items():
            known = [str(name) for name in self._options if name != "_target_"]
            if key.partition(".")[0] not in known:
                hint = f"It has {', '.join(known)}." if known else "Add launcher=joblib or slurm."
                raise InputError(f"launcher={typed} has no setting {key!r}. {hint}")
            try:
                OmegaConf.update(self._options, key, _literal(value), force_add=True)
            except OmegaConfBaseException as error:
                raise InputError(f"launcher.{key} cannot be {value!r}.") from error
        if self.name == "joblib" and self._options.n_jobs == 0:
            raise InputError("launcher.n_jobs must be a number of workers, or -1 for all cores.")

    def uses_workers(self, n_jobs: int) -> bool:
        return self.name in _QUEUES or (self.name == "joblib" and self._n_workers(n_jobs) > 1)

    def run(self, plan: Plan, numbers: Sequence[int], figures: bool) -> None:
        """Return when every job has finished or failed, even if some took their process along."""
        if self.name in _QUEUES:
            self._run_in_queue(plan, numbers, figures)
        else:
            self._run_in_pool(plan, numbers, figures)

    def _run_in_pool(self, plan: Plan, numbers: Sequence[int], figures: bool) -> None:
        """The pool dies with any one worker. Each job that was under way then runs alone."""
        n_workers = self._n_workers(len(numbers))
        threads = usable_cores() // n_workers
        task = _Task(plan.folder, max(threads, 1), figures, os.getpid())
        self._options.n_jobs, self._options.batch_size = n_workers, "1"
        killed = "Its process was killed, perhaps for lack of memory."
        while numbers:
            with suppress(TerminatedWorkerError):
                self._launch(task, numbers)
            for suspect in _with_status(plan, numbers, "started"):
                with suppress(TerminatedWorkerError):
                    self._launch(task, [suspect])
                _fail(plan, [suspect], killed)
            waiting = _with_status(plan, numbers, "pending")
            if len(waiting) == len(numbers):
                _fail(plan, waiting, killed)
                break
            numbers = waiting

    def _run_in_queue(self, plan: Plan, numbers: Sequence[int], figures: bool) -> None:
        logs = plan.folder / ".submitit"
        self._options.submitit_folder = _literal(str(logs / "%j"))
        logging.getLogger("submitit").setLevel(logging.ERROR)  # it warns at every poll of sacct
        earlier = set(logs.glob("*"))
        try:
            self._launch(_Task(plan.folder, self._options.cpus_per_task or 1, figures), numbers)
        except RuntimeError as error:
            # Hydra gives up at the first job that the scheduler ends; the others are still at work.
            submitted = {path.parent for path in logs.glob("*/*_submitted.pkl")} - earlier
            if not submitted or not isinstance(error, UncompletedJobError):
                raise InputError(f"The jobs could not be submitted: {error}") from error
            for folder in submitted:
                _QUEUES[self.name](logs / "%j", folder.name).wait()
        _fail(plan, numbers, f"The scheduler ended it (time or memory limit?). See {logs}.")

    def _launch(self, task: "_Task", numbers: Sequence[int]) -> None:
        # Built by hand, since Hydra's `instantiate` would resolve an escaped `${NAME}` twice.
        options: Any = OmegaConf.to_container(self._options, resolve=True)
        launcher = get_class(options.pop("_target_"))(**options)
        context = HydraContext(config_loader=loader(), callbacks=Callbacks(self._config))
        launcher.setup(hydra_context=context, task_function=task, config=self._config)
        launcher.launch([[f"job={number}"] for number in numbers], initial_job_idx=0)

    def _n_workers(self, n_jobs: int) -> int:
        return min(effective_n_jobs(self._options.n_jobs), n_jobs)


@dataclass(frozen=True)
class _Task:
    """What a worker does with a job's number. It is told nothing about the tracking store."""

    sweep: Path
    threads: int
    figures: bool
    parent: int | None = None  # the process to end with

    def __call__(self, config: DictConfig) -> None:
        if self.parent:
            _end_with(self.parent)
        job = Plan.read(self.sweep).jobs[config.job]
        with at_most_cores(self.threads), threadpool_limits(self.threads):
            run_job(self.sweep / job.folder, job, self.figures)


@cache
def _end_with(parent: int) -> None:
    """Workers of a killed sweep would otherwise carry on unseen."""

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        for child in psutil.Process().children(recursive=True):
            child.kill()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _with_status(plan: Plan, numbers: Sequence[int], *statuses: str) -> list[int]:
    return [number for number in numbers if plan.outcome(plan.jobs[number]).status in statuses]


def _fail(plan: Plan, numbers: Sequence[int], reason: str) -> None:
    for number in _with_status(plan, numbers, "pending", "started"):
        Outcome("failed", reason).write(plan.folder / plan.jobs[number].folder)


def _literal(value: Any) -> Any:
    """Keep OmegaConf from reading a shell's `${NAME}` as an interpolation."""
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
