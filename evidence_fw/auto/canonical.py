"""One form for all tables that say the same.

Training is chaotic: a change in the sixteenth digit grows into another network. Without this, the
order of the rows or the units of a column would act as a different seed.
"""

from dataclasses import replace

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.rows import Data

KEPT_BITS = 15


def merged(data: Data) -> Data:
    """Equal rows as one with their summed count, in an order that depends on their values alone."""
    keys, rng = np.zeros(len(data)), np.random.default_rng(0)
    for column in [*data.x.T, *data.y.T]:
        keys += rng.normal() * column
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return Data(data.x[first], data.y[first], np.bincount(position, data.counts))


def rounded(data: Data) -> Data:
    """Rounded far below any noise, but far above the errors that a change of units leaves."""
    return replace(data, x=_rounded(data.x), y=_rounded(data.y))


def _rounded(values: Array) -> Array:
    some = values[:: 1 + len(values) // 2000]
    low, high = np.quantile(some, [0.25, 0.75], axis=0)  # outliers must not set the step
    step = 2 ** (np.log2(np.where(high > low, high - low, 1)).round() - KEPT_BITS)
    steps = np.divide(values, step, order="F")
    return np.multiply(steps.round(out=steps), step, out=steps)
