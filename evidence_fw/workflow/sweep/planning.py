"""From a request to a plan, and whether that plan may continue what a folder holds."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

from evidence_fw.data.dataset import Dataset, load_dataset
from evidence_fw.data.settings import DataSettings
from evidence_fw.errors import InputError
from evidence_fw.results.storage import RESULT_FILE
from evidence_fw.studies.comparison import checked_criterion
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.request import Request
from evidence_fw.workflow.config.values import label
from evidence_fw.workflow.naming import describe, digest, folder_name, plain
from evidence_fw.workflow.pipeline import identity, require_same
from evidence_fw.workflow.sweep.plan import Job, Plan, is_sweep
from evidence_fw.workflow.tracking.settings import RUNS


def make_plan(request: Request) -> Plan:
    """Check every job before any starts. A bad one is kept with its error, unless all are bad."""
    rank_by = checked_criterion(request.settings["rank_by"])
    shown = {key: _shown(key, values) for key, values in request.swept.items()}
    tables = _Tables()
    jobs = [
        _job(request, point, dict(zip(shown, names, strict=True)), tables)
        for point, names in zip(request.grid(), product(*shown.values()), strict=True)
    ]
    if all(job.error for job in jobs):
        raise InputError(jobs[0].error)

    varied = " x ".join(map(keys.short_name, shown))
    name = request.study or f"{'+'.join(tables.names)}: {varied or 'one job'}"
    # The same command must find the same folder again, and any other command another one.
    signature = digest(json.dumps([(job.point, job.identity) for job in jobs], sort_keys=True))
    default = RUNS / f"{plain(request.study or tables.names[0])}-sweep-{signature}"
    dimensions = {key: _coordinate(values) for key, values in shown.items()}
    return Plan(request.output or default.absolute(), uuid4().hex, name, rank_by, dimensions, jobs)


def continued(plan: Plan) -> Plan:
    """The plan as a continuation of its folder's. It may add jobs, but lose or change no result."""
    if (plan.folder / RESULT_FILE).exists():
        raise InputError(f"{plan.folder} holds a single run's result. Choose another output.")
    for job in plan.jobs:
        if not job.error and (outcome := plan.outcome(job)).finished:
            require_same(plan.folder, outcome.identity, job.identity)
    if not is_sweep(plan.folder):
        return plan
    earlier, kept = Plan.read(plan.folder), {job.folder: job for job in plan.jobs}
    for job in earlier.jobs:
        if earlier.outcome(job).finished and (job.folder not in kept or kept[job.folder].error):
            raise InputError(
                f"{plan.folder} holds a sweep with finished jobs that this one would not repeat, "
                f"such as {job.name}. It is left as it is. Choose another output."
            )
    return replace(plan, id=earlier.id)


class _Tables:
    """Reads a table once for as long as consecutive jobs ask for it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._last: tuple[DataSettings, Dataset] | None = None

    def load(self, settings: DataSettings) -> Dataset:
        if self._last is None or self._last[0] != settings:
            self._last = settings, load_dataset(settings)
            self.names = list(dict.fromkeys([*self.names, self._last[1].name]))
        return self._last[1]


def _job(request: Request, point: dict[str, Any], shown: dict[str, Any], tables: _Tables) -> Job:
    # Sorted, so that the order of the words does not matter to a resumed sweep.
    folder = folder_name(describe(dict(sorted(shown.items())), ",") or "job")
    job = Job(describe(shown) or "job", folder, {key: label(v) for key, v in shown.items()})
    try:
        config = request.config(point)
        dataset = tables.load(config.data)
        return replace(
            job, settings=config.resolved(dataset.task), identity=identity(config, dataset)
        )
    except InputError as error:
        return replace(job, error=str(error))


def _shown(key: str, values: list[Any]) -> list[Any]:
    """Paths go by their file names, where those tell them apart."""
    names = [Path(value).name if keys.is_path(key) and value else value for value in values]
    return names if len(set(map(label, names))) == len(names) else values


def _coordinate(values: list[Any]) -> list[Any]:
    are_numbers = all(type(value) in (int, float) for value in values)
    return values if are_numbers else [label(value) for value in values]
