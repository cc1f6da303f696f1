"""Repeating a run from its stored config, to see whether the numbers come out the same."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from evidence_fw.data.dataset import Dataset, load_dataset
from evidence_fw.errors import InputError
from evidence_fw.results.view import Result
from evidence_fw.workflow.config.schema import Config
from evidence_fw.workflow.pipeline import fit
from evidence_fw.workflow.progress import fit_bar
from evidence_fw.workflow.summary import lines

_TIME = "fit_seconds"


@dataclass(frozen=True)
class Comparison:
    changed: list[str]  # variables, as node/name
    metrics: dict[str, tuple[float, float]]  # then and now
    versions: dict[str, tuple[str, str]]  # then and now, where they differ

    def __str__(self) -> str:
        moved = [f"{k} {a:.10g} -> {b:.10g}" for k, (a, b) in self.metrics.items() if a != b]
        numbers = f"different: {', '.join(moved or self.changed)}" if self.changed else "identical"
        versions = ", ".join(f"{name} {a} -> {b}" for name, (a, b) in self.versions.items())
        facts = {"Data": "the same", "Numbers": numbers, "Versions": versions or "the same"}
        return lines(facts.items())


def rerun(tree: xr.DataTree, changes: Mapping[str, Any] | None = None) -> Comparison:
    """Fit again, writing nothing. `changes` are `data.*` settings, for a table that has moved."""
    dataset = reload_dataset(tree, changes)
    with fit_bar() as progress:
        again = fit(_config(tree), dataset, tree.attrs["name"], progress)
    then, now = (json.loads(result.attrs["versions"]) for result in (tree, again))
    old, new = Result(tree).metrics, Result(again).metrics
    return Comparison(
        changed=_differing(tree, again),
        metrics={name: (old[name], new[name]) for name in old if name in new and name != _TIME},
        versions={name: (v, now.get(name)) for name, v in then.items() if v != now.get(name)},
    )


def reload_dataset(tree: xr.DataTree, changes: Mapping[str, Any] | None = None) -> Dataset:
    """The rows that a run was fitted on, read again and checked against its hashes."""
    settings = replace(_config(tree).data, **(changes or {}))
    try:
        dataset = load_dataset(settings)
    except InputError as error:
        raise InputError(f"{error} If the table has moved, add data.path=NEW_PLACE.") from error
    if (dataset.hash, dataset.split_hash) != (tree.attrs["data_hash"], tree.attrs["split_hash"]):
        what = "contents have" if dataset.hash != tree.attrs["data_hash"] else "split has"
        raise InputError(
            f"{settings.path or settings.example} is not the data of this run: its {what} changed. "
            "Give the original with data.path=FILE."
        )
    return dataset


def _config(tree: xr.DataTree) -> Config:
    return Config.from_dict(json.loads(tree.attrs["config"]))


def _differing(then: xr.DataTree, now: xr.DataTree) -> list[str]:
    """The numbers that were stored and do not come out bit for bit the same."""
    return [
        f"{node}/{name}"
        for node in ("fit", "history", "loo", "evaluation", "metrics")
        for name, values in then[node].data_vars.items()
        if values.dtype.kind == "f" and name != _TIME
        if name not in now[node] or not np.array_equal(values, now[node][str(name)], equal_nan=True)
    ]
