"""What every reader returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from evidence_fw.arrays import Array


@dataclass(frozen=True)
class Table:
    """A file's columns under unique names, not yet typed.

    The frame's index numbers the rows as a spreadsheet would show the file, from 1.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    targets: tuple[str, ...] = ()  # where the format itself says which columns they are
    delimiter: str = ""
    decimal: str | None = None  # the mark of any numbers that are parsed already
    has_header: bool = True


def text_buffers(values: pd.Series) -> Iterator[tuple[Array, Array]]:
    """A column as text, piece by piece: its UTF-8 bytes, and the length of each cell.

    Scanning Arrow's buffers in place is many times quicker than visiting each cell.
    """
    for chunk in pa.table({"text": values.astype("str").fillna("")})["text"].chunks:
        _, offsets, characters = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        yield np.frombuffer(characters, np.uint8)[ends[0] : ends[-1]], np.diff(ends)


def numbered_names(stem: str, count: int) -> list[str]:
    return [f"{stem}{index}" for index in range(count)]
