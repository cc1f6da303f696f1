"""Which rows are held out. Each function returns a mask of them, which may be all False."""

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError


def random_rows(n_rows: int, fraction: float, seed: int, classes: pd.Series | None) -> Array:
    """Rows at random, except that every class keeps a row to train on."""
    order = np.random.default_rng(seed).permutation(n_rows)
    if classes is not None:
        order = order[classes.iloc[order].duplicated(keep="last").to_numpy()]
    held_out = np.zeros(n_rows, dtype=bool)
    held_out[order[: round(fraction * n_rows)]] = True
    return held_out


def whole_groups(groups: pd.Series, fraction: float, seed: int) -> Array:
    """Groups at random, as many as come closest to the fraction of rows."""
    codes, names = pd.factorize(groups, sort=True)
    shuffled = np.random.default_rng(seed).permutation(len(names))
    return _last_ranks(shuffled[codes], fraction, f"data.group={groups.name}")


def latest_rows(times: pd.Series, fraction: float) -> Array:
    """The last rows in time. Rows of one moment stay together."""
    if times.dtype.kind not in "fM":
        raise InputError(f"data.time needs dates or numbers, and {times.name!r} holds text.")
    return _last_ranks(pd.factorize(times, sort=True)[0], fraction, f"data.time={times.name}")


def _last_ranks(ranks: Array, fraction: float, setting: str) -> Array:
    share_above = 1 - np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
    if not len(share_above):
        raise InputError(f"{setting} cannot split the rows: they all have the same value.")
    return ranks > abs(share_above - fraction).argmin()
