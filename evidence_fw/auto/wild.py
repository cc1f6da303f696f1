"""Numbers that are no measurements: slips of the hand, and markers such as -9999."""

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.fitted.inputs import MARKERS

FEW_VALUES, FEW_VALUES_GAP = 8, 100.0  # a short series of doses may well rise tenfold each step


def fences(values: Array, counts: Array, least_gap: float) -> tuple[Array, Array]:
    """For sorted distinct `values`: the limits of the ordinary ones, and whether any lies beyond.

    Values are wild if the gap that parts them from the rest is `least_gap` times the rest's range,
    or more where the rest has long tails. A positive value that many rows share may be a real limit
    or setting, so it must also be all nines.
    """
    sides = [_fence(sign * values[::sign], counts[::sign], sign, least_gap) for sign in (-1, 1)]
    (low, has_low), (high, has_high) = sides
    return np.array([-low, high]), np.array([has_low, has_high])


def _fence(values: Array, counts: Array, sign: int, least_gap: float) -> tuple[float, bool]:
    """The upper fence of ascending values, which are the real ones times `sign`."""
    n, rare = len(values), max(2, counts.sum() / 100)
    first = min(n // 10, 3)  # the other end may be wild too
    last = sign * values[-1]
    if n > 2 and last in MARKERS and last < 0 <= sign * values[-2]:
        return values[-1] / 2, True
    for end in range(max(n - 1 - max(min(n // 10, 3), n // 100, 1), 1), n):
        span = values[end] - values[first]
        gap = values[min(end + 1, n - 1)] - values[end]
        if end < n - 1 and gap <= least_gap * span:
            continue
        quarter = (end - first) // 4
        middle = values[end - quarter] - values[first + quarter]
        factor = max(least_gap, span / middle) if end + 1 >= FEW_VALUES else FEW_VALUES_GAP
        wild, times = sign * values[end + 1 :], counts[end + 1 :]
        is_marker = np.isin(wild, MARKERS) | ((wild < 0) & (wild % 1 == 0))
        is_wild = ((is_marker | (times <= rare)) & (wild != 0)).all()
        if end == n - 1 or (gap > factor * span and is_wild and times.sum() < counts.sum() / 2):
            return values[end] + factor * span, end < n - 1
    return np.inf, False
