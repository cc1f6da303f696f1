"""Which rows train and which are held out. Copies, groups and moments are never parted."""

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.settings import DataSettings
from evidence_fw.errors import InputError


def at_random(
    units: Array, classes: Array | None, settings: DataSettings, fold: int | None
) -> Array:
    """A mask of the held-out rows. Rows with one label in `units` go together.

    Every class keeps a row to train on, and folds get like shares of each.
    """
    sizes = np.bincount(units)
    order = np.random.default_rng(settings.split_seed).permutation(len(sizes))
    unit_class = np.zeros(len(sizes), dtype=int)
    if classes is not None:
        unit_class[units] = classes
    if fold is None:
        if classes is not None:
            order = order[pd.Series(unit_class[order]).duplicated(keep="last")]
        n_rows = np.cumsum(np.r_[0, sizes[order]])
        order = order[: abs(n_rows - round(settings.test_fraction * len(units))).argmin()]
    else:
        order = order[np.bincount(unit_class)[unit_class[order]] > 1]
        _require(len(order), n_folds := settings.folds or 0, settings)
        order = order[np.lexsort([-sizes[order], unit_class[order]])][fold::n_folds]
    held_out = np.zeros(len(sizes), dtype=bool)
    held_out[order] = True
    return held_out[units]


def whole_groups(groups: pd.Series, settings: DataSettings, fold: int | None) -> Array:
    """A mask of the rows of random groups, as near to the fraction as they allow."""
    codes, names = pd.factorize(groups, sort=True)
    if fold is not None:
        return at_random(codes, None, settings, fold)
    _require(len(names), 2, settings)
    ranks = np.random.default_rng(settings.split_seed).permutation(len(names))[codes]
    return ranks > _cuts(ranks, [1 - settings.test_fraction])[0]


def in_time(times: pd.Series, settings: DataSettings, fold: int | None) -> tuple[Array, Array]:
    """Masks of earlier and later rows. Fold k trains on k + 1 periods and holds out the next."""
    if times.dtype.kind not in "fM":
        raise InputError(f"data.time needs dates or numbers, and {times.name!r} holds text.")
    ranks, moments = pd.factorize(times, sort=True)
    n_periods = 2 if fold is None else (settings.folds or 0) + 1
    _require(len(moments), n_periods, settings)
    shares = [1 - settings.test_fraction] if fold is None else np.arange(1, n_periods) / n_periods
    period = np.searchsorted(_cuts(ranks, shares), ranks) - (fold or 0)
    return period <= 0, period == 1


def _cuts(ranks: Array, shares: Array | list[float]) -> Array:
    """The last rank of each part but the last, nearest these shares of rows. No part is empty."""
    above, steps = 1 - np.cumsum(np.bincount(ranks))[:-1] / len(ranks), np.arange(len(shares))
    nearest = np.array([abs(above - round(1 - share, 12)).argmin() for share in shares])
    return np.minimum(np.maximum.accumulate(nearest - steps), len(above) - len(shares)) + steps


def _require(found: int, needed: int, settings: DataSettings) -> None:
    if found < needed:
        column = settings.time or settings.group
        raise InputError(
            f"The split needs {needed} {f'values of {column!r}' if column else 'distinct rows'}, "
            f"and the table has {found} (see data.folds and data.test_fraction)."
        )
