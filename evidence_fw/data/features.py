"""The kinds of input column, each with what it learned from the training rows.

`encode` gives a column's features, of shape (rows, width). `flags` yields a message with a mask of
the rows to which it applies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.names import positions

# A value is far from the training rows once it leaves their range by this share of the range.
FAR = 0.25


def kind_of(values: pd.Series) -> str:
    """The kind of a typed column."""
    text = "category" if values.dtype == "category" else "label"
    return {"f": "number", "M": "date"}.get(values.dtype.kind, text)


def as_numbers(values: pd.Series) -> Array:
    """Numbers as they are and dates as days since 1970, with NaN where one is missing."""
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)
    return np.ascontiguousarray(values.to_numpy(dtype=float, na_value=np.nan))


@dataclass(frozen=True)
class Quantity:
    """A number or a date. A missing one is the training mean, marked by a second feature."""

    kind: str
    mean: float
    low: float
    high: float
    has_gaps: bool

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        numbers = as_numbers(values)
        gaps = np.isnan(numbers)
        known = numbers[~gaps] if gaps.any() else numbers
        statistics = float(known.mean()), float(known.min()), float(known.max())
        return cls(kind_of(values), *statistics, has_gaps=len(known) < len(numbers))

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def encode(self, values: pd.Series) -> Array:
        numbers = as_numbers(values)
        gaps = np.isnan(numbers)
        filled = np.where(gaps, self.mean, numbers) if gaps.any() else numbers
        return np.stack([filled, gaps]).T if self.has_gaps else filled[:, None]

    def flags(self, values: pd.Series) -> Iterator[tuple[str, Array]]:
        numbers = as_numbers(values)
        margin = FAR * (self.high - self.low)
        far = (numbers < self.low - margin) | (numbers > self.high + margin)
        yield "far outside the training range", far
        yield "missing value", np.isnan(numbers) & (not self.has_gaps)


@dataclass(frozen=True)
class Category:
    """One feature for each label, or one in all for two labels.

    The label "" stands for a missing value. An unseen label is encoded as the average training
    row, so that it leans towards no category.
    """

    kind: str
    labels: tuple[str, ...]
    shares: tuple[float, ...]

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        codes, labels = _factorize(values)
        shares = np.bincount(codes) / len(codes)
        order = np.argsort([label.casefold() for label in labels], kind="stable")
        return cls(
            kind_of(values), tuple(labels[index] for index in order), tuple(shares[order].tolist())
        )

    @property
    def width(self) -> int:
        return 1 if len(self.labels) == 2 else len(self.labels)

    def encode(self, values: pd.Series) -> Array:
        rows = np.vstack([np.eye(len(self.labels)), self.shares])
        return rows[:, -self.width :].take(self._codes(values), axis=0)

    def flags(self, values: pd.Series) -> Iterator[tuple[str, Array]]:
        unseen, gaps = self._codes(values) < 0, values.isna().to_numpy()
        yield "unseen category", unseen & ~gaps
        yield "missing value", unseen & gaps

    def _codes(self, values: pd.Series) -> Array:
        codes, labels = _factorize(values)
        return np.array(positions(labels, self.labels), dtype=int)[codes]


def _factorize(values: pd.Series) -> tuple[Array, list[str]]:
    codes, labels = pd.factorize(values, use_na_sentinel=False)
    return codes, ["" if pd.isna(label) else str(label) for label in labels]
