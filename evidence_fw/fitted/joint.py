"""The uncertainty that rows share: how their predicted means vary together over the posterior."""

from collections.abc import Iterator

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.fitted.inputs import Cells
from evidence_fw.fitted.members import Member
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.predictive import Distribution
from evidence_fw.predictive.base import choose


def mean_covariance(predictor: Predictor, cells: Cells, distribution: Distribution) -> Array:
    """(rows, rows, targets). Its diagonal is the square of `distribution.model_std`."""
    x, means = predictor.in_no_group(cells.x), distribution.member_means
    apart = means - np.tensordot(predictor.shares, means, 1)
    total = np.einsum("m,mit,mjt->ijt", predictor.shares, apart, apart)
    for share, (member, slopes, _) in zip(
        predictor.shares, _members(predictor, x, distribution), strict=True
    ):
        for target in range(total.shape[2]):
            total[:, :, target] += share * member.covariance(x, slopes[:, target])
    return total


def mean_draws(
    predictor: Predictor, cells: Cells, distribution: Distribution, n: int, rng: np.random.Generator
) -> Array:
    """(n, rows, targets). Each draw is one member, with weights drawn from its posterior."""
    x, means = predictor.in_no_group(cells.x), distribution.member_means
    chosen, draws = choose(predictor.shares[None], n, rng)[:, 0], np.empty((n, *means.shape[1:]))
    low, high = _bounds(predictor, means.shape[2])
    for index, (member, slopes, spread) in enumerate(_members(predictor, x, distribution)):
        if len(own := np.flatnonzero(chosen == index)):
            moves = np.einsum("snk,ntk->snt", member.deviations(x, len(own), rng), slopes)
            draws[own] = _within(means[index], moves, spread, low, high)
    return draws


def _members(
    predictor: Predictor, x: Array, distribution: Distribution
) -> Iterator[tuple[Member, Array, Array]]:
    """Each member, the slopes of its mean by its outputs, and that mean's standard deviation."""
    for index, (member, gains) in enumerate(
        zip(predictor.members, distribution.member_gains, strict=True)
    ):
        mean, covariance = member.output_moments(x)
        slopes = member.likelihood.mean_slope(mean)
        own = np.einsum("ntk,ntk->nt", slopes @ covariance, slopes).clip(0)
        spread = np.abs(gains) * np.sqrt(distribution.model_variances[:, index])
        yield member, slopes * (spread / np.sqrt(own + 1e-300))[:, :, None], spread


def _bounds(predictor: Predictor, n_columns: int) -> Array:
    warps = predictor.targets.warps
    return np.transpose([warp.bounds for warp in warps] or [(0.0, 1.0)] * n_columns)


def _within(mean: Array, moves: Array, spread: Array, low: Array, high: Array) -> Array:
    """Near a bound, Gaussian moves become log-normal ones of the same mean and spread."""
    room = np.where(mean - low < high - mean, mean - low, mean - high)
    with np.errstate(all="ignore"):
        width = np.sqrt(np.log1p((spread / room) ** 2))
        bent = room * np.expm1(np.sign(room) * width * moves / spread - width**2 / 2)
    return (mean + np.where(np.isfinite(bent), bent, moves)).clip(low, high)
