"""Predictions for the rows of a new file, from a result file alone."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.names import counted, listing
from evidence_fw.data.readers import about_file, read_table
from evidence_fw.data.selection import Rows
from evidence_fw.data.settings import LAYOUT_KEYS, DataSettings
from evidence_fw.data.table import Table, numbered_names
from evidence_fw.data.writing import write_csv
from evidence_fw.errors import InputError
from evidence_fw.estimators import load
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.results.storage import atomic_path

QUANTILES = (0.05, 0.5, 0.95)
FLAGS = "prediction_flags"
_ROWS_AT_ONCE = 20_000


def predict_file(
    run: Path,
    source: Path,
    output: Path,
    settings: DataSettings,
    quantiles: Sequence[float] = QUANTILES,
    overwrite: bool = False,
) -> list[str]:
    """Write the source's columns and their predictions to `output`, and say what was done."""
    _check_output(output, source, overwrite)
    model = load(run)
    table, inputs, notes = _read_like_training(model, source, settings)
    predictions = prediction_columns(model, inputs, quantiles)

    carried = table.frame
    if clashes := [name for name in carried if name in predictions]:
        carried = carried.rename(columns={name: _free_name(name, carried) for name in clashes})
        notes.append(f"The file's own {listing(clashes)} got the ending _input.")
    verb = "Replaced" if output.exists() else "Wrote"
    with atomic_path(output) as temporary:
        write_csv(pd.concat([carried, predictions], axis=1), temporary)

    flagged = predictions[FLAGS].str.split("; ").explode().value_counts().drop("", errors="ignore")
    notes += [f"{counted(n, 'row')} flagged: {flag}." for flag, n in flagged.iloc[:10].items()]
    return [*notes, f"{verb} {output}: {counted(len(predictions), 'row')}."]


def prediction_columns(
    model: EvidenceEstimator, inputs: pd.DataFrame, quantiles: Sequence[float] = QUANTILES
) -> pd.DataFrame:
    """One row of predictions for each row of inputs, under the same index."""
    starts = range(0, len(inputs) or 1, _ROWS_AT_ONCE)
    parts = (inputs.iloc[start : start + _ROWS_AT_ONCE] for start in starts)
    return pd.concat(pd.DataFrame(dict(_columns(model, p, quantiles)), p.index) for p in parts)


def _columns(
    model: EvidenceEstimator, inputs: pd.DataFrame, quantiles: Sequence[float]
) -> Iterator[tuple[str, Array]]:
    distribution = model.predictor_.distribution(inputs)
    yield from distribution.columns(model.target_names_, quantiles).items()
    yield FLAGS, model.flags(inputs)


def _read_like_training(
    model: EvidenceEstimator, source: Path, settings: DataSettings
) -> tuple[Table, pd.DataFrame, list[str]]:
    """The file's table, its typed inputs, and notes on how it was read."""
    encoder = model.encoder_
    training = json.loads(model.result_.attrs.get("config", "{}")).get("data", {})

    def read(settings: DataSettings) -> tuple[Table, pd.DataFrame, list[str]]:
        table = read_table(source, settings, list(encoder.inputs))
        with about_file(source):
            named = table if table.has_header else _named_by_position(table, model, training)
            roles = defaultdict(list, inputs=list(encoder.inputs))
            rows = Rows.of(named, roles, encoder.kinds, encoder.notation, settings)
        return table, rows.frame, rows.notes

    # The layout that the training file needed may be this file's too, but need not be.
    layout = {key: training.get(key) for key in LAYOUT_KEYS if getattr(settings, key) is None}
    if any(value is not None for value in layout.values()):
        with suppress(InputError):
            return read(replace(settings, **layout))
    return read(settings)


def _named_by_position(
    table: Table, model: EvidenceEstimator, training: Mapping[str, Any]
) -> Table:
    """A file without a header holds either the inputs alone or all the training file's columns."""
    columns, width = model.encoder_.columns, table.frame.shape[1]
    if not set(columns) <= set(numbered_names("x", 2 * width + len(columns))):
        return table  # the model's inputs have names, which the file must give
    if width == len(columns) and not training.get("inputs"):
        return replace(table, frame=table.frame.set_axis(columns, axis=1))
    known = [*columns, *model.target_names_]
    if width == len(known) + len(DataSettings(exclude=training.get("exclude")).names("exclude")):
        return table
    raise InputError(
        f"The file has {counted(width, 'column')} and no header, so it is unclear which are the "
        f"inputs. Add a header that names {listing(model.encoder_.inputs)}."
    )


def _check_output(output: Path, source: Path, overwrite: bool) -> None:
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise InputError(
            f"Predictions are written as CSV, so -o must name a .csv file, not {output}."
        )
    if not output.exists():
        return
    if source.exists() and output.samefile(source):
        raise InputError(f"{output} is the file to predict. Choose another name with -o.")
    with output.open("rb") as file:
        header = file.readline(2**24)
    if header and not header.rstrip().endswith(FLAGS.encode()) and not overwrite:
        raise InputError(
            f"{output} exists and is not a file of predictions. "
            "Choose another name with -o, or add --overwrite."
        )


def _free_name(name: str, frame: pd.DataFrame) -> str:
    while name in frame:
        name += "_input"
    return name
