"""Undo the double counting in a committee's error bars.

Each member's error bar already allows for its own error, and mixing then adds the spread between
members, although averaging has made the error smaller. Leave-one-out measures the excess.
"""

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.mixture import chance_of_tie
from evidence_fw.model import Data
from evidence_fw.predictive import Density

FACTORS = np.sqrt(np.linspace(0.95, 0.5, 10))


def narrowing(left_out: Density, data: Data) -> Array:
    """For each target, the factor up to one by which to multiply the components' widths."""
    total = data.counts.sum()
    # Leave-one-out is a little optimistic and, with few rows, noisy: stay clear of 90%.
    enough = 0.905 + 0.3 / np.sqrt(total)
    factors = np.ones(data.y.shape[1])
    # Intervals cannot help covering a value that many rows share, so coverage then says nothing.
    too_wide = np.array([chance_of_tie(column, data.counts) < 0.01 for column in data.y.T])
    for factor in FACTORS:
        inside = np.abs(left_out.narrowed(np.full_like(factors, factor)).cdf(data.y) - 0.5) <= 0.45
        too_wide &= data.counts @ inside >= enough * total
        if not too_wide.any():
            break
        factors[too_wide] = factor
    return factors
