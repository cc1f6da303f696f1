"""A sweep as one labelled Dataset."""

from pathlib import Path

import numpy as np
import xarray as xr

from evidence_fw.workflow.sweep.plan import Plan

# Present even before any job has finished.
_CORE_METRICS = ("log_evidence", "loo_log_likelihood")


def open_sweep(folder: str | Path) -> xr.Dataset:
    """Every job of a sweep, finished or not, along the settings that were swept.

    A dimension has its setting's last name: `model.hidden` gives `hidden`. The variables are the
    runs' metrics (`log_evidence`, `loo_log_likelihood`, `test_rmse`...), NaN for an unfinished job,
    and the texts `status` (finished, failed or pending), `error`, `name`, `folder`, `chosen` (the
    model), `approximation` and `comparable`. Jobs may be ranked together only where `comparable`
    is equal: they then share their data, split and approximation.
    """
    plan = Plan.read(folder)
    outcomes = [plan.outcome(job) for job in plan.jobs]
    metrics = dict.fromkeys([*_CORE_METRICS, *(name for o in outcomes for name in o.metrics)])
    columns: dict[str, list] = {m: [o.metrics.get(m, np.nan) for o in outcomes] for m in metrics}
    columns |= {
        "status": [outcome.status.replace("started", "pending") for outcome in outcomes],
        "name": [job.name for job in plan.jobs],
        "folder": [str(plan.folder / job.folder) for job in plan.jobs],
    }
    for text in ("error", "chosen", "approximation", "comparable"):
        columns[text] = [getattr(outcome, text) for outcome in outcomes]

    dimensions = {key.rpartition(".")[2]: key for key in plan.dimensions}
    shape = [len(values) for values in plan.dimensions.values()]
    return xr.Dataset(
        {name: (list(dimensions), np.reshape(column, shape)) for name, column in columns.items()},
        coords={d: (d, plan.dimensions[key], {"setting": key}) for d, key in dimensions.items()},
        attrs={"name": plan.name, "rank_by": plan.rank_by},
    )
