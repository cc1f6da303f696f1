"""What training found: how the evidence rose, and which inputs matter."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from evidence_fw.report.style import (
    BLUE,
    INK,
    ORANGE,
    dots,
    legend,
    literal,
    prepared,
    span_at_least,
)

MOST_COLUMNS = 10


def plot_history(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each member's log evidence by cycle, and the cycle that was kept."""
    ax = prepared(ax, "Evidence during training", "cycle", "log evidence")
    evidence = result["history"].dataset["log_evidence"].values
    ax.plot(evidence.T, color=BLUE, lw=1.3, alpha=max(0.45, 1 / len(evidence)))
    kept = np.nanargmax(evidence, axis=1), np.nanmax(evidence, axis=1)
    ax.plot(*kept, color=ORANGE, label="kept", **dots(1, size=6))
    # The first cycles can lie so far below that the rest would look flat.
    low, high = min(np.nanquantile(evidence, 0.12), kept[1].min()), kept[1].max()
    if np.nanmin(evidence) < high - 3 * (high - low) < high:
        ax.set_ylim(low - (high - low), high + 0.1 * (high - low))
    span_at_least(ax.set_ylim, 1)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    legend(ax, "lower right")
    return ax


def plot_relevance(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The input columns that move the predictions most."""
    used = result["encoding"].dataset["left_out"].values == ""
    relevance = result["fit"].dataset["relevance"].to_series()[used]
    top = relevance.nlargest(MOST_COLUMNS)
    which = (
        "the inputs" if len(top) == len(relevance) else f"the top {len(top)} of {len(relevance):,}"
    )
    unit = "class probabilities" if "classes" in result["posterior"].attrs else "target's std"
    ax = prepared(ax, f"Relevance of {which}", f"spread in the predictions ({unit})")
    ax.barh(range(len(top)), top, height=0.3, color=BLUE)
    # Names stand above their bars, where a long one needs no margin.
    for row, name in enumerate(top.index):
        ax.text(0, row - 0.2, literal(name), color=INK, fontsize=9, va="bottom")
    ax.set(yticks=[], ylim=(max(len(top), 4) - 0.5, -0.8), xlim=(0, max([0.1, *1.05 * top])))
    ax.spines["left"].set_visible(False)
    return ax
