"""Corrections to the Gaussian approximation, most of which leave-one-out measures."""

from dataclasses import dataclass

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.inference.leave_one_out import LeaveOneOut
from evidence_fw.likelihoods.mixture import chance_of_tie
from evidence_fw.predictive import Classes, Density, Distribution
from evidence_fw.rows import Data

WIDTHS = np.sqrt(np.linspace(0.95, 0.5, 10))
FEWEST_ROWS = 50  # from which leave-one-out may narrow the intervals
# Now and then a row defies the whole committee, and Gaussian tails would call it impossible.
TAIL_WEIGHT, TAIL_WIDTH = 1e-3, 6.0
MANY_TIES = 0.01  # the chance that two rows have the same target
LOG_TEMPERATURES = np.linspace(-0.9, 0.7, 33)
LOG_TEMPERATURE_STD = 0.3  # of its prior; separable classes would otherwise send it to zero


@dataclass(frozen=True)
class Calibration:
    narrowing: Array  # (targets,) multiplies the components' widths; for classes, a temperature
    tail: float = 0.0  # the weight of a broad component

    @classmethod
    def fit(cls, loo: LeaveOneOut, data: Data, textbook: bool) -> "Calibration":
        """With `textbook`, a density stays as the posterior gives it."""
        if isinstance(loo.distribution, Classes):
            return cls(_temperature(loo.distribution, data))
        if textbook or not isinstance(loo.distribution, Density):
            return cls(np.ones(data.y.shape[1]))
        # The noise level is itself uncertain: match the variance of a t with this many residuals.
        gamma = np.maximum(data.counts, 1) @ loo.leverage
        freedom = max(data.counts.sum() - gamma / data.y.shape[1], 4)
        return cls(_widths(loo.distribution, data) * np.sqrt(freedom / (freedom - 2)), TAIL_WEIGHT)

    def __call__(self, distribution: Distribution) -> Distribution:
        narrowed = distribution.narrowed(self.narrowing)
        if self.tail and isinstance(narrowed, Density):
            return narrowed.with_tail(self.tail, TAIL_WIDTH)
        return narrowed


def _temperature(left_out: Classes, data: Data) -> Array:
    """A skewed posterior makes the evidence shrink the logits too much."""

    def log_posterior(log_temperature: float) -> float:
        log_p = left_out.narrowed(np.exp([log_temperature])).log_prob(data.labels)
        return data.counts @ log_p - 0.5 * (log_temperature / LOG_TEMPERATURE_STD) ** 2

    return np.exp([max(LOG_TEMPERATURES, key=log_posterior)])


def _widths(left_out: Density, data: Data) -> Array:
    """Undo the double counting in a committee's error bars.

    Each member's error bar already allows for its own error, and mixing then adds the spread
    between members, although averaging has made the error smaller.
    """
    total = data.counts.sum()
    # Leave-one-out is a little optimistic and, with few rows, noisy: stay clear of 90%.
    enough = 0.905 + 0.3 / np.sqrt(total) if total >= FEWEST_ROWS else np.inf
    factors = np.ones(data.y.shape[1])
    # Intervals cannot help covering a value that many rows share, so coverage then says nothing.
    too_wide = np.array([chance_of_tie(column, data.counts) < MANY_TIES for column in data.y.T])
    for factor in WIDTHS:
        inside = np.abs(left_out.narrowed(np.full_like(factors, factor)).cdf(data.y) - 0.5) <= 0.45
        too_wide &= data.counts @ inside >= enough * total
        if not too_wide.any():
            break
        factors[too_wide] = factor
    return factors
