"""How much repeated rows count. A row written down three times is not three observations."""

from collections.abc import Callable

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.auto.canonical import distinct
from evidence_fw.rows import Data


def are_frequencies(data: Data) -> bool:
    """Whether the counts of distinct rows tally real observations, as in a table of frequencies:
    the target takes few values, and the same inputs often come with several of them."""
    if data.counts.max() <= 1:
        return False
    n_inputs, n_targets = (len(distinct(table)[0]) for table in (data.x, data.y))
    return n_inputs <= 0.9 * len(data) and n_targets <= len(data) / 2


def relative(counts: Array) -> Array:
    """Scaled down to a mean of at most one."""
    return counts / max(counts.mean(), 1)


def copy_weights(data: Data, sets: Array, error_variance: Callable[[Array], Array]) -> Array:
    """What each row counts for, (rows,), where `sets` labels the rows that have the same inputs.

    Copies whose errors have the correlation r say as much as `n / (1 + (n - 1) r)` rows.
    `error_variance` gives each target's, from a model of the chosen rows, one of each set.
    """
    _, first, sets, sizes = np.unique(
        sets, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) == len(data):
        return np.ones(len(data))
    means = np.array([np.bincount(sets, column) / sizes for column in data.y.T]).T
    within = ((data.y - means[sets]) ** 2).sum() / (len(data) - len(sizes))
    correlation = np.clip(1 - within / (error_variance(first).sum() + 1e-300), 0, 1)
    return 1 / (1 + (sizes[sets] - 1) * correlation)
