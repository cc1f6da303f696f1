"""How much each input column matters to a fitted committee."""

from collections.abc import Sequence

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.auto.canonical import merged
from evidence_fw.model import Model
from evidence_fw.predictive import Quantity, mix
from evidence_fw.rows import Data

N_ROWS = 512


def relevance(models: Sequence[Model], data: Data, columns: Array, n_columns: int) -> Array:
    """The spread in the predictions that is due to each column, (n_columns,).

    It is the root mean square change, over sqrt(2), when the column takes its value from another
    row. `columns` gives each input's column. Unlike 1 / alpha it means the same under every prior,
    for a column of categories, and for a column that changes only the noise.
    """
    rng, data = np.random.default_rng(0), merged(data)
    # Evenly spaced draws by count, in a random order; each row borrows from the one before it.
    edges = np.cumsum(data.counts)
    rows = np.searchsorted(edges, edges[-1] * (rng.permutation(N_ROWS) + 0.5) / N_ROWS)
    x, values = np.asfortranarray(data.x[rows]), np.zeros(n_columns)
    reference = _summary(models, x)
    for column in np.unique(columns):
        own = np.flatnonzero(columns == column)
        original = x[:, own]
        x[:, own] = np.roll(original, 1, axis=0)
        values[column] = np.sqrt(((_summary(models, x) - reference) ** 2).sum() / (2 * N_ROWS))
        x[:, own] = original
    return values


def _summary(models: Sequence[Model], x: Array) -> Array:
    """Class probabilities, or each standardised target's mean and noise level, side by side."""
    distribution = mix([model.distribution(x) for model in models])
    if not isinstance(distribution, Quantity):
        return distribution.mean / np.sqrt(2)  # what one class gains, another loses
    return (
        np.hstack([distribution.mean, distribution.noise_std]) / distribution.mean.shape[1] ** 0.5
    )
