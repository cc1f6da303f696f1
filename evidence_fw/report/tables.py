"""Tables of numbers as text, under the headings that pages and figures use."""

from dataclasses import dataclass

import pandas as pd

COLUMNS = {
    "log_evidence": ("log evidence", "{:z,.1f}"),
    "log_evidence_std": ("± over seeds", "{:z,.1f}"),
    "log_hyperprior": ("log hyperprior", "{:z,.1f}"),
    "log_bayes_factor": ("log Bayes factor", "{:z,.1f}"),
    "log_odds": ("log odds", "{:z,.1f}"),
    "log_likelihood": ("fit", "{:z,.1f}"),
    "log_occam": ("Occam factor", "{:z,.1f}"),
    "gamma": ("gamma", "{:z,.1f}"),
    "n_weights": ("weights", "{:z,.0f}"),
    "n_members": ("members", "{:z,.0f}"),
    "n_seeds": ("seeds", "{:z,.0f}"),
    "stop_reason": ("stopped", "{}"),
    "chosen": ("chosen model", "{}"),
    "loo_log_likelihood": ("leave-one-out", "{:z.3f}"),
    "test_log_likelihood": ("held-out", "{:z.3f}"),
    "test_rmse": ("held-out RMSE", "{:.4g}"),
    "test_accuracy": ("held-out accuracy", "{:.1%}"),
    "per_row": ("log-likelihood per row", "{:z.3f}"),
    "rmse": ("RMSE", "{:.4g}"),
    "accuracy": ("accuracy", "{:.1%}"),
    "coverage_90": ("90% intervals cover", "{:.1%}"),
    "log_density": ("log density", "{:z.2f}"),
    "leverage": ("leverage", "{:z.3f}"),
    "influence": ("influence", "{:.3g}"),
    "relevance": ("relevance", "{:z.3f}"),
    "noise_std": ("noise (std)", "{:.3g}"),
}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    n_hidden: int


def tabulate(frame: pd.DataFrame, *names: str, at_most: int = 20) -> Table:
    """The first rows of those named columns that the frame has values for."""
    top = frame.head(at_most)
    shown = [name for name in names if name in top and top[name].notna().any()]
    layouts = {name: COLUMNS.get(name, (name, "{}")) for name in shown}
    cells = ([_cell(value, layout) for value in top[name]] for name, (_, layout) in layouts.items())
    return Table(
        headings=[heading for heading, _ in layouts.values()],
        numeric=[pd.api.types.is_numeric_dtype(top[name]) for name in shown],
        rows=list(zip(*cells, strict=True)),
        n_hidden=len(frame) - len(top),
    )


def _cell(value: object, layout: str) -> str:
    return "" if pd.isna(value) else layout.format(value)
