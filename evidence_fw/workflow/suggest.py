"""The next experiments from a result file alone, as lines for the terminal."""

from pathlib import Path
from typing import Any

import pandas as pd

from evidence_fw.data.names import counted, tidy
from evidence_fw.data.readers import read_table
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.writing import write_csv
from evidence_fw.errors import InputError
from evidence_fw.estimators import load
from evidence_fw.results.storage import atomic_path
from evidence_fw.studies.suggest import suggest
from evidence_fw.studies.suggest.api import CHANCE, FLAGS
from evidence_fw.tables import Table, rounded

MOST_COLUMNS = 40  # of the user's that the terminal shows
WIDTH = 100


def suggest_file(
    run: Path,
    source: Path | None,
    settings: DataSettings,
    output: Path | None,
    overwrite: bool,
    wishes: dict[str, Any],
) -> list[str]:
    """`wishes` holds the keywords of `suggest`."""
    if output:
        _check_output(output, source, overwrite)
    model = load(run)
    if source:
        candidates = read_table(source, settings, list(model.encoder_.inputs)).frame
        origin = f"of the {counted(len(candidates), 'row')} of {source.name}"
    else:
        candidates, origin = None, "made up within each input's training range"
    batch = suggest(model, candidates, **wishes)
    lines = [f"{counted(len(batch), 'experiment')} {origin}, the first choice first."]
    lines += [batch.attrs["goal"], "", *_tables(batch, "row" if source else "")]
    if FLAGS in batch:
        flagged = enumerate(batch[FLAGS], 1)
        lines += [f"Choice {number}: {flags}." for number, flags in flagged if flags]
    if not source:
        lines.append(
            "Each input was varied freely. To keep constraints, give a table of candidates."
        )
    if output:
        with atomic_path(output) as temporary:
            write_csv(batch, temporary)
        lines.append(f"Wrote {output}: {counted(len(batch), 'row')}.")
    return lines


def _tables(batch: pd.DataFrame, index: str) -> list[str]:
    """The columns, in as many tables as the terminal's width needs."""
    n_own = batch.attrs["own_columns"]
    shown = [*batch.columns[:n_own][:MOST_COLUMNS], *batch.columns[n_own:]]
    columns = [(index, list(map(str, batch.index)))] if index else []
    for name in (name for name in shown if name != FLAGS):
        is_own = name in batch.columns[:n_own]
        columns.append((tidy(name), [_cell(name, value, is_own) for value in batch[name]]))
    first = "choice", [str(number + 1) for number in range(len(batch))]
    groups, used = [[first]], len(first[0])
    for column in columns:
        width = 2 + max(map(len, [column[0], *column[1]]))
        if used + width > WIDTH and len(groups[-1]) > 1:
            groups, used = [*groups, [first]], len(first[0])
        groups[-1].append(column)
        used += width
    lines = []
    for group in groups:
        headings, cells = zip(*group, strict=True)
        lines += [str(Table([*headings], [True] * len(group), [*zip(*cells, strict=True)], 0)), ""]
    if n_own > MOST_COLUMNS:
        lines.append(f"{counted(n_own - MOST_COLUMNS, 'column')} not shown; -o writes them all.")
    return lines


def _cell(name: str, value: Any, is_own: bool) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        if name == CHANCE:
            return f"{value:.0%}" if 0.01 <= value <= 0.99 else "<1%" if value < 0.5 else ">99%"
        return f"{value:.12g}" if is_own else rounded(value, 4)
    text = tidy(value).removesuffix(" 00:00:00")
    return "".join(filter(str.isprintable, text))


def _check_output(output: Path, source: Path | None, overwrite: bool) -> None:
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise InputError(f"-o must name a .csv file, not {output}.")
    if output.exists() and source and source.exists() and output.samefile(source):
        raise InputError(f"{output} holds the candidates. Choose another name with -o.")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name with -o, or add --overwrite.")
