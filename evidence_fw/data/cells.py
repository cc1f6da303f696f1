"""Strict typing: a column is numbers, dates or labels throughout, or an error names the cell.

The kinds are "number" (float64), "date" (datetime64, UTC), "label" (text, in which `NA` is a gap)
and "category" (labels as they are). "classes" asks for labels with their stray spellings merged.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.dates import iso_dates, read_dates
from evidence_fw.data.labels import as_categories, as_labels
from evidence_fw.data.names import fold
from evidence_fw.data.notation import GAPS_AMONG_NUMBERS, AmbiguousDatesError, Notation, cell
from evidence_fw.data.numbers import (
    Marks,
    clock_seconds,
    decimal_marks,
    plain_numbers,
    read_numbers,
    split_units,
)
from evidence_fw.data.screening import is_named_as_no_input
from evidence_fw.errors import InputError

_SAMPLE_CELLS = 20_000


def type_columns(
    frame: pd.DataFrame,
    kinds: dict[str, str],
    usual: Notation,
    stated: Notation | None = None,
    delimiter: str = "",
) -> tuple[pd.DataFrame, Notation, list[str]]:
    """The typed columns, the notation that they were found to have, and notes for the user.

    A column that is not in `kinds` gets the kind of its values. Text that can be read two ways
    follows its own column, then `stated`, then the other columns, then `usual`. Only a file has a
    `stated` notation, and only there are other spellings of a label merged.
    """
    is_file = stated is not None
    stated = stated or Notation()
    frame = frame.infer_objects()
    texts = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OSU"]
    texts = [name for name in texts if kinds.get(name, "number") == "number"]
    shown = set()
    if texts:
        step = 1 + len(frame) * len(texts) // _SAMPLE_CELLS
        shown = decimal_marks(pd.concat([frame[name].iloc[::step].astype("str") for name in texts]))
    marks = Marks.settle(stated.decimal, shown, usual, delimiter)
    missing = tuple(dict.fromkeys(usual.missing + stated.missing))
    typist = _Typist(marks, missing, dict(usual.units), is_file)

    typed, waiting = {}, []
    for name, values in frame.items():
        try:
            typed[name] = typist.column(values, kinds.get(name), stated.date_order)
        except AmbiguousDatesError:
            waiting.append(name)
    order = _only(typist.date_orders) or stated.date_order or usual.date_order
    for name in waiting:
        typed[name] = typist.column(frame[name], kinds.get(name), order)

    decimal = stated.decimal or _only(shown) or usual.decimal
    result = pd.DataFrame({name: typed[name] for name in frame}, frame.index, copy=False)
    return result, Notation(decimal, order, missing, typist.units), typist.notes


@dataclass
class _Typist:
    """Types one table's columns, and collects what it learns on the way."""

    marks: Marks
    missing: tuple[str, ...]
    units: dict[str, str]
    is_file: bool
    date_orders: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def column(self, values: pd.Series, kind: str | None, order: str | None) -> Array:
        if kind == "category" or (kind is None and values.dtype == "category"):
            return as_categories(values, self.missing)
        quantities = None if kind in ("label", "classes") else self._quantities(values, kind, order)
        if quantities is None and not (kind or self.is_file):
            return as_categories(values, self.missing)
        if quantities is None:
            labels, notes = as_labels(values, self.missing, merging=kind != "label")
            self.notes += notes
            return labels
        if quantities.dtype.kind == "M":
            return quantities
        if self.missing:
            markers = pd.to_numeric([m.replace(",", ".") for m in self.missing], errors="coerce")
            quantities = np.where(np.isin(quantities, markers), np.nan, quantities)
        if (infinite := np.isinf(quantities)).any():
            raise _stray(values, int(infinite.argmax()), "finite number", may_be_labels=False)
        return quantities

    def _quantities(self, values: pd.Series, kind: str | None, order: str | None) -> Array | None:
        """The column as numbers or dates, or None if it holds labels."""
        if values.dtype.kind in "iufb" and kind != "date":
            return values.to_numpy(dtype=float, na_value=np.nan)
        if values.dtype.kind == "m" and kind != "date":
            return values.dt.total_seconds().to_numpy()
        if values.dtype.kind == "M" and kind != "number":
            return pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("M8[us]")
        if values.dtype.kind == "c":
            raise InputError(f"Complex data not supported: column {values.name!r}.")
        text = values.astype("str")
        if kind is None and _is_plainly_words(text):
            return None
        if kind != "date" and (numbers := plain_numbers(text, self.marks)) is not None:
            return numbers
        if kind != "number" and not self.missing and (dates := iso_dates(text)) is not None:
            return dates

        # The rest is slow, so it sees each distinct text once, under the row of its first use.
        codes, _ = pd.factorize(text, use_na_sentinel=False)
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        distinct = text.iloc[first].fillna("")
        distinct = distinct.str.normalize("NFKC").str.replace(r"[\s\p{C}]+", " ", regex=True)
        distinct = distinct.str.strip()
        gaps = [*GAPS_AMONG_NUMBERS, *map(fold, self.missing), *map(str.lower, self.missing)]
        filled = ~distinct.str.lower().isin(gaps).to_numpy()
        read = self._read(distinct[filled], np.bincount(codes)[filled], kind, order)
        if read is None:
            return None
        result = np.full(len(distinct), None, dtype=read.dtype)
        result[filled] = read
        return result[codes]

    def _read(
        self, text: pd.Series, counts: Array, kind: str | None, order: str | None
    ) -> Array | None:
        """Distinct texts, which occur `counts` times, as numbers or dates. None for labels."""
        if text.empty:
            return np.array([], dtype="M8[us]" if kind == "date" else float)
        name = str(text.name)
        if kind != "date":
            digits, units = split_units(text)
            known = (units.notna() | ~np.isnan(clock_seconds(text))).to_numpy()
            # 12 kg and 1.5kg are quantities for certain, but 12A may be a seat.
            certain = known & ~text.str.fullmatch(r"\d+\pL[^ ]*").to_numpy()
            certain |= text.str.contains(r"\d ?(?:±|\+/-) ?\d").to_numpy()
            one_unit = units.notna().all() and units.nunique() == 1
            if kind or one_unit or _prevails(certain, counts):
                numbers, note = self._numbers(text, digits, units, learning=kind is None)
                if not np.isnan(numbers).any():
                    self.notes += [note] if note else []
                    return numbers
                if kind or not (is_named_as_no_input(name) or _are_codes(text, known, units)):
                    raise _stray(text, int(np.isnan(numbers).argmax()), "number", not kind)
                self.notes.append(f"Column {name!r} mixes numbers and words, so it is text.")
                return None
        dates, order = read_dates(text, order)
        unread = np.isnat(dates)
        if not unread.any():
            self.date_orders |= {order} if order else set()
            return dates
        if kind or (_prevails(~unread, counts) and not is_named_as_no_input(name)):
            raise _stray(text, int(unread.argmax()), "date", not kind)
        return None

    def _numbers(
        self, text: pd.Series, digits: pd.Series, units: pd.Series, learning: bool
    ) -> tuple[Array, str | None]:
        """NaN for each cell that is no number, or whose unit is not the column's."""
        name, seconds = str(text.name), clock_seconds(text)
        if np.mean(~np.isnan(seconds)) > 0.5:
            # 59:30 beside 1:00:05 may be minutes or hours, so a column keeps to one form.
            forms = text.str.count(":").map({1: "h:mm", 2: "h:mm:ss"})
            form = self.units.setdefault(name, forms.mode().iloc[0] if learning else "")
            fits = (forms == form) | (form.startswith("h:mm") and not learning)
            return np.where(fits, seconds, np.nan), f"Column {name!r} holds times, read as seconds."
        unit = next(iter(units.mode()), "") if learning else self.units.get(name, "")
        # A bare 5 among percentages could be 5% or 500%.
        fits = units.isin([unit] if unit == "%" else [unit, ""])
        numbers, note = read_numbers(digits.where(fits).rename(name), self.marks)
        if unit and not np.isnan(numbers).any():
            self.units[name] = unit
            note = note or f"Column {name!r} holds numbers in {unit}."
        if not learning:
            truth = text.str.lower().map({"true": 1.0, "false": 0.0}).to_numpy(dtype=float)
            numbers = np.where(np.isnan(truth), numbers, truth)
        return numbers / (100 if unit == "%" else 1), note


def _is_plainly_words(text: pd.Series) -> bool:
    """Whether a sample is well filled, and no cell of it starts like a number or a date."""
    sample = text.iloc[:: 1 + len(text) // 2000].dropna()
    starts = sample.str.contains(r"^\PL*\pN|^\s*\pL{3,9}\.?[-/ ](?:\d\d?\D+\d\d|\d{4})")
    words = sample[~sample.str.strip().str.lower().isin(GAPS_AMONG_NUMBERS)]
    # One word alone, such as <LOD, may be all that a sample shows of a column of numbers.
    return words.nunique() > 1 and len(words) > min(len(text), 2000) / 10 and not starts.any()


def _prevails(mask: Array, counts: Array) -> bool:
    """Whether the marked texts are at least half of the cells, or of the distinct ones."""
    return bool(mask.mean() >= 0.5 or 2 * counts[mask].sum() >= counts.sum())


def _are_codes(text: pd.Series, is_number: Array, units: pd.Series) -> bool:
    """Whether words are the rule and no slip: ticket numbers, or "1 day" and "2 weeks"."""
    many_words = text[~is_number].str.match(r"\pL").sum() > max(20, len(text) / 10)
    few_counts = len(text) <= 10 and text.str.match(r"\d+ ?\pL").all() and units.nunique() > 1
    return bool(many_words or few_counts)


def _stray(values: pd.Series, position: int, expected: str, may_be_labels: bool) -> InputError:
    word = str(values.iloc[position])[:60]
    other = " If the column holds categories, name it in data.categorical." * may_be_labels
    return InputError(
        f"{cell(values, position)}, which is not a {expected} like the rest of the column. Correct "
        f"it or, if it marks a missing value, set data.missing={word!r}.{other}"
    )


def _only(found: set[str]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None
