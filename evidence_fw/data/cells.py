"""Strict typing of columns."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Notation:
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()


def type_columns(
    frame: pd.DataFrame, kinds: dict[str, str], usual: Notation
) -> tuple[pd.DataFrame, Notation, list[str]]:
    numeric = {
        name: float for name, dtype in frame.infer_objects().dtypes.items() if dtype.kind in "iufb"
    }
    return frame.astype(numeric), usual, []
