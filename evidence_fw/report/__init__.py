"""Figures, as functions that return matplotlib axes, and the HTML pages made of them."""

from evidence_fw.report.figures import run_figures
from evidence_fw.report.fit import plot_fit
from evidence_fw.report.reliability import plot_calibration, plot_influence
from evidence_fw.report.training import plot_history, plot_relevance

__all__ = [
    "plot_calibration",
    "plot_fit",
    "plot_history",
    "plot_influence",
    "plot_relevance",
    "run_figures",
]
