"""Spreadsheet files: which sheet holds the table, and its cells as text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evidence_fw.data.layout import find_table
from evidence_fw.data.limits import check_memory
from evidence_fw.data.names import fold, listing, positions
from evidence_fw.data.numbers import EITHER_WAY
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table
from evidence_fw.errors import InputError


def read_workbook(path: Path, settings: DataSettings, wanted: Sequence[str]) -> Table:
    check_memory(25 * path.stat().st_size)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if settings.sheet is None:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            ]
        elif (index := positions([settings.sheet], book.sheet_names)[0]) >= 0:
            names = [book.sheet_names[index]]
        else:
            raise InputError(
                f"There is no sheet {settings.sheet!r}. "
                f"Set data.sheet to one of {listing(book.sheet_names, 20)}."
            )
        merges = path.suffix.lower() != ".ods"  # calamine reads none from that format
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            raise InputError(
                "The workbook is empty." if settings.sheet is None else "The sheet is empty."
            )
        sheet = _choose(sheets, wanted)
        table = find_table(_grid(sheet, merges), settings.header_row, wanted)
    notes = [f"Read the sheet {sheet.name!r} (see data.sheet)."] * (len(sheets) > 1)
    return replace(table, notes=notes + table.notes)


def _choose(sheets: list[CalamineSheet], wanted: Sequence[str]) -> CalamineSheet:
    """The only sheet that can be the table: it has the wanted names in a row, and numbers."""
    names = set(map(fold, wanted))

    def merit(sheet: CalamineSheet) -> tuple[int, bool]:
        rows = sheet.to_python(nrows=100)
        named = max(len(names & set(map(fold, row))) for row in rows)
        return named, sum(any(isinstance(cell, float) for cell in row) for row in rows) > 1

    merits = list(map(merit, sheets))
    best = [sheet for sheet, own in zip(sheets, merits, strict=True) if own == max(merits)]
    if len(best) > 1:
        raise InputError(
            f"Several sheets could hold the table: {listing((s.name for s in best), 20)}. "
            "Choose one with data.sheet."
        )
    return best[0]


def _grid(sheet: CalamineSheet, merges: bool) -> pd.DataFrame:
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down several rows belongs to each of them.
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    grid = pd.DataFrame(rows, range(1, len(rows) + 1), dtype="str")
    grid = grid.iloc[:, int((grid != "").any().argmax()) :]
    return grid.set_axis(range(grid.shape[1]), axis=1)


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # The cell is a true number, so its point must never pass for a thousands mark.
    return text + "0" if re.fullmatch(EITHER_WAY, text) else text
