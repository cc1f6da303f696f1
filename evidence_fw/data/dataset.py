"""From the `data.*` settings to training and held-out rows."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.data.examples import example_table
from evidence_fw.data.names import find_columns
from evidence_fw.data.settings import DataSettings

__all__ = ["DataSettings", "Dataset", "load_dataset"]


@dataclass(frozen=True)
class Dataset:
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
    frame = pd.read_csv(settings.path) if settings.path else example_table(str(settings.example))
    targets = find_columns(settings.names("target") or frame.columns[-1:], frame, "data.target")
    X, y = frame.drop(columns=targets), frame[targets].squeeze(axis=1)
    order = np.random.default_rng(settings.split_seed).permutation(len(frame))
    test, train = map(np.sort, np.split(order, [round(settings.test_fraction * len(frame))]))
    return Dataset(
        Path(settings.path or str(settings.example)).stem,
        "regression" if frame[targets[0]].dtype.kind in "if" else "classification",
        X.iloc[train],
        y.iloc[train],
        X.iloc[test] if len(test) else None,
        y.iloc[test] if len(test) else None,
        train,
        test,
        [],
        hashlib.sha256(frame.to_csv().encode()).hexdigest(),
        hashlib.sha256(test.tobytes()).hexdigest(),
    )
