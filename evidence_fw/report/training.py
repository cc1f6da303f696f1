"""What training found: how the evidence rose, and which inputs matter."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from evidence_fw.report.style import BLUE, INK, ORANGE, dots, legend, literal, prepared

MOST_COLUMNS = 10


def plot_history(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each member's log evidence by cycle, and the cycle that was kept."""
    ax = prepared(ax, "Evidence during training", "cycle", "log evidence")
    evidence = result["history"]["log_evidence"].values
    ax.plot(evidence.T, color=BLUE, lw=1.3, alpha=max(0.45, 1 / len(evidence)))
    kept = np.nanargmax(evidence, axis=1), np.nanmax(evidence, axis=1)
    ax.plot(*kept, color=ORANGE, label="kept", **dots(1) | {"markersize": 6})
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    legend(ax, "lower right")
    return ax


def plot_relevance(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The input columns that move the predictions most."""
    used = result["encoding"]["left_out"].values == ""
    relevance = result["fit"]["relevance"].to_series()[used]
    top = relevance.nlargest(MOST_COLUMNS)
    which = "the inputs" if len(top) == len(relevance) else f"the top {len(top)} of {used.sum():,}"
    unit = "class probabilities" if "classes" in result["posterior"].attrs else "target's std"
    ax = prepared(ax, f"Relevance of {which}", f"spread in the predictions ({unit})")
    ax.barh(range(len(top)), top, height=0.3, color=BLUE)
    # Names stand above their bars, where a long one needs no margin.
    for row, name in enumerate(top.index):
        ax.text(0, row - 0.2, literal(name), color=INK, fontsize=9, va="bottom")
    ax.set(yticks=[], ylim=(max(len(top), 4) - 0.5, -0.8), xlim=(0, None))
    ax.spines["left"].set_visible(False)
    return ax
