"""Figures, as functions that return matplotlib axes, and the HTML pages made of them."""

from evidence_fw.report.comparison import plot_evidence, plot_held_out, plot_occam, plot_scores
from evidence_fw.report.effect import plot_effect
from evidence_fw.report.figures import run_figures
from evidence_fw.report.fit import plot_fit
from evidence_fw.report.posterior import plot_posterior
from evidence_fw.report.reliability import plot_calibration, plot_influence
from evidence_fw.report.spectrum import plot_spectrum
from evidence_fw.report.surface import plot_surface
from evidence_fw.report.training import plot_history, plot_relevance

__all__ = [
    "plot_calibration",
    "plot_effect",
    "plot_evidence",
    "plot_fit",
    "plot_held_out",
    "plot_history",
    "plot_influence",
    "plot_occam",
    "plot_posterior",
    "plot_relevance",
    "plot_scores",
    "plot_spectrum",
    "plot_surface",
    "run_figures",
]
