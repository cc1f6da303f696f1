"""A result as MLflow's parameters, metrics, tags and data set."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import xarray as xr
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from evidence_fw.arrays import Array
from evidence_fw.workflow.config.compose import flatten
from evidence_fw.workflow.config.values import label
from evidence_fw.workflow.summary import chosen_model, metrics_of, summarise
from evidence_fw.workflow.sweep.plan import comparable

SCORES = ("log_evidence", "loo_log_likelihood", "test_log_likelihood")
MAX_CURVES = 12  # of alpha, and of beta; the result has them all
MAX_POINTS = 100  # of one curve
MAX_TEXT = 5000


def finish_time(tree: xr.DataTree) -> int:
    """In milliseconds. Metrics carry this time, so logging one twice adds nothing."""
    return round(datetime.fromisoformat(tree.attrs["finished"]).timestamp() * 1000)


def settings_of(tree: xr.DataTree) -> dict[str, str]:
    settings = flatten(json.loads(tree.attrs["config"]))
    return {key: label(value) for key, value in settings.items() if value is not None}


def params(settings: Mapping[str, str]) -> list[Param]:
    return [Param(key, value[:MAX_TEXT]) for key, value in settings.items()]


def tags(tree: xr.DataTree) -> dict[str, str]:
    return {
        "chosen": chosen_model(tree),
        "approximation": tree.attrs["approximation"],
        "comparable": comparable(tree),
        "mlflow.note.content": note(summarise(tree)),
    }


def note(text: str) -> str:
    """A run's description. MLflow reads it as Markdown, in which indented lines stay text."""
    return textwrap.indent(text, "    ")[:MAX_TEXT]


def scalars(values: Mapping[str, float], time: int) -> list[Metric]:
    # MLflow would store an infinity as 1.8e308.
    return [Metric(key, float(v), time, 0) for key, v in values.items() if np.isfinite(v)]


def metrics(tree: xr.DataTree) -> list[Metric]:
    """The final metrics, and under `cycle/` the history of the member with the most evidence."""
    fit, time, final = tree["fit"].dataset, finish_time(tree), metrics_of(tree)
    if "noise_std" in fit:
        final |= _by_label("noise_std", fit["noise_std"])
    logged = scalars(final, time)
    for key, curve in _curves(tree):
        cycles = np.flatnonzero(np.isfinite(curve))
        if len(cycles) > MAX_POINTS:
            cycles = cycles[np.linspace(0, len(cycles) - 1, MAX_POINTS).astype(int)]
        logged += [Metric(f"cycle/{key}", float(curve[n]), time, int(n)) for n in cycles]
    return logged


def dataset(tree: xr.DataTree) -> DatasetInput:
    attrs, data = tree.attrs, json.loads(tree.attrs["config"])["data"]
    described = Dataset(
        name=attrs["data_name"][:500],
        digest=attrs["data_hash"][:8],
        source_type="local",
        source=json.dumps({"uri": data["path"] or f"built-in example {data['example']}"}),
        profile=json.dumps({"num_rows": int(attrs["n_train"] + attrs["n_test"])}),
    )
    return DatasetInput(described, [InputTag("mlflow.data.context", "training")])


def _curves(tree: xr.DataTree) -> Iterator[tuple[str, Array]]:
    best = int(tree["fit"].dataset["log_evidence"].values.argmax())
    history = tree["history"].to_dataset().isel(member=best)
    history = history.dropna("group", how="all")  # other members' priors have other groups
    yield "log_evidence", history["log_evidence"].values
    yield "gamma", history["gamma"].values
    for name in ("alpha", "beta"):
        if name in history:
            yield from _by_label(name, history[name].T).items()


def _by_label(name: str, values: xr.DataArray) -> dict[str, Any]:
    """The values along their first dimension, under keys that MLflow accepts on any system."""
    labels = values[values.dims[0]].values[:MAX_CURVES]
    if len(labels) == 1:
        return {name: values.values[0]}
    keyed: dict[str, Any] = {}
    for number, (text, value) in enumerate(zip(labels, values.values, strict=False)):
        letters = unicodedata.normalize("NFKD", str(text)).encode("ascii", "ignore").decode()
        key = f"{name}/{re.sub(r'[^A-Za-z0-9]+', '_', letters).strip('_')[:60] or number}"
        while key.lower() in map(str.lower, keyed):
            key += f"_{number}"
        keyed[key] = value
    return keyed
