"""Test a fitted model's error bars against samples of its true posterior."""

from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.estimators.inputs import checked_table
from evidence_fw.estimators.settings import is_count
from evidence_fw.estimators.workers import Progress, Workers, one_blas_thread
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.studies.agreement import comparison, convergence
from evidence_fw.studies.sampling import Sampler, optional
from evidence_fw.studies.verdict import Check

MOST_POINTS = 100  # in each place


def check(
    model: EvidenceEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    at: Any = None,
    draws: int = 4000,
    max_minutes: float = 15,
    random_state: int = 0,
    progress: Progress | None = None,
) -> Check:
    """Sample each member's weights by NUTS, at its alpha and beta, and compare the predictions.

    Parameters
    ----------
    model : a fitted estimator
    X, y, sample_weight
        What it was fitted on.
    at : DataFrame or array, optional
        New inputs at which to compare, besides the training rows and points between them.
    draws : int
        In all; the members and their chains share them.
    max_minutes : float
        A job expected to need more processor time than this is refused before it starts.

    Returns
    -------
    Check
        Print it for the verdict. It has `converged`, `agrees`, `result` and `save`.
    """
    check_is_fitted(model, "result_")
    if not (is_count(draws) and max_minutes > 0 and random_state >= 0):
        raise InputError(
            "draws and max_minutes must be positive, and the seed not negative; "
            f"got {draws!r}, {max_minutes!r} and {random_state!r}."
        )
    optional("nutpie")
    predictor, rng = model.predictor_, np.random.default_rng(random_state)
    data = model.training_data(X, y, sample_weight)
    places = {"at the data": _some(data.x, rng), "between rows": _midpoints(data.x, rng)}
    if at is not None:
        new = predictor.network_inputs(checked_table(model, at, fitting=False))
        places["at new rows"] = _some(new, rng)
    x = np.concatenate(list(places.values()))

    sampler = Sampler([posterior.model for posterior in predictor.posteriors], data, draws)
    with one_blas_thread():
        _require_affordable(sampler, max_minutes)
    chains = sampler.run(rng, Workers(model.n_jobs, progress))

    weights = chains["weights"].values
    place = np.repeat(list(places), [len(points) for points in places.values()])
    compared = comparison(predictor, weights, x).assign_coords(place=("point", place))
    found = convergence(sampler.models, weights, x)
    found |= {"divergent": float(chains["diverging"].mean()), "seed": random_state}
    nodes = {
        "/": xr.Dataset(attrs=found | {"training_hash": model.result_.attrs["training_hash"]}),
        "posterior": chains[["weights"]],
        "sample_stats": chains.drop_dims("weight"),
        "comparison": compared.assign(_only_input(predictor, x)),
    }
    return Check(xr.DataTree.from_dict(nodes))


def _require_affordable(sampler: Sampler, max_minutes: float) -> None:
    if (minutes := sampler.seconds() / 60) > max_minutes:
        n_weights = sum(len(model.weights) for model in sampler.models)
        raise InputError(
            f"Sampling {n_weights:,} weights on {len(sampler.data):,} rows would take about "
            f"{np.ceil(minutes):,.0f} min of processor time, and the limit is {max_minutes:g}. "
            "Raise it (--max-minutes, max_minutes=), or check a fit with fewer members, hidden "
            "units or rows. Leave-one-out, in every result, tests the error bars at any size."
        )


def _some(x: Array, rng: np.random.Generator) -> Array:
    return x[rng.permutation(len(x))[:MOST_POINTS]]


def _midpoints(x: Array, rng: np.random.Generator) -> Array:
    """Halfway between random pairs of rows, which finds the gaps. Categories stay whole."""
    first, second = x[rng.integers(len(x), size=(2, MOST_POINTS))]
    two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
    return np.where(two_valued, first, (first + second) / 2)


def _only_input(predictor: Predictor, x: Array) -> dict[str, tuple]:
    """Where there is just one input, its values in the user's units, to plot against."""
    if x.shape[1] != 1:
        return {}
    inputs, encoder = predictor.inputs, predictor.encoder
    name = str(encoder.columns[encoder.feature_columns[0]])
    return {"input": ("point", inputs.offset + inputs.scale * x[:, 0], {"long_name": name})}
