"""What every reader returns."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Table:
    """A file's columns under unique names, not yet typed.

    The frame's index numbers the rows as a spreadsheet would show the file, from 1.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    targets: tuple[str, ...] = ()  # where the format itself says which columns they are
    delimiter: str = ""
    has_header: bool = True


def numbered_names(stem: str, count: int) -> list[str]:
    return [f"{stem}{index}" for index in range(count)]
