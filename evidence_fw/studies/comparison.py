"""A sweep's jobs in order of merit. Only jobs on one data set, split and approximation compete."""

import numpy as np
import pandas as pd
import xarray as xr

from evidence_fw.errors import InputError

CRITERIA = {
    "log_evidence": "log evidence",
    "loo_log_likelihood": "leave-one-out",
}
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


def compare(sweep: xr.Dataset, by: str | None = None) -> list[pd.DataFrame]:
    """A table for each group of comparable jobs, with a row for each setting, best first.

    The columns are those of `over_seeds`.
    """
    return [over_seeds(jobs, by or sweep.attrs["rank_by"]) for jobs in rank(sweep, by)]


def over_seeds(jobs: pd.DataFrame, by: str = "log_evidence") -> pd.DataFrame:
    """One of `rank`'s tables with each setting's seeds averaged, best first.

    Every metric is a mean, so `log_evidence = log_likelihood + log_occam` still holds. Added are
    `log_bayes_factor`, against the setting with the most evidence; `log_evidence_std`, the spread
    over seeds, which is NaN for one seed; and `n_seeds`.
    """
    if jobs["comparable"].nunique() > 1:
        raise InputError("These jobs differ in data, split or approximation, so cannot compete.")
    settings = jobs.drop(columns="seed", errors="ignore").groupby(setting_names(jobs), sort=False)
    table = settings.mean(numeric_only=True)
    table = table.assign(
        log_bayes_factor=table["log_evidence"] - table["log_evidence"].max(),
        log_evidence_std=settings["log_evidence"].std(),
        n_seeds=settings.size(),
    )
    return table.sort_values(checked_criterion(by), ascending=False, kind="stable")


def setting_names(jobs: pd.DataFrame) -> pd.Series:
    """What was varied in each job, apart from its seed."""
    names = jobs["name"].str.replace(r"(^| )seed=\d+", "", regex=True).str.strip()
    return names.rename("setting")


def one_group(sweep: xr.Dataset, group: int | None = None) -> pd.DataFrame:
    """The table at position `group` of `rank`, which may be left out if there is only one."""
    tables = rank(sweep)
    if not tables:
        raise InputError("No job of this sweep has finished.")
    if (group is None and len(tables) > 1) or (group or 0) not in range(len(tables)):
        raise InputError(
            "Jobs are compared only if they share their data, split and approximation. "
            f"Choose such a group with `group`, from 0 to {len(tables) - 1}, or with `.sel`."
        )
    return tables[group or 0]


def disagreement(table: pd.DataFrame) -> str | None:
    """Say so if leave-one-out and the evidence prefer different settings, averaged over seeds."""
    means = table.groupby(setting_names(table), sort=False)[list(CRITERIA)].mean().dropna()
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
