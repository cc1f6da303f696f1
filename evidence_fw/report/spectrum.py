"""The curvature that the data give each direction in weight space, against the prior's."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from evidence_fw.report.style import BLUE, INK, ORANGE, dots, legend, prepared

DEPTH = 1e-6  # eigenvalues below this share of alpha are rounding errors, and are drawn at it


def plot_spectrum(hessian: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The eigenvalues of the data's Hessian against alpha, largest first.

    The data determine the directions above the line, and the prior those below it. Each adds
    `lambda / (lambda + alpha)` to gamma. With several alphas there is no one line to draw, so each
    weight is first scaled by its own alpha, which puts the line at one.

    Parameters
    ----------
    hessian : xarray.Dataset
        From `studies.hessian`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    alpha, ratios = hessian["alpha"].values, hessian["relative_eigenvalues"].values
    gamma = np.sum(1 - 1 / (1 + ratios.clip(0)))
    is_single = np.ptp(alpha) == 0
    line, label = (alpha[0], "eigenvalue") if is_single else (1.0, "eigenvalue over alpha")
    title = f"The data determine {gamma:.1f} of {len(alpha):,} weights"
    ax = prepared(ax, title, "direction in weight space", label)
    places, sizes = np.arange(1, len(ratios) + 1), line * np.maximum(np.abs(ratios), DEPTH)
    negative = ratios < -DEPTH
    for part, colour, text in (~negative, BLUE, "from the data"), (negative, ORANGE, "negative"):
        if part.any():
            ax.plot(places[part], sizes[part], color=colour, label=text, **dots(len(ratios), 5))
    ax.axhline(line, color=INK, lw=1, ls="--", label="alpha")
    ax.set_yscale("log")
    legend(ax)
    return ax
