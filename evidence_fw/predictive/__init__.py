"""Predictive distributions, one per row, and their scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evidence_fw.predictive.classes import Classes
from evidence_fw.predictive.density import Density

Distribution = Classes | Density


def mix(members: Sequence[Any]) -> Distribution:
    """The equally weighted average of distributions of one kind."""
    return type(members[0]).mix(members)


def stack(parts: Sequence[Any]) -> Distribution:
    """Distributions for consecutive rows, as one."""
    first = parts[0]
    columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in first.BY_ROW}
    return replace(first, **columns)


__all__ = ["Classes", "Density", "Distribution", "mix", "stack"]
