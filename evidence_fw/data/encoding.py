"""From a table or an array to a network's features, using what the training rows showed."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from evidence_fw.arrays import Array
from evidence_fw.data.cells import type_columns
from evidence_fw.data.features import Category, Quantity
from evidence_fw.data.limits import check_memory
from evidence_fw.data.names import find_columns, listing
from evidence_fw.data.notation import Notation
from evidence_fw.data.screening import reason_to_leave_out
from evidence_fw.errors import InputError


@dataclass(frozen=True)
class Encoder:
    """Turns input columns into finite, unscaled features.

    Attributes
    ----------
    columns : every input column given, in order. An array's are named x0, x1...
    inputs : how each column in use is encoded.
    left_out : why each other column is not used.
    notation : how the training table wrote numbers, dates and gaps. It settles what new text,
        such as a single 01/02/2024, leaves open.
    named : whether the training columns had names. If not, new columns are taken by position.
    """

    columns: tuple[str, ...]
    inputs: dict[str, Quantity | Category]
    left_out: dict[str, str]
    notation: Notation
    named: bool

    @classmethod
    def fit(cls, X: pd.DataFrame | Array) -> Self:
        """Learn from the training rows, of shape (rows, columns).

        A column of dtype `category` is always a category. A DataFrame's `attrs` may hold "keep",
        names that must not be taken for identifiers, and "notation", the fields of a `Notation`.
        """
        frame = _as_frame(X)
        keep = frame.attrs.get("keep", ())
        usual = _from_fields(Notation, frame.attrs.get("notation", {}))
        frame, notation, _ = type_columns(frame, {}, usual)
        inputs: dict[str, Quantity | Category] = {}
        left_out = {}
        for name, values in frame.items():
            if reason := reason_to_leave_out(name, values, wanted=name in keep):
                left_out[name] = reason
            else:
                inputs[name] = (Quantity if values.dtype.kind in "fM" else Category).fit(values)
        return cls(tuple(frame.columns), inputs, left_out, notation, _has_names(X))

    @property
    def kinds(self) -> dict[str, str]:
        """For each column in use, its kind, as `type_columns` names it."""
        return {name: column.kind for name, column in self.inputs.items()}

    @property
    def feature_columns(self) -> Array:
        """For each feature, its index in `columns`: features of one column share an ARD group."""
        widths = [self.inputs[name].width if name in self.inputs else 0 for name in self.columns]
        return np.repeat(np.arange(len(self.columns)), widths)

    def transform(self, X: pd.DataFrame | Array) -> Array:
        """Features of shape (rows, features). Only the columns in use need be there."""
        n_features = len(self.feature_columns)
        check_memory(
            16 * n_features * len(X),
            f"Encoding {len(X):,} rows as {n_features:,} features",
            "Use fewer rows, or leave out columns of many categories (data.exclude).",
        )
        features = np.empty((n_features, len(X)))
        start = 0
        for _, column, values in self._matched(X):
            features[start : start + column.width] = column.encode(values).T
            start += column.width
        return features.T

    def flags(self, X: pd.DataFrame | Array) -> Array:
        """For each row, why its prediction deserves less trust, or ""."""
        flags = np.full(len(X), "", dtype=object)
        for name, column, values in self._matched(X):
            for message, rows in column.flags(values):
                flags[rows & (flags != "")] += "; "
                flags[rows] += f"{message} in {name}"
        return flags

    def to_dataset(self) -> xr.Dataset:
        """Each column's kind, why it is left out, and what it learned (as JSON)."""
        learned = {name: json.dumps(asdict(column)) for name, column in self.inputs.items()}
        variables = {"kind": self.kinds, "left_out": self.left_out, "learned": learned}
        return xr.Dataset(
            {
                key: ("column", np.array([texts.get(name, "") for name in self.columns], object))
                for key, texts in variables.items()
            },
            coords={"column": np.array(self.columns, object)},
            attrs={"notation": json.dumps(asdict(self.notation)), "named": int(self.named)},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        columns = tuple(map(str, dataset["column"].values))
        inputs: dict[str, Quantity | Category] = {}
        left_out = {}
        stored = (dataset[key].values for key in ("kind", "left_out", "learned"))
        for name, kind, reason, learned in zip(columns, *stored, strict=True):
            if reason:
                left_out[name] = str(reason)
            else:
                record = Quantity if kind in ("number", "date") else Category
                inputs[name] = _from_fields(record, json.loads(learned))
        notation = _from_fields(Notation, json.loads(dataset.attrs["notation"]))
        return cls(columns, inputs, left_out, notation, bool(dataset.attrs["named"]))

    def _matched(
        self, X: pd.DataFrame | Array
    ) -> Iterator[tuple[str, Quantity | Category, pd.Series]]:
        """Each column in use with its new values, typed as it was in training."""
        frame, names = _as_frame(X), list(self.inputs)
        if _has_names(X) and (self.named or set(names) <= set(frame.columns)):
            frame = frame[find_columns(names, frame.columns, "The model")].set_axis(names, axis=1)
        elif frame.shape[1] == len(self.columns):
            frame = frame.set_axis(self.columns, axis=1)
            frame = frame[names] if self.left_out else frame
        else:
            raise InputError(
                f"X has {frame.shape[1]} columns, but the model was fitted on {len(self.columns)}."
            )
        frame, _, _ = type_columns(frame, self.kinds, self.notation)
        return ((name, self.inputs[name], values) for name, values in frame.items())


def _has_names(X: pd.DataFrame | Array) -> bool:
    return isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))


def _as_frame(X: pd.DataFrame | Array) -> pd.DataFrame:
    """The inputs under unique text names."""
    if not isinstance(X, pd.DataFrame) and np.ndim(X) != 2:
        raise InputError(
            f"X must have the shape (rows, columns), not {np.shape(X)}. "
            "Reshape your data with X.reshape(-1, 1) if it is one column."
        )
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False)
    names = pd.Index([str(name) if _has_names(X) else f"x{name}" for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"Several columns are named {listing(names[names.duplicated()])}.")
    return frame.set_axis(names, axis=1)


def _from_fields(record: type, fields: dict[str, Any]) -> Any:
    """Rebuild a frozen record whose tuples JSON turned into lists."""
    return record(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
