"""A sweep's jobs in order of merit. Only jobs on one data set, split and approximation compete."""

import numpy as np
import pandas as pd
import xarray as xr

from evidence_fw.errors import InputError

CRITERIA = {
    "log_evidence": "log evidence",
    "loo_log_likelihood": "leave-one-out",
}
_COLUMNS = {
    "log_evidence": ("log evidence", "{:.1f}"),
    "loo_log_likelihood": ("leave-one-out", "{:.3f}"),
    "test_log_likelihood": ("held out", "{:.3f}"),
    "test_rmse": ("RMSE", "{:.4g}"),
    "test_accuracy": ("accuracy", "{:.1%}"),
    "gamma": ("gamma", "{:.1f}"),
}
_SHOWN = 20
_CLEAR_GAP = 1.0  # nats of evidence; a smaller Bayes factor is no preference


def checked_criterion(name: str) -> str:
    """Held-out scores are no criterion, since choosing by them would spoil them."""
    name = {"evidence": "log_evidence", "loo": "loo_log_likelihood"}.get(name, name)
    if name not in CRITERIA:
        raise InputError(f"rank_by must be evidence or loo; got {name!r}.")
    return name


def jobs_table(sweep: xr.Dataset) -> pd.DataFrame:
    """One row for each job, with a column for each dimension and variable."""
    if not sweep.sizes:
        return sweep.expand_dims("job").to_dataframe().reset_index(drop=True)
    return sweep.to_dataframe().reset_index()


def rank(sweep: xr.Dataset, by: str | None = None) -> list[pd.DataFrame]:
    """A table for each group of comparable finished jobs, best first."""
    by = checked_criterion(by or sweep.attrs["rank_by"])
    finished = jobs_table(sweep).query("status == 'finished'")
    return [
        group.sort_values(by, ascending=False, kind="stable", ignore_index=True)
        for _, group in finished.groupby("comparable", sort=False)
    ]


def disagreement(table: pd.DataFrame) -> str | None:
    """Say so if leave-one-out and the evidence prefer different settings, averaged over seeds."""
    settings = table["name"].str.replace(r"(^| )seed=\d+", "", regex=True).str.strip()
    means = table.groupby(settings, sort=False)[list(CRITERIA)].mean().dropna()
    if means.empty:
        return None
    by_evidence, by_loo = means.idxmax()
    evidence_gap, loo_gap = np.abs(means.loc[by_evidence] - means.loc[by_loo])
    if evidence_gap < _CLEAR_GAP or loo_gap < 0.001:
        return None
    return (
        f"The evidence prefers {by_evidence} (by {evidence_gap:.1f}), but leave-one-out prefers "
        f"{by_loo} (by {loo_gap:.3f} per row). For prediction, go by leave-one-out: rank_by=loo."
    )


def ranked_text(sweep: xr.Dataset) -> str:
    """The ranked tables, followed by the jobs that failed."""
    tables, jobs = rank(sweep), jobs_table(sweep)
    blocks = []
    if len(tables) > 1:
        blocks.append(
            f"The jobs fall into {len(tables)} groups that differ in data, split or approximation. "
            "Their scores cannot be compared, so each group is ranked by itself."
        )
    for table in tables:
        blocks.append(_formatted(table, sweep.attrs["rank_by"], list(map(str, sweep.coords))))
        blocks.append(disagreement(table) or "")
    failed = jobs[jobs["status"] == "failed"]
    for error, group in failed.groupby("error", sort=False):
        names = "; ".join(group["name"][:5]) + ("; ..." if len(group) > 5 else "")
        blocks.append(f"Failed ({len(group)}): {names}\n  {error}")
    return "\n\n".join(filter(None, blocks))


def _formatted(table: pd.DataFrame, by: str, dimensions: list[str]) -> str:
    top = table.head(_SHOWN)
    columns = {"rank": top.index + 1} | {name: top[name].astype(str) for name in dimensions}
    for name, (heading, layout) in _COLUMNS.items():
        if name in top and top[name].notna().any():
            columns[heading] = top[name].map(layout.format)
    widths = {heading: len(heading) + 1 for heading in columns}
    text = pd.DataFrame(columns | {"chosen model": top["chosen"]}).to_string(
        index=False, col_space=widths
    )
    more = f"\n... and {len(table) - _SHOWN:,} more" if len(table) > _SHOWN else ""
    return f"Ranked by {CRITERIA[by]} ({top['approximation'][0]} curvature):\n{text}{more}"
