"""Quantiles and modes of Gaussian mixtures, which have no closed form. All rows move at once."""

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from evidence_fw.arrays import Array

MAX_STEPS = 200
TOLERANCE = 1e-10
CLIMBS = 4  # peaks followed for each row


def mixture_quantile(weights: Array, centres: Array, scales: Array, level: float) -> Array:
    """Newton's method inside a shrinking bracket; the arrays are (rows, components)."""
    own = centres + scales * ndtri(level)
    low, high, value = own.min(axis=1), own.max(axis=1), (weights * own).sum(axis=1)
    rows = np.flatnonzero(low < high)
    for _ in range(MAX_STEPS):
        if not len(rows):
            break
        x, weight, scale = value[rows], weights[rows], scales[rows]
        z = (x[:, None] - centres[rows]) / scale
        excess = (weight * ndtr(z)).sum(axis=1) - level
        density = (weight * np.exp(-0.5 * z**2) / scale).sum(axis=1) / np.sqrt(2 * np.pi)
        low[rows] = np.where(excess < 0, x, low[rows])
        high[rows] = np.where(excess > 0, x, high[rows])
        newton = x - excess / (density + 1e-300)
        inside = (low[rows] <= newton) & (newton <= high[rows])
        moved = np.where(inside, newton, (low[rows] + high[rows]) / 2)
        unsettled = (np.abs(excess) > TOLERANCE * min(level, 1 - level)) & (moved != x)
        rows = rows[unsettled]
        value[rows] = moved[unsettled]
    return value


def mixture_mode(weights: Array, centres: Array, scales: Array) -> Array:
    """Climb by mean shift from the centres where the density is highest; keep the highest peak.

    `centres` and `scales` are (rows, components, targets). Returns (rows, targets).
    """
    log_heights = np.log(weights + 1e-300) - np.log(scales).sum(axis=2)
    precisions = scales**-2.0

    def log_terms(points: Array, rows: Array) -> Array:
        squares = (points[..., None, :] - centres[rows]) ** 2 * precisions[rows]
        return log_heights[rows] - 0.5 * squares.sum(axis=-1)

    every_row = np.arange(len(weights))[:, None]
    starts = np.argsort(-logsumexp(log_terms(centres, every_row), axis=2), axis=1)[:, :CLIMBS]
    points = centres[every_row, starts]
    rows, climbs = np.indices(starts.shape).reshape(2, -1)
    for _ in range(MAX_STEPS):
        pull = softmax(log_terms(points[rows, climbs], rows), axis=1)[..., None] * precisions[rows]
        total = pull.sum(axis=1)
        step = (pull * (centres[rows] - points[rows, climbs, None])).sum(axis=1) / total
        points[rows, climbs] += step
        moving = (step**2 * total).sum(axis=1) > TOLERANCE
        rows, climbs = rows[moving], climbs[moving]
        if not len(rows):
            break
    best = logsumexp(log_terms(points, every_row), axis=2).argmax(axis=1)
    return points[every_row[:, 0], best]
