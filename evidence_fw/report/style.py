"""What all figures share. Margins are fixed, because a layout engine doubles the drawing time."""

import warnings
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

INK, GREY, PALE = "#1f2933", "#7b8794", "#cbd2d9"
BLUE, ORANGE = "#1f6fb2", "#e0701a"
PALETTE = (BLUE, ORANGE, "#2a9d72", "#b5548f", "#c9a227", "#56b4e9", "#7a5230", GREY)
BLUES = LinearSegmentedColormap.from_list("blues", ["white", "#a9cbe8", BLUE, "#0b3558"])
SIZE = (6.0, 3.9)  # inches


def figure_of(plot: Callable[..., Axes], *arguments: Any, **options: Any) -> Figure:
    """One plot on a figure of its own, which pyplot does not know of and no window shows."""
    figure = Figure(figsize=SIZE)
    plot(*arguments, ax=figure.add_axes((0.13, 0.135, 0.84, 0.77)), **options)
    return figure


def save_figure(figure: Figure, target: Any, **options: Any) -> None:
    """`savefig`, without warnings about users' names in scripts that the font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(target, **options)


def prepared(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    """The given axes, or a new pyplot figure's, labelled and in the common style."""
    if ax is None:
        from matplotlib import pyplot  # slow to import, and it chooses a backend

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    # With its height given, matplotlib does not measure every label to place the title.
    ax.set_title(literal(title, 70), loc="left", y=1, pad=9, fontsize=11, color=INK)
    ax.set_xlabel(literal(x, 64), color=INK)
    ax.set_ylabel(literal(y, 44), color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(PALE)
    ax.tick_params(color=PALE, labelcolor=INK, labelsize=9)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10], min_n_ticks=3)
    ax.yaxis.get_offset_text().set(horizontalalignment="right", fontsize=8)  # clear of the title
    return ax


def span_at_least(limits: Callable[..., tuple[float, float]], span: float) -> None:
    """Widen `ax.set_xlim` or `ax.set_ylim`, so that rounding errors do not look like findings."""
    low, high = limits(auto=None)
    if high - low < span:
        limits((low + high - span) / 2, (low + high + span) / 2)


def legend(ax: Axes, where: Any = "best", **options: Any) -> None:
    ax.legend(loc=where, fontsize=8.5, edgecolor="none", framealpha=0.8, **options)


def literal(text: object, at_most: int = 60) -> str:
    """A user's text, cut to length, in the form that matplotlib shows as it stands."""
    line = " ".join(str(text).split())
    return (line if len(line) <= at_most else line[: at_most - 1] + "…").replace("$", r"\$")


def dots(n_points: int, size: float = 4) -> dict[str, Any]:
    """Options of `plot` for points: smaller and fainter the more there are."""
    many = n_points > 400
    return {
        "linestyle": "",
        "marker": "o",
        "markersize": 0.6 * size if many else size,
        "markeredgewidth": 0,
        "alpha": 0.55 if many else 0.8,
        "rasterized": n_points > 1000,  # keeps an SVG small
    }
