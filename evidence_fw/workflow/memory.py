"""Keeping a long series of runs from holding every result in memory."""

import gc

import xarray as xr

LARGE_BYTES = 2_000_000  # a full collection takes tenths of a second, too long for every small job


def free_earlier_results(latest: xr.DataTree) -> None:
    """A tree's nodes refer to each other, and Python lets dozens of such cycles pile up."""
    if latest.nbytes > LARGE_BYTES:
        gc.collect()
