"""Where the table is in a grid of cells: below any title, and above any totals or footnotes.

A grid holds text, with "" in an empty cell and NaN beyond the end of a short row. Every row that
holds something and is left out gets a note.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.header import Sample, is_comment, is_value, is_word
from evidence_fw.data.names import counted, fold, listing, tidy
from evidence_fw.data.table import Table, numbered_names
from evidence_fw.errors import InputError

_TOTAL = r"(grand |overall )?(totals?|sum|summe|gesamt|mean|average|avg|mittelwert)"
_SUBTOTAL = r"sub-?total.*|.+ total"
_STATISTIC = rf"{_TOTAL}|median|min(imum)?|max(imum)?|count|n|s[de]m?|st(d|\.? ?dev).*"


def find_table(grid: pd.DataFrame, header_row: int | None, wanted: Sequence[str]) -> Table:
    """The table in a grid. `wanted` names, such as the target's, help to find the header."""
    grid = _without(grid, _rows_where(grid, lambda cells, _: _is_blank(cells)))
    if grid.empty:
        raise InputError("The file is empty.")
    if header_row and header_row not in grid.index:
        raise InputError(f"data.header_row is {header_row}, but that row is empty.")
    sample = Sample.of(grid[grid.index >= header_row] if header_row else grid)
    header = sample.header_row(wanted) if header_row is None else header_row
    start = header or (grid.index[0] if header_row == 0 else sample.first_full_row())
    body = grid.loc[start + bool(header) :]

    left_out = {
        "above the table": grid.index[grid.index < start],
        "of units": body.index[: sample.count_unit_rows(header) if header else 0],
        "of comments": _comment_rows(body),
        "repeating the header": _repeats(body, grid.loc[header]) if header else body.index[:0],
        "of totals or footnotes": footer_rows(body, sample.value_columns),
    }
    notes = []
    for what, rows in left_out.items():
        if len(rows := rows.intersection(body.index) if what != "above the table" else rows):
            first = " ".join(grid.loc[rows[0]].dropna())
            notes.append(
                f"Left out {counted(len(rows), 'row')} {what}: {listing(rows)} "
                f"({tidy(first)[:40]!r})."
            )
            body = _without(body, rows)
    if body.empty:
        raise InputError(f"There are no rows of data below the header in row {header}.")

    if not header:
        width = int(body.iloc[:1000].notna().sum(axis=1).mode().iloc[0])
        body = _rectangular(body, width, sample.value_columns)
        body = body[[key for key, cells in body.items() if not _is_blank(cells).all()]]
        names = numbered_names("x", body.shape[1])
        notes.append(
            f"No row holds names, so the columns are x0 to {names[-1]} (see data.header_row)."
        )
        return Table(body.set_axis(names, axis=1), notes, has_header=False)

    names = _names(grid, header)
    if _has_row_names(body, len(names)):
        names.insert(0, "")
        notes.append("The header is one name short, so the first column is taken for row names.")
    body = _rectangular(body, len(names), sample.value_columns)
    used = [key for key, cells in body.items() if names[key] or not _is_blank(cells).all()]
    names, renamed = unique_names([names[key] or f"Unnamed: {key}" for key in used])
    return Table(body[used].set_axis(names, axis=1), notes + renamed)


def unique_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Number repeated names, all of them, so that asking for the bare name picks none by chance."""
    counts, seen = Counter(names), Counter[str]()
    unique = []
    for name in names:
        seen[name] += 1
        while counts[name] > 1 and f"{name} ({seen[name]})" in counts:
            seen[name] += 1
        unique.append(f"{name} ({seen[name]})" if counts[name] > 1 else name)
    renamed = [new for new, old in zip(unique, names, strict=True) if new != old]
    return unique, [f"Columns that share a name are numbered: {listing(renamed)}."] * bool(renamed)


def _names(grid: pd.DataFrame, header: int) -> list[str]:
    names = [tidy(name) for name in grid.loc[header].dropna()]
    names[0] = re.sub(r"^# ?(?!of )(?=\w)", "", names[0])  # as numpy.savetxt writes a header
    # In a header of two rows, a name that belongs to no group may stand in the upper one.
    if header - 1 in grid.index and (~_is_blank(upper := grid.loc[header - 1])).sum() > 1:
        return [name or tidy(above) for name, above in zip(names, upper.fillna(""), strict=False)]
    return names


def _is_blank(cells: pd.Series) -> Array:
    return (cells.isna() | (cells == "") | cells.str.isspace()).to_numpy()


def _rows_where(grid: pd.DataFrame, test: Callable[[pd.Series, int], Array]) -> pd.Index:
    """The rows whose cells all pass. Each column sees only the rows that passed so far."""
    rows = np.arange(len(grid))
    for key in grid:
        rows = rows[test(grid[key].iloc[rows] if len(rows) < len(grid) else grid[key], key)]
        if not len(rows):
            break
    return grid.index[rows]


def _without(grid: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    return grid[~grid.index.isin(rows)] if len(rows) else grid


def _comment_rows(body: pd.DataFrame) -> pd.Index:
    def test(cells: pd.Series, key: int) -> Array:
        return cells.isna().to_numpy() if key else cells.str.startswith(("#", "```")).to_numpy()

    return _rows_where(body, test) if body.shape[1] > 1 else body.index[:0]


def _repeats(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    """Files joined end to end repeat their header."""
    names = header.dropna()
    return _rows_where(body[names.index], lambda cells, key: (cells == names[key]).to_numpy())


def footer_rows(body: pd.DataFrame, value_columns: set[int]) -> pd.Index:
    """The last rows, as far up as they are summaries or lone remarks, and a total's subtotals."""
    subtotals = body.index[:0]
    start, tail = len(body), body.iloc[1:].iloc[-12:].fillna("")
    rows = list(enumerate(tail.to_numpy().tolist(), len(body) - len(tail)))
    for position, row in reversed(rows if body.shape[1] > 1 else []):
        (key, first), *rest = ((key, cell) for key, cell in enumerate(row) if cell.strip())
        label = fold(first).rstrip(": ")
        set_apart = body.index[position] > body.index[position - 1] + 1
        if not rest and is_word(first):
            if key in value_columns or set_apart or len(label.split()) > 2 or is_comment(first):
                start = position
        elif re.fullmatch(_SUBTOTAL, label) and (len(subtotals) or label.startswith("sub")):
            return subtotals.union(_subtotals(body[key])).union(body.index[position:])
        elif not re.fullmatch(_STATISTIC, label) or (body[key] == first).sum() > 1:
            break
        elif any(is_word(cell) for other, cell in rest if other not in value_columns):
            break  # an observation, with labels of its own
        elif re.fullmatch(_TOTAL, label):  # Max or SD alone may well be a name or a state
            start, subtotals = position, _subtotals(body[key])
    return subtotals.union(body.index[start:])


def _subtotals(labels: pd.Series) -> pd.Index:
    return labels.index[labels.str.strip().str.fullmatch(_SUBTOTAL, case=False)]


def _has_row_names(body: pd.DataFrame, n_names: int) -> bool:
    """R writes no name above its row names."""
    filled = [key for key in body.columns[n_names:] if not _is_blank(body[key]).all()]
    if n_names < 2 or filled != [n_names]:
        return False
    counts = body[0].iloc[:100].tolist() == [str(row + 1) for row in range(len(body))[:100]]
    named = counts or not any(map(is_value, body[0].iloc[:100]))
    return bool(named and len(body) > 1 and body[0].is_unique and body[n_names].notna().all())


def _rectangular(body: pd.DataFrame, width: int, value_columns: set[int]) -> pd.DataFrame:
    """The first `width` columns. A row of another length may have its cells under wrong names."""
    for key, cells in body.items():
        wrong = ~_is_blank(cells) if key >= width else cells.isna().to_numpy()
        # Some programs drop the empty cells at the end of a row, which is harmless for remarks.
        if wrong.all() or (wrong.any() and (key >= width or key in value_columns)):
            row = body.index[wrong.argmax()]
            raise InputError(
                f"Row {row} has {counted(body.loc[row].count(), 'cell')}, but the table has "
                f"{counted(width, 'column')}. Correct the row, and quote any text that holds the "
                "delimiter. If the file was split wrongly, set data.delimiter or data.header_row."
            )
    return body.iloc[:, :width]
