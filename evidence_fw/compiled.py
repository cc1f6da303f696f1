"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any

import numba

# All of LLVM's fast-math flags but those that assume no NaN and no infinity.
_REORDERING = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, keep the code on disk, and let other threads run meanwhile."""
    options = {"cache": True, "nogil": True, "fastmath": _REORDERING, "error_model": "numpy"}
    return numba.njit(**options)(function)
