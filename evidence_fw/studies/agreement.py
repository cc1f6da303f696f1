"""Whether chains agree with each other, and our predictions with theirs.

Many weight vectors give one function, so both are judged on predictions. `weights` is always
(chain, draw, member, weight), and `x` holds standardised inputs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.model import Model
from evidence_fw.predictive import Classes, Quantity, mix
from evidence_fw.rows import Data
from evidence_fw.studies.sampling import drawn_models, optional

LEVEL = 0.9
QUANTILES = [0.05, 0.5, 0.95]
MOST_MIXED = 1000  # draws in the sampled prediction; neighbours in a chain add little
MOST_WATCHED = 100  # predicted quantities whose chains are tested


def convergence(models: Sequence[Model], weights: Array, x: Array) -> dict[str, float]:
    """The worst R-hat and effective sample size among the committee's predictions.

    Members have different posteriors, so each is tested apart. The prediction pools their draws,
    so R-hat is averaged over them and the sample sizes add up.
    """
    arviz, r_hats, sizes = optional("arviz"), [], []
    for index, model in enumerate(models):
        draws = drawn_models(model, weights[:, :, index])
        values = np.array([_watched(draw, x) for draw in draws]).reshape(*weights.shape[:2], -1)
        chains = xr.Dataset({"value": (("chain", "draw", "quantity"), values)})
        with np.errstate(all="ignore"):
            r_hats.append(arviz.rhat(chains)["value"].values)
            sizes.append(arviz.ess(chains)["value"].values)
    # A quantity that never varies, such as a probability of exactly one, has no R-hat.
    r_hat = np.nan_to_num(r_hats, nan=1.0, posinf=np.inf).mean(axis=0).max()
    return {"r_hat": float(r_hat), "effective_draws": float(np.sum(sizes, axis=0).min())}


def comparison(predictor: Predictor, weights: Array, x: Array) -> xr.Dataset:
    """Our predictions beside the sampled ones, by point. `gap` is a difference in probability."""
    stride = -(-weights[..., 0].size // MOST_MIXED)
    draws = [
        draw
        for index, posterior in enumerate(predictor.posteriors)
        for draw in drawn_models(posterior.model, weights[:, ::stride, index])
    ]
    side_by_side: Any = _intervals if predictor.targets.classes is None else _probabilities
    parts = []
    for rows in row_chunks(len(x), len(draws) * len(predictor.targets.names) ** 2, at_least=1):
        sampled = predictor.targets.in_user_units(
            mix([draw.distribution(x[rows]) for draw in draws])
        )
        parts.append(side_by_side(predictor.at(x[rows]), sampled))
    coordinates = {"source": ["evidence", "sampled"], "target": list(predictor.targets.names)}
    return xr.concat(parts, "point").assign_coords(coordinates)


def _watched(model: Model, x: Array) -> Array:
    distribution: Any = model.distribution(x)
    if model.likelihood.learns_noise:
        values = np.stack([distribution.mean, distribution.std])
    else:
        values = distribution.mean
    return values.flat[np.linspace(0, values.size - 1, min(values.size, MOST_WATCHED), dtype=int)]


def _probabilities(ours: Classes, sampled: Classes) -> xr.Dataset:
    both = np.array([ours.probabilities, sampled.probabilities])
    return xr.Dataset(
        {
            "probability": (("source", "point", "label"), both),
            "gap": (("point", "target"), np.abs(both[0] - both[1]).sum(axis=1)[:, None] / 2),
        },
        coords={"label": ours.labels.astype(str)},
    )


def _intervals(ours: Quantity, sampled: Quantity) -> xr.Dataset:
    shape, axes = ours.noise_variance.shape, ("point", "target")
    quantiles = np.reshape([d.quantile(QUANTILES) for d in (ours, sampled)], (2, 3, *shape))
    # An interval of counts, or one that ends at a bound, holds more than 90% even of our own.
    claimed, held = (_mass(d, quantiles[0, 0], quantiles[0, 2]) for d in (ours, sampled))
    coverage = np.clip(LEVEL + held - claimed, 0, 1)
    model_std = np.reshape([ours.model_std, sampled.model_std], (2, *shape))
    return xr.Dataset(
        {
            "prediction": (("source", "quantile", *axes), quantiles),
            "model_std": (("source", *axes), model_std),
            "coverage": (axes, coverage),
            "gap": (axes, np.abs(coverage - LEVEL)),
        },
        coords={"quantile": QUANTILES},
    )


def _mass(distribution: Quantity, low: Array, high: Array) -> Array:
    """The probability of an interval with both its ends, (points, targets)."""
    below, up_to = (distribution.pit_range(Data.unweighted(end, end)) for end in (low, high))
    return up_to[1] - below[0]
