"""From the `data.*` settings to training and held-out rows."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.copies import copies, has_equal_rows
from evidence_fw.data import splits
from evidence_fw.data.binary import table_from_code
from evidence_fw.data.examples import example_table
from evidence_fw.data.features import as_numbers, kind_of
from evidence_fw.data.names import counted, listing, positions
from evidence_fw.data.notation import Notation
from evidence_fw.data.readers import about_file, read_table
from evidence_fw.data.screening import reason_to_leave_out
from evidence_fw.data.selection import Roles, Rows, choose_columns, task_of
from evidence_fw.data.settings import DataSettings
from evidence_fw.data.table import Table, text_buffers
from evidence_fw.errors import InputError

__all__ = ["DataSettings", "Dataset", "load_dataset"]


@dataclass(frozen=True)
class Dataset:
    """Typed inputs and targets. Several targets are a DataFrame, and class labels are text.

    Rows are numbered as a spreadsheet shows their file. `hash` covers the tables' cells and the
    choice of target, but not of inputs: evidences for one target can be compared across inputs.
    The extras are `fit`'s `sample_weight`, `y_std`, `groups` and `censored`, where they are given.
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
    train_extras: dict[str, Array] = field(default_factory=dict)
    test_extras: dict[str, Array] = field(default_factory=dict)


def load_dataset(
    settings: DataSettings, fold: int | None = None, *, table: Any = None, can_classify: bool = True
) -> Dataset:
    """The rows of one `fold` (from 0) of `settings.folds`, or those of the ordinary split.

    `table` is a generator's, and stands in for the file or example: `(X, y)`, or a DataFrame whose
    target is `settings.target` or its last column. A target of only 0 and 1 is taken for classes
    if the model `can_classify`.
    """
    if fold is not None and not 0 <= fold < (settings.folds or 0):
        raise InputError(f"There is no fold {fold} with data.folds={settings.folds}.")
    source, tables = _first_table(settings, table)
    with about_file(source):
        roles, kinds = choose_columns(tables[0], settings)
        rows = Rows.of(tables[0], roles, kinds, Notation(decimal=tables[0].decimal), settings)
        task = task_of(rows, targets := roles["target"], settings.task, can_classify)
    reasons = {name: reason_to_leave_out(name, rows.frame[name]) for name in roles["inputs"]}
    left_out = {name: why for name, why in reasons.items() if why and not settings.inputs}
    notes = list(rows.notes)

    if settings.test_path:
        tables.append(read_table(settings.test_path, settings, list(rows.frame)))
        with about_file(settings.test_path):
            kinds = {name: kind_of(values) for name, values in rows.frame.items()}
            test = Rows.of(tables[1], roles, kinds, rows.notation, settings, "data.test_path")
        train = rows
        notes += [f"{Path(settings.test_path).name}: {note}" for note in test.notes]
    else:
        used = roles | {"inputs": [name for name in roles["inputs"] if name not in left_out]}
        train, test = (rows[mask] for mask in _split(rows.frame, used, task, settings, fold, notes))
    if len(train.frame) < 2:
        raise InputError(
            f"A fit needs at least 2 rows, and {Path(source).name} leaves {len(train.frame)} to "
            "train on (see data.test_fraction)."
        )

    y_train, y_test = (part.frame[targets].squeeze(axis=1) for part in (train, test))
    if task == "classification":
        if y_train.dtype.kind == "f":
            y_train, y_test = (y.astype("str").str.removesuffix(".0") for y in (y_train, y_test))
            notes.append("The target holds only 0 and 1, so they are classes (see data.task).")
        y_train = y_train.astype("str")
        y_test, class_notes = _in_training_spelling(y_test.astype("str"), y_train)
        notes += class_notes
    X_train = train.frame[roles["inputs"]]
    X_train.attrs = {"notation": asdict(rows.notation), "left_out": left_out}
    measured = [f"{key}={roles[key]}" for key in ("error", "censored", "weight") if roles[key]]
    return Dataset(
        name=Path(source).stem,
        task=task,
        X_train=X_train,
        y_train=y_train,
        X_test=test.frame[roles["inputs"]] if len(y_test) else None,
        y_test=y_test if len(y_test) else None,
        train_rows=y_train.index.to_numpy(dtype=np.int64),
        test_rows=y_test.index.to_numpy(dtype=np.int64),
        notes=notes,
        hash=_content_hash(tables, [task, *targets, *measured]),
        split_hash=_split_hash(tables, y_train.index, y_test.index),
        train_extras=train.extras,
        test_extras=test.extras,
    )


def _first_table(settings: DataSettings, generated: Any) -> tuple[str, list[Table]]:
    if generated is not None:
        return "generated", [table_from_code(generated)]
    if settings.path:
        wanted = settings.names("target") + settings.names("inputs")
        codes = settings.names("categorical") + settings.names("group") + settings.names("censored")
        codes += settings.names("target") * (settings.task == "classification")
        return str(settings.path), [read_table(settings.path, settings, wanted, codes)]
    if settings.example is None:
        raise InputError("There is no data. Set data.path to a table, or data.example.")
    frame = example_table(settings.example, settings.size, settings.noise)
    targets = tuple(frame.columns[-2 if settings.example == "robot_arm" else -1 :])
    return settings.example, [Table(frame.set_axis(frame.index + 1), targets=targets)]


def _split(
    frame: pd.DataFrame,
    roles: Roles,
    task: str,
    settings: DataSettings,
    fold: int | None,
    notes: list[str],
) -> tuple[Array, Array]:
    """Masks of the training and the held-out rows."""
    if fold is None and not settings.test_fraction:
        held_out = np.zeros(len(frame), dtype=bool)
    elif roles["time"]:
        return splits.in_time(frame[roles["time"][0]], settings, fold)
    elif roles["group"]:
        held_out = splits.whole_groups(frame[roles["group"][0]], settings, fold)
    else:
        units = _copies(frame, roles["inputs"])
        if n := len(units) - 1 - int(units.max()):
            notes.append(f"Copies of other rows ({n:,}) stay on their side of the split.")
        classes = frame[roles["target"][0]].factorize()[0] if task == "classification" else None
        held_out = splits.at_random(units, classes, settings, fold)
    return ~held_out, held_out


def _copies(frame: pd.DataFrame, inputs: list[str]) -> Array:
    columns = sorted((frame[name] for name in inputs), key=lambda values: values.dtype.kind != "f")
    # A few columns usually tell all rows apart, which spares putting all of them in one array.
    if not columns or (columns[4:] and not has_equal_rows(_stacked(columns[:4]))):
        return np.arange(len(frame))
    return copies(_stacked(columns))


def _stacked(columns: list[pd.Series]) -> Array:
    coded = [as_numbers(c) if c.dtype.kind in "fM" else c.factorize()[0] for c in columns]
    return np.array(coded, dtype=float).T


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
            digest.update(np.ascontiguousarray(values.to_numpy(float, na_value=np.nan)).data)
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
