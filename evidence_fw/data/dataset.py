"""From the `data.*` settings to training and held-out rows."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data import splits
from evidence_fw.data.cells import type_columns
from evidence_fw.data.examples import example_table
from evidence_fw.data.features import as_numbers, kind_of
from evidence_fw.data.names import counted, listing, positions
from evidence_fw.data.notation import Notation
from evidence_fw.data.readers import about_file, read_table
from evidence_fw.data.selection import Selection, stated_notation, typed_like
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table, text_buffers
from evidence_fw.errors import InputError

__all__ = ["DataSettings", "Dataset", "load_dataset"]


@dataclass(frozen=True)
class Dataset:
    """Typed inputs and targets. Several targets are a DataFrame, and class labels are text.

    Rows are numbered as a spreadsheet shows their file. `hash` covers the tables' cells and the
    choice of target, but not of inputs: evidences for one target can be compared across inputs.
    """

    name: str
    task: str
    X_train: pd.DataFrame
    y_train: pd.Series | pd.DataFrame
    X_test: pd.DataFrame | None
    y_test: pd.Series | pd.DataFrame | None
    train_rows: Array
    test_rows: Array
    notes: list[str]
    hash: str
    split_hash: str


def load_dataset(settings: DataSettings) -> Dataset:
    source = str(settings.path or settings.example)
    if settings.path:
        wanted = settings.names("target") + settings.names("inputs")
        table = read_table(source, settings, wanted, as_text=_codes(settings))
    else:
        example = example_table(source)
        table = Table(example.set_axis(example.index + 1), targets=(example.columns[-1],))
    with about_file(source):
        chosen = Selection.of(table, settings)
        frame, notation, typing_notes = type_columns(
            table.frame[chosen.columns],
            chosen.kinds,
            Notation(decimal=table.decimal),
            stated_notation(settings),
            table.delimiter,
        )
        frame, row_notes = chosen.rows_to_use(frame)
        task = chosen.task(frame, settings.task)
    notes, tables = table.notes + typing_notes + row_notes, [table]
    classes = frame[chosen.targets[0]] if task == "classification" else None

    if settings.test_path:
        tables.append(read_table(settings.test_path, settings, chosen.columns))
        with about_file(settings.test_path):
            kinds = {name: kind_of(values) for name, values in frame.items()}
            test, typing_notes = typed_like(tables[1], kinds, notation, settings, "data.test_path")
            test, row_notes = chosen.rows_to_use(test)
        notes += [f"{Path(settings.test_path).name}: {note}" for note in typing_notes + row_notes]
        train = frame
    else:
        held_out = _held_out(frame, chosen, classes, settings)
        train, test = (frame[~held_out] if held_out.any() else frame), frame[held_out]
    if len(train) < 2:
        raise InputError(
            f"A fit needs at least 2 rows, and {Path(source).name} leaves {len(train)} to train on "
            "(see data.test_fraction)."
        )

    y_train, y_test = (part[chosen.targets].squeeze(axis=1) for part in (train, test))
    if classes is not None:
        y_train = y_train.astype("str")
        y_test, class_notes = _in_training_spelling(y_test.astype("str"), y_train)
        notes += class_notes
    X_train = train[chosen.inputs]
    X_train.attrs = {"notation": asdict(notation), "keep": chosen.inputs * bool(settings.inputs)}
    rows = [part.index.to_numpy(dtype=np.int64) for part in (train, test)]
    return Dataset(
        name=Path(source).stem,
        task=task,
        X_train=X_train,
        y_train=y_train,
        X_test=test[chosen.inputs] if len(test) else None,
        y_test=y_test if len(test) else None,
        train_rows=rows[0],
        test_rows=rows[1],
        notes=notes,
        hash=_content_hash(tables, [task, *chosen.targets]),
        split_hash=_split_hash(tables, train.index, test.index),
    )


def _codes(settings: DataSettings) -> tuple[str, ...]:
    """The columns whose digits are labels, so that 01 must not become 1."""
    classes = settings.names("target") * (settings.task == "classification")
    return settings.names("categorical") + settings.names("group") + classes


def _held_out(
    frame: pd.DataFrame, chosen: Selection, classes: pd.Series | None, settings: DataSettings
) -> Array:
    fraction, seed = settings.test_fraction, settings.split_seed
    if not fraction or not chosen.splitters:
        return splits.random_rows(len(frame), fraction, seed, classes)
    if settings.group is None:
        return splits.latest_rows(frame[chosen.splitters[0]], fraction)
    return splits.whole_groups(frame[chosen.splitters[0]], fraction, seed)


def _in_training_spelling(labels: pd.Series, training: pd.Series) -> tuple[pd.Series, list[str]]:
    known, found = list(training.unique()), list(labels.unique())
    indices = dict(zip(found, positions(found, known), strict=True))
    labels = labels.replace({label: known[i] for label, i in indices.items() if i >= 0})
    unseen = [label for label, index in indices.items() if index < 0]
    note = (
        f"No training row has the class {listing(unseen)}, so the model must be wrong on "
        f"{counted(int(labels.isin(unseen).sum()), 'held-out row')}."
    )
    return labels, [note] * bool(unseen)


def _content_hash(tables: list[Table], choices: list[str]) -> str:
    """Independent of line ends, encoding, delimiter and titles, which are gone by now."""
    digest = hashlib.sha256(repr(choices).encode())
    for name, values in (column for table in tables for column in table.frame.items()):
        digest.update(repr(name).encode())
        if values.dtype.kind in "iuf":
            digest.update(as_numbers(values).data)
            continue
        lengths = hashlib.sha256()
        for characters, cell_lengths in text_buffers(values):
            digest.update(characters.data)
            lengths.update(cell_lengths.astype(np.uint16).data)
        digest.update(lengths.digest())
    return digest.hexdigest()


def _split_hash(tables: list[Table], train: pd.Index, test: pd.Index) -> str:
    """Of the rows' places in their tables, which a title above them does not move."""
    digest = hashlib.sha256()
    for table, rows in (tables[0], train), (tables[-1], test):
        used = np.zeros(table.frame.index[-1] + 1, dtype=bool)
        used[rows] = True
        digest.update(used[table.frame.index].data)
    return digest.hexdigest()
