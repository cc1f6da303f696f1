"""Which row of a grid holds the names: the one with words where the rows below have numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from evidence_fw.data.names import fold
from evidence_fw.data.notation import GAPS_AMONG_NUMBERS
from evidence_fw.errors import InputError

_ROWS, _COLUMNS_AT_EACH_END = 400, 50


def is_value(cell: str) -> bool:
    """Whether a cell starts like a number or a date. A unit such as 1/s does not."""
    return bool(re.match(r"[^\w#\[]{0,3}\d(?!/[^\d])", cell))


def is_word(cell: str) -> bool:
    return not is_value(cell) and cell.strip().lower() not in GAPS_AMONG_NUMBERS


def is_comment(cell: str) -> bool:
    return cell.startswith(("#", "```"))


@dataclass(frozen=True)
class Sample:
    """The top of a grid, and what its lower half says about the data."""

    rows: dict[int, dict[int, str]]  # the filled cells, by row number and column
    lengths: dict[int, int]  # each row's number of cells, empty ones too
    width: int  # the most cells that a row of data fills
    value_columns: set[int]

    @classmethod
    def of(cls, grid: pd.DataFrame) -> Self:
        ends = _COLUMNS_AT_EACH_END
        keys = sorted({*grid.columns[:ends], *grid.columns[-ends:]})
        top = grid.iloc[:_ROWS][keys]
        rows = {
            number: {k: cell for k, cell in zip(keys, row, strict=True) if cell.strip()}
            for number, row in zip(top.index, top.fillna("").to_numpy().tolist(), strict=True)
        }
        lower = list(rows.values())[len(rows) // 2 :]
        columns = {key: [row[key] for row in lower if key in row] for key in keys}
        value_columns = {
            key
            for key, cells in columns.items()
            if sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))
        }
        width = sorted(map(len, lower))[len(lower) // 2]
        return cls(rows, top.count(axis=1).to_dict(), width, value_columns)

    def header_row(self, wanted: Sequence[str]) -> int:
        """The header's row number, or 0 if there is none."""
        names = {fold(name) for name in wanted if is_word(name)}
        best, best_score = 0, (0, 0, 0, False)
        data_rows: list[int] = []
        for number, row in self.rows.items():
            if not self._is_full(number):
                continue
            values, words = self._count(row)
            # Below a row of data, a word among numbers is a slip and no header.
            if not data_rows or (words and not values):
                named = len(names & {fold(cell.lstrip("#")) for cell in row.values()})
                score = (named, len(set(words)), len(row), not is_comment(row.get(0, "")))
                enough = len(words) > 1 if data_rows else words or not self.value_columns
                if (named or enough) and score > best_score:
                    best, best_score = number, score
            if values > len(words) or not self.value_columns:
                data_rows.append(number)
        above = [number for number in data_rows if number < best]
        if len(above) > 2:
            raise InputError(
                f"Row {best} looks like the header, but rows {above[0]} to {above[-1]} above it "
                "look like data. Keep one table in the file, or set data.header_row."
            )
        return best

    def first_full_row(self) -> int:
        """Where the data starts in a grid without a header."""
        with_values = (number for number, row in self.rows.items() if self._count(row)[0])
        numbers = (n for n in with_values if not is_comment(self.rows[n].get(0, "")))
        return next(numbers, next(iter(self.rows)))

    def count_unit_rows(self, header: int) -> int:
        """How many rows right below the header have words above numbers, and nothing else."""
        below = [row for number, row in self.rows.items() if number > header][:3]
        for count, row in enumerate(below):
            values, words = self._count(row)
            labels = (cell for key, cell in row.items() if key not in self.value_columns)
            if values or not words or any(is_word(c) and c.strip()[0] not in "([" for c in labels):
                return count
        return 0

    def _count(self, row: dict[int, str]) -> tuple[int, list[str]]:
        """How many values a row has in the columns of numbers, and which words."""
        cells = [cell for key, cell in row.items() if key in self.value_columns]
        return sum(map(is_value, cells)), list(filter(is_word, cells))

    def _is_full(self, number: int) -> bool:
        """Whether a row is wide enough for a header. One after a # must be just as wide."""
        row, usual = self.rows[number], sorted(self.lengths.values())[len(self.lengths) // 2]
        if is_comment(row.get(0, "")) and self.lengths[number] not in (usual, usual - 1):
            return False
        return 2 * len(row) >= self.width
