"""Whether the stated probabilities hold, and which rows the fit leans on."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.report.style import BLUE, GREY, INK, ORANGE, PALE, dots, legend, prepared

N_BINS = 8
N_NAMED = 5


def plot_calibration(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Stated against observed probability: of central intervals, or of the predicted class."""
    rows = result["evaluation"].to_dataset() if "evaluation" in result.children else None
    if "pit" in result["loo"]:
        ax = _coverage(result["loo"].dataset["pit"].values, rows, ax)
    elif rows is not None:
        ax = _confidence(rows, ax)
    else:
        raise InputError("A classifier's calibration needs a run's result, which holds rows.")
    ax.axline((1, 1), slope=1, color=GREY, lw=0.8, zorder=1)
    legend(ax, "lower right")
    return ax


def plot_influence(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each training row's leverage against its influence, with the strongest rows numbered."""
    ax = prepared(ax, "Rows that the fit leans on", "leverage", "influence")
    loo = result["loo"].dataset
    leverage, influence = loo["leverage"].values, loo["influence"].values
    numbers = loo["file_row" if "file_row" in loo.coords else "row"].values
    order = np.argsort(-influence, kind="stable")
    named, rest = order[:N_NAMED], order[N_NAMED:]
    ax.plot(leverage[rest], influence[rest], color=BLUE, **dots(len(rest)))
    ax.plot(leverage[named], influence[named], color=ORANGE, **dots(1, size=5))
    for row in named:
        point = leverage[row], influence[row]
        ax.annotate(
            str(numbers[row]), point, (4, 2), textcoords="offset points", fontsize=8, color=INK
        )
    ax.margins(0.07)
    return ax


def _coverage(loo_pit: Array, rows: xr.Dataset | None, ax: Axes | None) -> Axes:
    ax = prepared(ax, "Calibration", "probability of the central interval", "share of rows inside")
    levels, n_rows = np.linspace(0, 1, 41), len(loo_pit)
    half = 1.96 * np.sqrt(levels * (1 - levels) / n_rows)
    label = f"chance, for {n_rows:,} rows"
    ax.fill_between(levels, levels - half, levels + half, color=PALE, alpha=0.6, lw=0, label=label)
    parts = [(loo_pit, BLUE, "leave-one-out")]
    if rows is not None and (held_out := rows["held_out"].values == 1).any():
        parts.append((rows["pit"].values[held_out], ORANGE, f"held out, {held_out.sum():,} rows"))
    for pit, colour, label in parts:
        widths = np.sort(2 * np.abs(pit - 0.5), axis=None)
        inside = np.searchsorted(widths, levels, side="right") / len(widths)
        ax.plot(levels, inside, color=colour, label=label)
    ax.set(xlim=(0, 1), ylim=(0, 1.01))
    return ax


def _confidence(rows: xr.Dataset, ax: Axes | None) -> Axes:
    ax = prepared(ax, "Calibration", "probability of the predicted class", "share that is right")
    probability = rows["probability"].values
    stated = probability.max(axis=1)
    right = rows["class"].values[probability.argmax(axis=1)] == rows["observed"].values
    for held_out, colour, label in (0, BLUE, "training"), (1, ORANGE, "held out"):
        part = np.flatnonzero(rows["held_out"].values == held_out)
        if len(part):
            bins = np.array_split(part[np.argsort(stated[part])], min(N_BINS, 1 + len(part) // 20))
            x, y = ([values[rows].mean() for rows in bins] for values in (stated, right))
            ax.plot(x, y, "o-", color=colour, markersize=4, label=f"{label}, {len(part):,} rows")
    return ax
