"""The figures of one run, as MLflow and the report show them."""

import xarray as xr
from matplotlib.figure import Figure

from evidence_fw.report.fit import plot_fit
from evidence_fw.report.reliability import plot_calibration, plot_influence
from evidence_fw.report.style import figure_of
from evidence_fw.report.training import plot_history, plot_relevance

MOST_TARGETS = 4


def run_figures(tree: xr.DataTree) -> dict[str, Figure]:
    """By names that are safe as file names. Further targets' fits are `fit_2`, `fit_3`..."""
    figures = {"fit": figure_of(plot_fit, tree)}
    for number, target in enumerate(tree["fit"].dataset["target"].values[1:MOST_TARGETS], 2):
        figures[f"fit_{number}"] = figure_of(plot_fit, tree, target=target)
    plots = {
        "calibration": plot_calibration,
        "relevance": plot_relevance,
        "history": plot_history,
        "influence": plot_influence,
    }
    if (tree["encoding"].dataset["left_out"] == "").sum() < 2:
        del plots["relevance"]
    return figures | {name: figure_of(plot, tree) for name, plot in plots.items()}
