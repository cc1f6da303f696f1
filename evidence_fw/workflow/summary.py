"""A run's result in a few lines of plain text."""

import json
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from evidence_fw.data.names import counted

_INDENT = 16
_SHOWN = 8


def summarise(tree: xr.DataTree) -> str:
    return lines(_facts(tree))


def lines(facts: Iterable[tuple[str, str]], wrap: bool = True) -> str:
    """Headings with their text beside them. Paths and commands are not wrapped, to be copied."""
    shown = []
    for heading, text in facts:
        pieces = textwrap.wrap(text, 100 - _INDENT, break_on_hyphens=False) if wrap else [text]
        shown.append(heading.ljust(_INDENT) + f"\n{' ' * _INDENT}".join(pieces))
    return "\n".join(shown)


def nearby(path: Path) -> str:
    """The path from the working folder, if it lies within it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def command(*words: str) -> str:
    return shlex.join(["evidence-fw", *words])


def chosen_model(tree: xr.DataTree) -> str:
    """The commonest model in the committee."""
    return str(Counter(tree["fit"].dataset["model"].values).most_common(1)[0][0])


def metrics_of(tree: xr.DataTree) -> dict[str, float]:
    return {str(name): float(value) for name, value in tree["metrics"].dataset.variables.items()}


def _facts(tree: xr.DataTree) -> Iterator[tuple[str, str]]:
    fit, loo = tree["fit"].dataset, tree["loo"].dataset
    attrs, metrics = tree.attrs, metrics_of(tree)
    targets = [str(name) for name in fit["target"].values]
    held_out = f", {attrs['n_test']:,} held out" if attrs["n_test"] else ""
    rows = counted(attrs["n_train"], "training row")
    yield "Data", f"{attrs['data_name']}: {attrs['task']} of {', '.join(targets)}; {rows}{held_out}"
    yield from (("", note) for note in json.loads(attrs["notes"]))
    reasons = tree["encoding"]["left_out"].to_series()
    if left_out := [f"{name} ({reason})" for name, reason in reasons.items() if reason]:
        yield "Left out", _first(left_out, 30)

    yield "Model", _model(tree)
    yield (
        "Log evidence",
        f"{metrics['log_evidence']:.1f} = fit {metrics['log_likelihood']:.1f} + Occam factor "
        f"{metrics['log_occam']:.1f}; the data determine {metrics['gamma']:.1f} of "
        f"{metrics['n_weights']:,.0f} weights",
    )
    if "noise_std" in fit:
        noise = zip(targets, fit["noise_std"].values, strict=True)
        yield "Noise (std)", _first([f"{std:.3g} in {name}" for name, std in noise])
    relevance = fit["relevance"].to_series()[(reasons == "").values].sort_values(ascending=False)
    if len(relevance) > 1:
        yield "Relevance", _first([f"{name} {value:.2f}" for name, value in relevance.items()])

    yield "Leave-one-out", _scores(metrics, "loo")
    if attrs["n_test"]:
        yield "Held out", _scores(metrics, "test")
    strongest = np.argsort(-loo["influence"].values, kind="stable")[:5]
    file_rows = ", ".join(map(str, loo["file_row"].values[strongest]))
    yield "Influential", f"rows {file_rows} of the table, strongest first"
    yield from (
        ("Warning", str(message)) for message in tree["diagnostics"].dataset["message"].values
    )


def _model(tree: xr.DataTree) -> str:
    members = Counter(map(str, tree["fit"].dataset["model"].values))
    text = "; ".join(f"{name} ({counted(n, 'network')})" for name, n in members.items())
    n_candidates = tree["candidates"].sizes["candidate"]
    return text + (f", chosen among {n_candidates} candidates" if n_candidates > 1 else "")


def _scores(metrics: dict[str, float], part: str) -> str:
    phrases = {
        "log_likelihood": "log-likelihood {:.3f} per row",
        "rmse": "RMSE {:.4g}",
        "accuracy": "accuracy {:.1%}",
        "coverage_90": "90% intervals cover {:.0%}",
    }
    present = (name for name in phrases if f"{part}_{name}" in metrics)
    return ", ".join(phrases[name].format(metrics[f"{part}_{name}"]) for name in present)


def _first(items: list[str], at_most: int = _SHOWN) -> str:
    more = f" and {len(items) - at_most:,} more" if len(items) > at_most else ""
    return ", ".join(items[:at_most]) + more
