"""Predictive distributions, one per row, and their scores."""

from collections.abc import Sequence
from typing import Any

from evidence_fw.predictive.classes import Classes
from evidence_fw.predictive.density import Density

Distribution = Classes | Density


def mix(members: Sequence[Any]) -> Distribution:
    """The equally weighted average of distributions of one kind."""
    return type(members[0]).mix(members)


__all__ = ["Classes", "Density", "Distribution", "mix"]
