"""One run: settings and a table in, a result file out. A result is never overwritten."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import xarray as xr
from filelock import FileLock, Timeout

from evidence_fw.data.dataset import Dataset
from evidence_fw.errors import InputError
from evidence_fw.estimators.workers import Progress
from evidence_fw.results.storage import RESULT_FILE, read_result, write_result
from evidence_fw.studies.extras import report_nodes
from evidence_fw.workflow.config import keys
from evidence_fw.workflow.config.compose import nest
from evidence_fw.workflow.config.schema import Config
from evidence_fw.workflow.config.values import label
from evidence_fw.workflow.evaluation import evaluation_node, metrics_node
from evidence_fw.workflow.memory import free_earlier_results

LOCK_FILE = ".lock"
_CONTENTS = "the data"


def fit(config: Config, dataset: Dataset, name: str, progress: Progress | None) -> xr.DataTree:
    """The estimator's own result, with its scores and all that is needed to repeat it."""
    model, start = config.estimator(dataset.task), time.perf_counter()
    model.fit(dataset.X_train, dataset.y_train, progress=progress)
    metrics = metrics_node(model, dataset, time.perf_counter() - start)

    tree = model.result_.copy()
    tree["metrics"], tree["evaluation"] = metrics, evaluation_node(model, dataset)
    for key, node in report_nodes(model, dataset).items():
        tree[key] = node
    loo = tree["loo"].to_dataset()
    tree["loo"] = loo.assign_coords(file_row=("row", dataset.train_rows[loo["row"].values]))
    tree.attrs |= {
        "id": uuid4().hex,
        "name": name,
        "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "config": json.dumps(nest(config.resolved(dataset.task))),
        "identity": json.dumps(identity(config, dataset)),
        "data_name": dataset.name,
        "data_hash": dataset.hash,
        "split_hash": dataset.split_hash,
        "target_hash": sha256(pd.util.hash_pandas_object(dataset.y_train).to_numpy()).hexdigest(),
        "n_train": len(dataset.train_rows),
        "n_test": 0 if dataset.X_test is None else len(dataset.X_test),
        "notes": json.dumps(dataset.notes),
    }
    free_earlier_results(tree)
    return tree


def fit_once(
    folder: Path, config: Config, dataset: Dataset, name: str, progress: Progress | None = None
) -> xr.DataTree:
    """Fit and write the result, unless the folder has it already. The caller holds the folder."""
    if (folder / RESULT_FILE).exists():
        tree = read_result(folder)
        require_same(
            folder, json.loads(tree.attrs.get("identity", "{}")), identity(config, dataset)
        )
        return tree
    tree = fit(config, dataset, name, progress)
    write_result(tree, folder / RESULT_FILE)
    return tree


def identity(config: Config, dataset: Dataset) -> dict[str, str]:
    """All that decides a run's numbers. A table counts by its contents, so it may be moved."""
    settings = config.resolved(dataset.task)
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, float) else label(value)
        for key, value in settings.items()
        if not keys.is_path(key) and key != "model.n_jobs"
    } | {_CONTENTS: f"{dataset.hash} {dataset.split_hash}"}


def require_same(folder: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if stored == wanted:
        return
    changes = [
        f"{key} was {stored[key]} and is now {value}"
        for key, value in wanted.items()
        if key != _CONTENTS and stored.get(key, value) != value
    ]
    if not changes:
        changes = ["the data has changed" if stored.keys() == wanted.keys() else "other settings"]
    raise InputError(
        f"{folder} holds the result of a different run: {'; '.join(changes[:3])}. "
        "It is left as it is. Choose another output, or delete it first."
    )


@contextmanager
def holding(folder: Path, wait: bool = True) -> Iterator[None]:
    """Be the only process at work in a folder. A killed process lets go of it.

    A new folder that is still empty after an error is removed.
    """
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(blocking=wait)
    except Timeout as error:
        raise InputError(f"Another command is at work in {folder}.") from error
    with lock:
        try:
            yield
        finally:
            if created and [path.name for path in folder.iterdir()] == [LOCK_FILE]:
                with suppress(OSError):
                    (folder / LOCK_FILE).unlink()
                    for path in created:
                        path.rmdir()
