"""Which columns are no inputs: constants, identifiers, row numbers and free text."""

import re

import numpy as np
import pandas as pd

from evidence_fw.data.features import as_numbers
from evidence_fw.data.labels import varied_sample

MAX_CATEGORIES = 1000

_UNNAMED = r"unnamed \d+|"
_THING = "sample|specimen|subject|patient|participant|record|row|case|serial|obs|observation|entry"
_IDENTIFIER = re.compile(rf"(.* )?(id|uuid|identifier)|id .*|({_THING}) ?(number|num|no|nr|#|id)")
# These also name real inputs (NO is a gas), so the values must count the rows as well.
_COUNTER = re.compile(rf"{_THING}|run|index|idx|no|nr|number|#|{_UNNAMED}")
_REMARK = re.compile(r"(.* )?(comment|note|remark|description)s?")


def is_named_as_no_input(name: str) -> bool:
    """Whether the name alone marks an identifier or a remark, which may mix words and numbers."""
    return bool(_IDENTIFIER.fullmatch(_words(name)) or _REMARK.fullmatch(_words(name)))


def reason_to_leave_out(name: str, values: pd.Series, *, wanted: bool) -> str | None:
    """Why a typed training column is no input. A `wanted` one goes only if it cannot be used."""
    if values.isna().all():
        return "empty"
    if not wanted and re.fullmatch(_UNNAMED, _words(name)) and values.isna().mean() > 0.5:
        return "no name and mostly empty"
    if values.dtype.kind in "fM":
        return _screen_numbers(_words(name), values, wanted)
    return _screen_labels(_words(name), values, wanted or values.dtype == "category")


def _screen_numbers(words: str, values: pd.Series, wanted: bool) -> str | None:
    numbers = as_numbers(values)
    if numbers.min() == numbers.max():  # never with gaps: a tick or a blank tells rows apart
        return "constant"
    # Values alone prove nothing: 1, 2, 3... is also a dose or a day.
    if wanted or not (_IDENTIFIER.fullmatch(words) or _COUNTER.fullmatch(words)):
        return None
    known = numbers[~np.isnan(numbers)]
    if np.any(known % 1):
        return None
    if _IDENTIFIER.fullmatch(words):
        return "identifier"
    counts_rows = np.ptp(known) < 3 * len(known) and len(np.unique(known)) == len(known)
    return "row number" if counts_rows else None


def _screen_labels(words: str, values: pd.Series, wanted: bool) -> str | None:
    if (sample := varied_sample(values)) is not None:
        values = sample
    counts = values.value_counts()
    counts = counts[counts > 0]
    if counts.iloc[0] == len(values):
        return "constant"
    if not wanted:
        mostly_distinct = len(counts) > max(counts.sum() / 2, 10) or len(counts) == len(values)
        wordy = np.mean([len(str(label).split()) for label in counts.index[:1000]]) >= 4
        if _REMARK.fullmatch(words) or (wordy and (counts == 1).mean() >= 0.25):
            return "free text"
        if mostly_distinct or (_IDENTIFIER.fullmatch(words) and len(counts) > 20):
            return "identifier"
    return f"more than {MAX_CATEGORIES:,} categories" if len(counts) > MAX_CATEGORIES else None


def _words(name: str) -> str:
    """`SampleID`, `sample_id` and `Sample Id.` all give `sample id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))
