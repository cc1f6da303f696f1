"""The report on one run."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from evidence_fw.report.figures import run_figures
from evidence_fw.report.page import provenance, render
from evidence_fw.tables import Table, tabulate

PARTS = {"train": "training", "loo": "leave-one-out", "test": "held-out"}
MOST_COLUMNS = 100
MOST_ROWS = 10


def run_page(tree: xr.DataTree) -> str:
    """One self-contained HTML page about a run's result."""
    fit = tree["fit"].to_dataset()
    return render(
        "run.html",
        run=tree.attrs,
        targets=fit["target"].values.tolist(),
        metrics={name: float(value) for name, value in tree["metrics"].data_vars.items()},
        models=fit["model"].values.tolist(),
        warnings=tree["diagnostics"].dataset["message"].values.tolist(),
        notes=json.loads(tree.attrs["notes"]),
        figures=run_figures(tree),
        scores=_scores(tree),
        noise=_noise(fit),
        columns=_columns(tree),
        members=_members(fit),
        candidates=_candidates(tree),
        ranked_rows=int(tree["candidates"].attrs["rows"]),
        influential=_influential(tree),
        provenance=provenance(tree),
    )


def _scores(tree: xr.DataTree) -> Table:
    scores: dict[str, dict[str, float]] = {label: {} for label in PARTS.values()}
    for key, value in tree["metrics"].data_vars.items():
        part, _, name = str(key).partition("_")
        if part in PARTS:
            scores[PARTS[part]][name.replace("log_likelihood", "per_row")] = float(value)
    frame = pd.DataFrame(scores).T.dropna(how="all").reset_index(names="rows")
    return tabulate(frame, "rows", "per_row", "rmse", "accuracy", "coverage_90")


def _noise(fit: xr.Dataset) -> Table | None:
    if "noise_std" not in fit:
        return None
    return tabulate(fit["noise_std"].to_dataframe().reset_index(), "target", "noise_std")


def _columns(tree: xr.DataTree) -> Table:
    """Columns that were left out come last, but are not crowded out by a long list of inputs."""
    frame = tree["encoding"].to_dataset().to_dataframe().reset_index()
    used = frame["left_out"] == ""
    frame["relevance"] = np.where(used, tree["fit"].dataset["relevance"], np.nan)
    frame["left out because"] = frame["left_out"].mask(used)
    frame = frame.sort_values("relevance", ascending=False, kind="stable")
    surplus = frame.groupby(used).cumcount() >= MOST_COLUMNS // 2
    frame = pd.concat([frame[~surplus], frame[surplus]])
    names = "column", "kind", "relevance", "left out because"
    return tabulate(frame, *names, at_most=int((~surplus).sum()))


def _members(fit: xr.Dataset) -> Table:
    terms = ["log_evidence", "log_likelihood", "log_occam"]
    frame = fit[["model", *terms, "stop_reason"]].to_dataframe()
    frame["gamma"], frame["n_weights"] = fit["gamma"].sum("group"), fit["weights"].count("weight")
    if fit["negative_eigenvalues"].any():
        frame["negative eigenvalues"] = fit["negative_eigenvalues"]
    names = "model", *terms, "gamma", "n_weights", "negative eigenvalues", "stop_reason"
    return tabulate(frame, *names)


def _candidates(tree: xr.DataTree) -> Table:
    frame = tree["candidates"].to_dataset().to_dataframe().reset_index()
    merit = frame["log_evidence"] + frame["log_hyperprior"]
    frame["log_odds"] = merit - merit.max()
    frame = frame.sort_values("log_odds", ascending=False, kind="stable")
    names = "log_evidence", "log_hyperprior", "log_odds", "gamma", "n_weights", "n_members"
    return tabulate(frame, "candidate", *names, at_most=40)


def _influential(tree: xr.DataTree) -> Table:
    names = ["influence", "leverage", "log_density"]
    frame = tree["loo"].to_dataset()[names].to_dataframe().nlargest(MOST_ROWS, "influence")
    return tabulate(frame.assign(row=frame["file_row"]), "row", *names)
