"""Text files as grids of cells: CSV, TSV, whitespace tables, and Netlab's data format."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from evidence_fw.data.bulk import read_rest
from evidence_fw.data.layout import find_table
from evidence_fw.data.limits import check_memory, check_shape
from evidence_fw.data.names import fold
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table, numbered_names
from evidence_fw.errors import InputError

# Among all encodings, one µ in a table of digits passes for Chinese or Thai.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_NETLAB = re.compile(rb"\s*nin\s+(\d+)\s+nout\s+(\d+)\s+ndata\s+(\d+)\s")
_HEAD_BYTES, _START_LINES = 2**20, 200
LARGE_BYTES = 2**23


def read_delimited(
    path: Path, settings: DataSettings, wanted: Sequence[str], as_text: Sequence[str] | None
) -> Table:
    size = path.stat().st_size
    check_memory(4 * size)
    if size > LARGE_BYTES and as_text is not None and settings.encoding is None:
        with path.open("rb") as file, suppress(InputError):
            start = b"".join(file.readline(_HEAD_BYTES) for _ in range(_START_LINES))
            table = _parse(start, settings, wanted)
            if not table.targets and (whole := read_rest(path, table, len(start), as_text)):
                return whole
    with pa.input_stream(path) as stream:
        return _parse(stream.read(), settings, wanted)


def _parse(data: bytes, settings: DataSettings, wanted: Sequence[str]) -> Table:
    data, notes = _as_utf8(data, settings.encoding)
    if sizes := _NETLAB.match(data):
        return _read_netlab(data[sizes.end() :], *map(int, sizes.groups()))
    n_lines = data.count(b"\n")
    check_shape(n_lines - 1, 0)
    delimiter = settings.delimiter_character or _sniff(data, wanted)
    if delimiter == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        data = re.sub(rb"(?m)^[#%] ", b"#", data)  # a comment's mark is no cell
    elif b'"' in data:  # a quote opens a cell even after a space
        data = re.sub(re.escape(delimiter).encode() + rb' +"(?!")', f'{delimiter}"'.encode(), data)
    grid = _split(data, delimiter)
    if len(grid) < n_lines:
        _refuse_open_quotes(grid, delimiter)
    table = find_table(grid, settings.header_row, wanted)
    return replace(table, notes=notes + table.notes, delimiter=delimiter)


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    found = encoding or chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
    ).get("encoding")
    try:
        text = data.decode(found or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"This is not text in the encoding {found or 'utf-8'} ({error}). If it is a table, "
            "name its encoding, as in data.encoding=shift_jis."
        ) from error
    guessed = not encoding and "1252" in str(found) and not text.isascii()
    notes = ["The text is read as Windows-1252; if names look wrong, set data.encoding."]
    return data if text.isascii() and len(text) == len(data) else text.encode(), notes * guessed


def _head(data: bytes, n_lines: int) -> list[str]:
    return [line.decode(errors="ignore") for line in data[:_HEAD_BYTES].splitlines()[:n_lines]]


def _sniff(data: bytes, wanted: Sequence[str]) -> str:
    """The delimiter. For a single column it is one that text does not hold."""
    lines = _head(data, 100)
    one_column = "\x1f"
    if len(wanted) == 1 and lines and fold(lines[0]) == fold(wanted[0]) and _is_lone(lines):
        return one_column
    sample = "\n".join(line[:2000] for line in lines if not line.startswith(("#", "% ")))
    dialect = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=list(",;\t| "))
    if dialect is None:
        raise InputError("The delimiter is unclear. Name it, as in data.delimiter=semicolon.")
    return dialect.delimiter or one_column


def _is_lone(lines: list[str]) -> bool:
    """Whether the first line is the header of one column, and no title above a wider one."""
    return not any(fold(lines[0]) in fold(line) for line in lines[1:])


def _split(data: bytes, delimiter: str) -> pd.DataFrame:
    """Every row of the file as text. Cells beyond the end of a short row are NaN."""
    lengths = Counter(map(len, csv.reader(_head(data, 1000), delimiter=delimiter)))
    width = max(lengths, key=lambda length: length * lengths[length], default=1) or 1
    check_shape(0, width)
    names = list(map(str, range(width)))
    # Arrow takes the rows of the usual width, and hands back titles and other odd rows.
    odd: dict[int, list[str]] = {}

    def keep_odd(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = next(csv.reader([row.text], delimiter=delimiter))
        return "skip"

    grid = pyarrow.csv.read_csv(
        pa.BufferReader(data or b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep_odd,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
        ),
    ).to_pandas()
    grid.columns = range(width)
    grid.index = np.delete(np.arange(1, len(grid) + len(odd) + 1), [number - 1 for number in odd])
    if odd:
        check_shape(0, longest := max(map(len, odd.values())))
        padded = [[*row, *[None] * (longest - len(row))] for row in odd.values()]
        grid = pd.concat([pd.DataFrame(padded, list(odd), dtype="str"), grid]).sort_index()
    return grid


def _refuse_open_quotes(grid: pd.DataFrame, delimiter: str) -> None:
    """A quote that is never closed swallows the rows after it into one cell."""
    n_cells = min(max(grid.shape[1] - 1, 3), 50)
    whole_rows = rf"(?s)\n(?:.*{re.escape(delimiter)}){{{n_cells}}}"
    for _, cells in grid.items():
        if delimiter != " " and (swallowed := cells.str.contains(whole_rows)).any():
            raise InputError(
                f'Row {swallowed.idxmax()} opens a quote (") that runs over the rows after it. '
                "Close or remove the quote."
            )


def _read_netlab(data: bytes, n_inputs: int, n_targets: int, n_rows: int) -> Table:
    check_shape(n_rows, n_inputs + n_targets)
    cells = data.decode().split()
    if len(cells) != n_rows * (n_inputs + n_targets):
        raise InputError(
            f"The header promises {n_rows} rows (ndata) of {n_inputs + n_targets} numbers "
            f"(nin and nout), but the file holds {len(cells)} numbers."
        )
    targets = ["t"] if n_targets == 1 else numbered_names("t", n_targets)
    names = numbered_names("x", n_inputs) + targets
    rows = np.array(cells, dtype=object).reshape(n_rows, len(names))
    frame = pd.DataFrame(rows, range(4, n_rows + 4), names, dtype="str")
    return Table(frame, targets=tuple(targets), delimiter=" ")
