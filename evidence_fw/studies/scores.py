"""A run's scores beside those of guessing, on the rows that it keeps."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import xlogy

from evidence_fw.results.view import Result, coverage


def least_seen(rows: xr.Dataset) -> xr.Dataset:
    """The held-out rows, if there are any."""
    return rows.isel(row=rows["held_out"].values == rows["held_out"].values.max())


def target_scores(result: Result) -> pd.DataFrame:
    """A row for each real target. Only exact values count, not missing or censored ones.

    `rmse`, and `baseline_rmse` of always predicting the training mean, are on the held-out rows or
    else the training rows. `coverage_90` is on `n_rows` held-out rows or else left-out ones.
    """
    assert result.loo_pit is not None
    pit, rows = result.loo_pit, result.evaluation
    table = pd.DataFrame({"target": result.targets})
    if rows is not None:
        exact = rows["observed"].where(rows["pit"].notnull())
        guess = exact.isel(row=rows["held_out"].values == 0).mean("row")
        errors = {"rmse": exact - rows["mean"], "baseline_rmse": exact - guess}
        for name, error in least_seen(rows.assign(errors))[list(errors)].items():
            table[name] = np.sqrt((error**2).mean("row"))
        table["n_missing"] = rows["observed"].isnull().sum("row")
        table["n_censored"] = exact.isnull().sum("row") - table["n_missing"].to_numpy()
        pit = least_seen(rows)["pit"].values if result.n_test else pit
    table = table.assign(coverage_90=list(map(coverage, pit.T)), n_rows=np.isfinite(pit).sum(0))
    # The metrics cover every held-out row, also those that were not kept.
    endings = [f"_{target}" * (len(table) > 1) for target in result.targets]
    for name in ("rmse", "coverage_90") * bool(result.n_test):
        own = zip(endings, table[name], strict=True)
        table[name] = [result.metrics.get(f"test_{name}{end}", kept) for end, kept in own]
    return table


def class_scores(rows: xr.Dataset) -> dict[str, float]:
    """`accuracy`, the `confidence` that was stated for it with its standard error, and the
    `log_likelihood`; and for guessing from the training shares, the `baseline_` of each score."""
    training = pd.Series(rows["observed"].values[rows["held_out"].values == 0])
    shares, rows = training.value_counts(normalize=True), least_seen(rows)
    observed, stated = rows["observed"].values, rows["probability"].values.max(axis=1)
    seen = np.isin(observed, shares.index)  # no model can give a new class any probability
    return {
        "accuracy": np.mean(predicted_classes(rows) == observed),
        "confidence": stated.mean(),
        "confidence_error": np.sqrt(np.sum(stated * (1 - stated))) / len(stated),
        "log_likelihood": rows["log_density"].values[seen].sum() / len(seen),
        "baseline_accuracy": np.mean(observed == shares.index[0]),
        "baseline_log_likelihood": xlogy(seen, shares.reindex(observed).fillna(0)).mean(),
    }


def by_class(rows: xr.Dataset) -> pd.DataFrame:
    """For each class, its `n_rows` among the least seen, and the share of them `found`."""
    rows = least_seen(rows)
    observed = rows["observed"].values
    right = pd.Series(predicted_classes(rows) == observed).groupby(observed)
    table = right.agg(n_rows="size", found="mean").sort_values("n_rows", ascending=False)
    return table.reset_index(names="class")


def predicted_classes(rows: xr.Dataset) -> np.ndarray:
    return rows["class"].values[rows["probability"].values.argmax(axis=1)]
