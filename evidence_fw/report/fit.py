"""The fit beside the data, in whichever view suits the inputs and the target."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from evidence_fw.arrays import Array
from evidence_fw.data.names import listing
from evidence_fw.errors import InputError
from evidence_fw.predictive import Classes, Density
from evidence_fw.report.style import (
    BLUE,
    BLUES,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    dots,
    legend,
    literal,
    prepared,
)
from evidence_fw.results.posteriors import read_predictor

MOST_ERROR_BARS = 150
MOST_CLASSES = 12


def plot_fit(result: xr.DataTree, ax: Axes | None = None, target: str | None = None) -> Axes:
    """A run's predictions with its rows.

    With one numeric input this is the mean and its error band, or an MDN's conditional density;
    with more, observed against predicted values. Classes are a map over two numeric inputs, and
    otherwise a confusion matrix. `target` picks one of several; the default is the first.
    """
    if "evaluation" not in result.children:
        raise InputError("This figure needs a run's result; an estimator's own holds no rows.")
    rows = result["evaluation"].to_dataset()
    n_used = int((result["encoding"].dataset["left_out"] == "").sum())
    n_axes = n_used if rows.sizes["input"] == n_used else 0
    if "probability" in rows:
        mapped = n_axes == 2 and rows.sizes["class"] <= len(PALETTE)
        return _class_map(result, rows, ax) if mapped else _confusion(rows, ax)
    targets = rows["target"].values.tolist()
    if target is not None and target not in targets:
        raise InputError(f"There is no target {target!r}; the run has {listing(targets)}.")
    index = 0 if target is None else targets.index(target)
    rows = rows.isel(target=index)
    return _curve(result, rows, index, ax) if n_axes == 1 else _against_predicted(rows, ax)


def _curve(result: xr.DataTree, rows: xr.Dataset, index: int, ax: Axes | None) -> Axes:
    name, x, y = rows["input"].item(), rows["inputs"].values[:, 0], rows["observed"].values
    grid = _span(x, 200)
    density = read_predictor(result).distribution(pd.DataFrame({name: grid}))
    assert isinstance(density, Density)
    if "beta" in result["fit"]:
        ax = prepared(ax, "Prediction and its uncertainty", name, rows["target"].item())
        _band(ax, grid, density, index)
    else:
        ax = prepared(
            ax,
            "Conditional density, relative to its peak at each input",
            name,
            rows["target"].item(),
        )
        _shading(ax, grid, _span(y, 160), density, index)
    _rows(ax, rows, x, y)
    ax.set_xlim(grid[0], grid[-1])
    legend(ax)
    return ax


def _band(ax: Axes, grid: Array, density: Density, index: int) -> None:
    low, high, mean, model_std = (
        values.reshape(len(grid), -1)[:, index]
        for values in (*density.quantile([0.05, 0.95]), density.mean, density.model_std)
    )
    ax.fill_between(grid, low, high, color=BLUE, alpha=0.16, lw=0, label="90% of new rows")
    half = 1.645 * model_std
    ax.fill_between(
        grid, mean - half, mean + half, color=BLUE, alpha=0.3, lw=0, label="90% for the mean"
    )
    ax.plot(grid, mean, color=BLUE)


def _shading(ax: Axes, grid: Array, levels: Array, density: Density, index: int) -> None:
    # Widened to a pixel, so that a narrow component cannot fall between two of them.
    scales = np.hypot(density.scales[..., index], (levels[1] - levels[0]) / 2)
    white = (levels[:, None, None] - density.centres[..., index]) / scales
    height = (density.weights / scales * np.exp(-0.5 * white**2)).sum(axis=2)
    extent = grid[0], grid[-1], levels[0], levels[-1]
    shade = height / (height.max(axis=0) + 1e-300)
    ax.imshow(shade, BLUES, vmin=0, vmax=1.7, extent=extent, origin="lower", aspect="auto")


def _against_predicted(rows: xr.Dataset, ax: Axes | None) -> Axes:
    name = rows["target"].item()
    ax = prepared(ax, "Observed against predicted", f"predicted {name}", f"observed {name}")
    few = _least_seen(rows).isel(row=slice(MOST_ERROR_BARS))
    centre, half = few["mean"].values, 1.645 * few["std"].values
    ax.vlines(centre, centre - half, centre + half, BLUE, alpha=0.25, lw=1, label="± 1.64 std")
    ax.axline((centre[0], centre[0]), slope=1, color=BLUE, lw=1)
    _rows(ax, rows, rows["mean"].values, rows["observed"].values)
    limits = _span(np.concatenate([rows["mean"], rows["observed"]]), 2)
    ax.set(xlim=limits, ylim=limits)
    legend(ax, "upper left")
    return ax


def _class_map(result: xr.DataTree, rows: xr.Dataset, ax: Axes | None) -> Axes:
    names, points = rows["input"].values.tolist(), rows["inputs"].values
    ax = prepared(ax, "Most probable class, paler where unsure", *names)
    across, up = np.meshgrid(*(_span(column, 48) for column in points.T))
    table = pd.DataFrame(np.column_stack([across.ravel(), up.ravel()]), columns=names)
    classes = read_predictor(result).distribution(table)
    assert isinstance(classes, Classes)
    p, colours = classes.probabilities, np.array([to_rgb(colour) for colour in PALETTE])
    lead = np.diff(np.sort(p)[:, -2:])
    image = (1 - 0.4 * lead * (1 - colours[p.argmax(axis=1)])).reshape(*across.shape, 3)
    extent = across.min(), across.max(), up.min(), up.max()
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="bilinear")
    labels, observed = rows["class"].values, rows["observed"].values
    handles = [
        ax.plot(*points[observed == label].T, color=colour, **dots(len(points)))[0]
        for label, colour in zip(labels, PALETTE, strict=False)
    ]
    legend(ax, handles=handles, labels=[literal(label, 40) for label in labels])
    return ax


def _confusion(rows: xr.Dataset, ax: Axes | None) -> Axes:
    part = "Held-out" if rows["held_out"].any() else "Training"
    rows = _least_seen(rows)
    observed = rows["observed"].values
    predicted = rows["class"].values[rows["probability"].values.argmax(axis=1)]
    labels = pd.Series([*observed, *predicted]).value_counts().index
    shown = sorted(labels[:MOST_CLASSES])
    counts = pd.crosstab(observed, predicted).reindex(index=shown, columns=shown, fill_value=0)
    which = "class" if len(shown) == len(labels) else f"class, the {len(shown)} commonest"
    ax = prepared(ax, f"{part} rows by {which}", "predicted", "observed")
    shares = counts.to_numpy() / np.maximum(counts.to_numpy().sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, BLUES, vmin=0, vmax=1.3)
    ax.set_anchor((0.75, 0.5))  # the square leaves room for the names
    for row, column in zip(*np.nonzero(shares), strict=True):
        colour = "white" if shares[row, column] > 0.6 else INK
        ax.text(column, row, counts.iat[row, column], color=colour, ha="center", va="center")
    across = down = [literal(label, 24) for label in shown]
    if max(map(len, across)) * len(shown) > 36:  # too long to stand side by side
        across = [str(number + 1) for number in range(len(shown))]
        down = [f"{label} ({number})" for label, number in zip(down, across, strict=True)]
    ax.set_xticks(range(len(shown)), across)
    ax.set_yticks(range(len(shown)), down)
    return ax


def _rows(ax: Axes, rows: xr.Dataset, x: Array, y: Array) -> None:
    held_out = rows["held_out"].values == 1
    trained_colour = INK if ax.images else GREY
    for part, colour, label in (
        (~held_out, trained_colour, "training"),
        (held_out, ORANGE, "held out"),
    ):
        if part.any():
            ax.plot(x[part], y[part], color=colour, label=label, **dots(len(x)))


def _least_seen(rows: xr.Dataset) -> xr.Dataset:
    """The held-out rows, if there are any."""
    return rows.isel(row=rows["held_out"].values == rows["held_out"].values.max())


def _span(values: Array, n_points: int) -> Array:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.08 * (high - low or 1)
    return np.linspace(low - margin, high + margin, n_points)
