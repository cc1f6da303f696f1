"""The `metrics` and `evaluation` nodes: how a fit does on its own rows and on held-out ones."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from evidence_fw.arrays import Array
from evidence_fw.data.dataset import Dataset
from evidence_fw.data.features import as_numbers
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.predictive import Classes

KEPT_ROWS = 2000  # of each part, for figures
KEPT_INPUTS = 50  # the most relevant
SCORED_TRAINING_ROWS = 20_000  # held-out rows are all scored
CHUNK_ROWS = 20_000


def metrics_node(model: EvidenceEstimator, dataset: Dataset, fit_seconds: float) -> xr.Dataset:
    fit, loo = model.result_["fit"].dataset, model.result_["loo"].dataset
    metrics = {
        "log_evidence": model.log_evidence_,
        "log_likelihood": fit["log_likelihood"].values.mean(),
        "log_occam": fit["log_occam"].values.mean(),
        "gamma": np.nansum(fit["gamma"].values, axis=1).mean(),
        "n_weights": np.isfinite(fit["weights"].values).sum(axis=1).mean(),
        "loo_log_likelihood": loo["log_density"].values.mean(),
        "fit_seconds": fit_seconds,
    }
    if "pit" in loo:
        metrics["loo_coverage_90"] = np.mean(np.abs(loo["pit"].values - 0.5) <= 0.45)
    rows = _thinned(len(dataset.X_train), SCORED_TRAINING_ROWS)
    metrics |= _scores("train", model, dataset.X_train.iloc[rows], dataset.y_train.iloc[rows])
    if dataset.X_test is not None:
        metrics |= _scores("test", model, dataset.X_test, dataset.y_test)
    return xr.Dataset({name: float(value) for name, value in metrics.items()})


def evaluation_node(model: EvidenceEstimator, dataset: Dataset) -> xr.Dataset:
    parts = [_part(model, dataset.X_train, dataset.y_train, dataset.train_rows, held_out=False)]
    if dataset.X_test is not None:
        parts.append(_part(model, dataset.X_test, dataset.y_test, dataset.test_rows, held_out=True))
    return xr.concat(parts, "row")


def _scores(part: str, model: EvidenceEstimator, X: pd.DataFrame, y: Any) -> dict[str, float]:
    """Scores pooled over chunks, because a committee of mixtures takes much memory for each row."""
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(X), CHUNK_ROWS)]
    values = y.to_numpy()  # targets go by position, since a variable's name cannot hold any text
    scores = [model.predict_distribution(X.iloc[rows]).scores(values[rows]) for rows in chunks]
    sizes = [len(y.iloc[rows]) for rows in chunks]
    pooled = {}
    for name in scores[0]:
        power = 2 if name.startswith("rmse") else 1
        mean = np.average([chunk[name] ** power for chunk in scores], weights=sizes)
        pooled[f"{part}_{name}"] = mean ** (1 / power)
    return pooled


def _part(
    model: EvidenceEstimator, X: pd.DataFrame, y: Any, file_rows: Array, held_out: bool
) -> xr.Dataset:
    rows = _thinned(len(X), KEPT_ROWS)
    X, y = X.iloc[rows], y.iloc[rows].to_numpy()
    distribution = model.predict_distribution(X)
    numeric = [name for name, kind in model.encoder_.kinds.items() if kind in ("number", "date")]
    relevant = model.relevance_[numeric].nlargest(KEPT_INPUTS).index
    inputs = [name for name in numeric if name in relevant]
    node = xr.Dataset(
        {
            "held_out": ("row", np.full(len(X), held_out, dtype=np.int8)),
            "log_density": ("row", distribution.log_prob(y)),
            "inputs": (("row", "input"), X[inputs].apply(as_numbers).to_numpy(dtype=float)),
        },
        coords={"file_row": ("row", file_rows[rows]), "input": np.array(inputs, dtype=str)},
    )
    if isinstance(distribution, Classes):
        node["observed"] = "row", y.astype(str)
        node["probability"] = ("row", "class"), distribution.probabilities
        return node.assign_coords({"class": distribution.labels.astype(str)})
    by_target = {
        "observed": y.astype(float),
        "mean": distribution.mean,
        "std": distribution.std,
        "pit": distribution.cdf(y),
    }
    for name, values in by_target.items():
        node[name] = ("row", "target"), values.reshape(len(X), -1)
    return node.assign_coords(target=list(model.target_names_))


def _thinned(n_rows: int, at_most: int) -> Array:
    """Row positions in order. They are drawn, because a fixed stride could follow a design."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:at_most])
