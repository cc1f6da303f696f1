"""From a file's table to typed targets and inputs, as the settings choose them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from evidence_fw.data.cells import type_columns
from evidence_fw.data.names import counted, find_columns, listing
from evidence_fw.data.notation import Notation, cell
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table
from evidence_fw.errors import InputError

_SENTINELS = (-9999, -999, 9999)


@dataclass(frozen=True)
class Selection:
    """Column names, in the table's own spelling."""

    targets: list[str]
    inputs: list[str]
    splitters: list[str]  # the column of data.group or data.time, if there is one
    kinds: dict[str, str]  # those that the settings fix

    @classmethod
    def of(cls, table: Table, settings: DataSettings) -> Self:
        columns = table.frame.columns
        keys = ("target", "inputs", "exclude", "categorical", "group", "time")
        named = {key: find_columns(settings.names(key), columns, f"data.{key}") for key in keys}
        targets = list(dict.fromkeys(named["target"] or table.targets))
        if not targets:
            raise InputError(f"Set data.target to the column to predict: {listing(columns, 30)}.")
        if both := set(targets) & set(named["inputs"]):
            raise InputError(f"{listing(both)} is in both data.target and data.inputs.")
        # Held-out groups are all unseen, so their column would only mislead as an input.
        barred = {*targets, *named["exclude"], *(() if named["inputs"] else named["group"])}
        inputs = [name for name in dict.fromkeys(named["inputs"] or columns) if name not in barred]
        if not inputs:
            raise InputError(
                f"No input is left beside the target; the columns are {listing(columns)}. "
                "See data.inputs and data.exclude."
            )
        kinds = {name: "label" for name in named["group"] if name not in inputs}
        if settings.task != "auto":
            kinds |= dict.fromkeys(targets, "number" if settings.task == "regression" else "label")
        kinds |= dict.fromkeys(named["categorical"], "category")
        return cls(targets, inputs, named["group"] + named["time"], kinds)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.inputs + self.targets + self.splitters))

    def rows_to_use(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The typed rows that are observations with a target, and notes on the others."""
        notes = []
        if _ends_with_sums(frame):
            notes.append(f"Left out row {frame.index[-1]}, which holds the sums of the others.")
            frame = frame.iloc[:-1]
        if len(rows := frame.index[frame[self.targets].isna().any(axis=1)]):
            notes.append(f"Left out {counted(len(rows), 'row')} with no target: {listing(rows)}.")
            frame = frame.drop(index=rows)
        if frame.empty:
            raise InputError(f"No row has a value of {listing(self.targets)}.")
        for name in self.splitters:
            if (gaps := frame[name].isna()).any():
                raise InputError(
                    f"Row {gaps.idxmax()} has no value of {name!r}, by which the rows are split."
                )
        return frame, notes + _doubts(frame, self.inputs)

    def task(self, frame: pd.DataFrame, asked: str) -> str:
        texts = [name for name in self.targets if frame[name].dtype.kind == "O"]
        if dates := [name for name in self.targets if frame[name].dtype.kind == "M"]:
            raise InputError(
                f"The target {listing(dates)} holds dates; give it as a number of days."
            )
        if texts and asked == "regression":
            raise InputError(
                f"data.task is regression, but {listing(texts)} is in data.categorical."
            )
        if texts and len(self.targets) > 1:
            raise InputError(
                f"The target {texts[0]!r} holds labels, and classification takes a single target."
            )
        if texts and asked == "auto" and frame[texts[0]].nunique() > max(20, len(frame) / 2):
            raise InputError(
                f"{cell(frame[texts[0]], 0)}, and most rows hold another text, so the target is "
                "neither numbers nor classes. If they are classes, set data.task=classification."
            )
        return "classification" if texts else "regression"


def stated_notation(settings: DataSettings) -> Notation:
    return Notation(settings.decimal, settings.date_order, settings.names("missing"))


def typed_like(
    table: Table, kinds: dict[str, str], usual: Notation, settings: DataSettings, asker: str
) -> tuple[pd.DataFrame, list[str]]:
    """Another file's columns, under the names and of the kinds that the training table had."""
    names = list(kinds)
    frame = table.frame[find_columns(names, table.frame.columns, asker)].set_axis(names, axis=1)
    frame, _, notes = type_columns(frame, kinds, usual, stated_notation(settings), table.delimiter)
    return frame, table.notes + notes


def _ends_with_sums(frame: pd.DataFrame) -> bool:
    """Whether the last row is a total without a label."""
    last = frame.iloc[-1:].select_dtypes(float).dropna(axis=1)
    if len(frame) < 6 or last.empty:
        return False
    misses = 0
    for name, total in last.iloc[0].items():
        others = frame[name].to_numpy()[:-1]
        # Three terms at least: in a column of flags, a last 1 after one other is no sum.
        misses += not (
            np.isclose(np.nansum(others), total, 1e-4, 0) and (abs(others) > 0).sum() > 2
        )
        if misses >= min(last.shape[1] / 2, 4):
            return False
    return True


def _doubts(frame: pd.DataFrame, inputs: list[str]) -> list[str]:
    """Notes on gaps in the inputs, and on numbers that look like gaps."""
    gaps = pd.Series({name: np.count_nonzero(frame[name].isna()) for name in inputs})
    shown = ", ".join(f"{name} ({count:,})" for name, count in gaps[gaps > 0].iloc[:8].items())
    notes = [f"Missing inputs: {shown}{', ...' * int((gaps > 0).sum() > 8)}."] * bool(shown)
    for name, values in frame.select_dtypes(float).items():
        numbers = values.to_numpy()
        for extreme in {np.fmin.reduce(numbers), np.fmax.reduce(numbers)} & set(_SENTINELS):
            if abs(extreme) > 3 * np.fmax.reduce(abs(numbers[numbers != extreme]), initial=0):
                notes.append(
                    f"Column {name!r} holds {extreme:g}, far from its other values. "
                    f"If that marks a missing value, set data.missing={extreme:g}."
                )
    return notes
