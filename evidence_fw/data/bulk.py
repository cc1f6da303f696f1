"""A quick way through a large text file that goes on as regularly as it starts.

The start is read with every check, and shows which columns are plain numbers. pandas then parses
those straight into floats. At any sign of irregularity the answer is None, and the caller reads the
whole file as text, so that this module decides nothing about what a file means.
"""

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from evidence_fw.data.layout import footer_rows
from evidence_fw.data.limits import MAX_ROWS
from evidence_fw.data.names import fold
from evidence_fw.data.notation import GAPS_AMONG_LABELS
from evidence_fw.data.numbers import Marks, decimal_marks, plain_numbers
from evidence_fw.data.table import Table, text_buffers


def read_rest(path: Path, start: Table, start_bytes: int, as_text: Collection[str]) -> Table | None:
    """The whole table, given that of the file's first `start_bytes`. `as_text` names stay text."""
    head, delimiter = start.frame, start.delimiter
    shown = decimal_marks(pd.concat(cells for _, cells in head.items()))
    if len(shown) > 1 or (not shown and delimiter != ","):
        return None
    decimal = next(iter(shown), None)
    marks, texts = Marks.proved_by({decimal or "point"}), set(map(fold, as_text))
    numbers = {
        key: values
        for key, (name, cells) in enumerate(head.items())
        if fold(name) not in texts
        and (values := plain_numbers(cells, marks)) is not None
        and not np.isnan(values).all()
    }
    # pandas is quicker to find that a column is text than to be told.
    unsure = [key for key, (_, c) in enumerate(head.items()) if not _is_wordy(c)]
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path,
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal="," if decimal == "comma" else ".",
                header=None,
                skiprows=int(head.index[0]) - 1,
                skip_blank_lines=False,
                dtype=dict.fromkeys(unsure, "str") | dict.fromkeys(numbers, float),
                keep_default_na=False,
                na_values=dict.fromkeys(numbers, GAPS_AMONG_LABELS),
            )
    except (ValueError, pd.errors.DtypeWarning):  # a stray word, a long row, another encoding
        return None
    frame.index += head.index[0]

    regular = (
        numbers
        and frame.shape[1] == head.shape[1]
        and all(frame[key].dtype == "str" for key in frame if key not in numbers)
        and len(frame) <= MAX_ROWS
        and frame.index[: len(head)].equals(head.index)
        and _starts_with(frame, numbers)
        and _has_plain_rows(frame, set(numbers))
        and _has_full_rows(frame.iloc[len(head) :], path, start_bytes, delimiter)
    )
    whole = frame.set_axis(head.columns, axis=1)
    return replace(start, frame=whole, decimal=decimal) if regular else None


def _is_wordy(cells: pd.Series) -> bool:
    """Whether pandas can take no cell for a number or a truth value."""
    words = cells.str.contains(r"(?i)^[a-z]|\d[-/:]\d")
    return bool((words & ~cells.str.fullmatch("(?i)true|false|inf|nan")).all())


def _starts_with(frame: pd.DataFrame, numbers: dict[int, np.ndarray]) -> bool:
    return all(
        np.allclose(frame[key].iloc[: len(values)], values, rtol=1e-12, atol=0, equal_nan=True)
        for key, values in numbers.items()
    )


def _has_plain_rows(frame: pd.DataFrame, numeric: set[int]) -> bool:
    """No row without numbers, no cell that runs over several lines, and no totals."""
    bare = frame[min(numeric)].isna()
    return not (
        frame.loc[bare, sorted(numeric)].isna().all(axis=1).any()
        or any(_holds(frame[key], "\n") for key in frame if key not in numeric)
        or len(footer_rows(frame.iloc[-20:].astype("str"), numeric))
    )


def _has_full_rows(rest: pd.DataFrame, path: Path, offset: int, delimiter: str) -> bool:
    """pandas pads a short row without a word, so where one may be, the delimiters are counted."""
    last = rest.iloc[:, -1]
    if not (last.isna() | (last == "")).any():
        return True
    data = np.memmap(path, mode="r", offset=offset)
    found = sum(np.count_nonzero(part == ord(delimiter)) for part in np.array_split(data, 1000))
    quoted = sum(_holds(cells, delimiter) for _, cells in rest.select_dtypes("str").items())
    return delimiter != " " and found - quoted == len(rest) * (rest.shape[1] - 1)


def _holds(cells: pd.Series, character: str) -> int:
    """How often an ASCII character occurs in a column of text."""
    return sum(int(np.count_nonzero(data == ord(character))) for data, _ in text_buffers(cells))
