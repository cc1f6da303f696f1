"""Test a fitted model's error bars against samples of its true posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from evidence_fw.arrays import Array
from evidence_fw.auto.workers import Progress, Workers
from evidence_fw.errors import InputError
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.estimators.inputs import checked_table
from evidence_fw.estimators.settings import is_count
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.results.view import Result
from evidence_fw.studies.agreement import comparison, convergence
from evidence_fw.studies.sampling import Sampler, optional
from evidence_fw.studies.verdict import Check, has_converged

MOST_POINTS = 100  # in each place
USUAL_DRAWS = 4000
MOST_GAMMA = 60  # with more well-determined weights, a network's chains do not mix in minutes
SECOND_TRY_MINUTES = 5


def check(
    model: EvidenceEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    at: Any = None,
    draws: int | None = None,
    max_minutes: float = 15,
    random_state: int = 0,
    progress: Progress | None = None,
    **extras: Any,
) -> Check:
    """Sample each member's weights by NUTS, at its alpha and beta, and compare the predictions.

    Parameters
    ----------
    model : a fitted estimator
    X, y, sample_weight, **extras
        What it was fitted on. The extras are `y_std`, `groups` and `censored`.
    at : DataFrame or array, optional
        New inputs at which to compare, besides the training rows and points between them.
    draws : int, optional
        In all; the members and their chains share them. By default 4,000, and then 16,000 if those
        did not converge and five minutes allow. Networks in which the data determine more than 60
        weights are refused at once, unless you give a number.
    max_minutes : float
        A job expected to need more processor time than this is refused before it starts.
    random_state : int
    progress : callable, optional
        Called with the fraction done and what is being done.

    Returns
    -------
    Check
        Print it for the verdict. It has `converged`, `agrees`, `result` and `save`.
    """
    check_is_fitted(model, "result_")
    if not ((draws is None or is_count(draws)) and max_minutes > 0 and random_state >= 0):
        raise InputError(
            "draws and max_minutes must be positive, and the seed not negative; "
            f"got {draws!r}, {max_minutes!r} and {random_state!r}."
        )
    if draws is None:
        _require_few_determined_weights(model)
    optional("nutpie")
    predictor, rng = model.predictor_, np.random.default_rng(random_state)
    data = model.training_data(X, y, sample_weight, **extras)
    places = {"at the data": _some(data.x, rng), "between rows": _midpoints(data.x, rng)}
    if at is not None:
        new = predictor.network_inputs(checked_table(model, at, fitting=False))
        places["at new rows"] = _some(new, rng)
    x = np.concatenate(list(places.values()))

    models, workers = [p.model for p in predictor.posteriors], Workers(model.n_jobs, progress)
    sampler = Sampler(models, data, draws or USUAL_DRAWS)
    _require_affordable(sampler, max_minutes)
    chains, found = _sampled(sampler, x, rng, workers)
    if draws is None and not has_converged(found):
        longer = replace(sampler, draws=4 * sampler.draws)
        if longer.seconds() < 60 * min(max_minutes, SECOND_TRY_MINUTES):
            chains, found = _sampled(longer, x, rng, workers)

    weights = chains["weights"].values
    place = np.repeat(list(places), [len(points) for points in places.values()])
    compared = comparison(predictor, weights, x).assign_coords(place=("point", place))
    origin = {"seed": random_state, "training_hash": Result(model.result_).training_hash}
    nodes = {
        "/": xr.Dataset(attrs=found | origin),
        "posterior": chains[["weights"]],
        "sample_stats": chains.drop_dims("weight"),
        "comparison": compared.assign(_only_input(predictor, x)),
    }
    return Check(xr.DataTree.from_dict(nodes))


def _sampled(
    sampler: Sampler, x: Array, rng: np.random.Generator, workers: Workers
) -> tuple[xr.Dataset, dict[str, float]]:
    """The chains, and the measures of their convergence."""
    chains = sampler.run(rng, workers)
    found = convergence(sampler.models, chains["weights"].values, x)
    return chains, found | {"divergent": float(chains["diverging"].mean())}


def _require_few_determined_weights(model: EvidenceEstimator) -> None:
    """A linear model's chains mix at any size, so only hidden layers count."""
    posteriors = model.predictor_.posteriors
    gamma = np.mean([p.gamma.sum() * bool(p.model.network.hidden) for p in posteriors])
    if gamma > MOST_GAMMA:
        raise InputError(
            f"check cannot give a verdict on this fit: the data determine {gamma:,.0f} weights of "
            f"a typical network, and past {MOST_GAMMA} the chains do not mix in minutes. Go by the "
            "leave-one-out scores, check a smaller network, or give --draws (draws=) to try anyway."
        )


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
    return {"input": ("point", inputs.in_user_units(x)[:, 0], {"long_name": name})}
