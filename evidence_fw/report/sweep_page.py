"""The report on a sweep."""

from contextlib import suppress
from typing import Any

import pandas as pd
import xarray as xr

from evidence_fw.errors import InputError
from evidence_fw.report.comparison import plot_evidence, plot_held_out, plot_occam
from evidence_fw.report.fit import plot_fit
from evidence_fw.report.page import provenance, render
from evidence_fw.report.privacy import without_paths
from evidence_fw.report.style import page_figure
from evidence_fw.report.surface import plot_surface
from evidence_fw.results.storage import read_result
from evidence_fw.results.view import Result
from evidence_fw.studies.comparison import CRITERIA, disagreement, jobs_table, over_seeds, rank
from evidence_fw.tables import Table, tabulate

MOST_GROUPS = 4  # with figures; the jobs of the others are listed
MOST_JOBS = 2000
SCORES = ("loo_log_likelihood", "test_log_likelihood", "test_rmse", "test_accuracy")


def sweep_page(sweep: xr.Dataset) -> str:
    """One self-contained HTML page about the Dataset of `open_sweep`."""
    sweep = without_paths(sweep)
    jobs, tables = jobs_table(sweep), rank(sweep)
    failed = jobs[jobs["status"] == "failed"].groupby("error", sort=False)["name"]
    failures = failed.agg(**{"first job": "first", "jobs": "size"}).reset_index()
    listed = [
        table.assign(group=number if len(tables) > 1 else None, rank=table.index + 1)
        for number, table in enumerate(tables, 1)
    ]
    every_job = pd.concat(listed or [jobs[:0]]).rename(columns={"name": "job"})
    names = "group", "rank", "job", "log_evidence", *SCORES, "gamma", "chosen"
    return render(
        "sweep.html",
        name=sweep.attrs["name"],
        criterion=CRITERIA[sweep.attrs["rank_by"]],
        swept={sweep[d].attrs.get("setting", d): sweep[d].values.tolist() for d in sweep.dims},
        counts=jobs["status"].value_counts().to_dict(),
        n_jobs=len(jobs),
        n_groups=len(tables),
        groups=[_group(sweep, table) for table in tables[:MOST_GROUPS]],
        failures=tabulate(failures, "first job", "jobs", "error", at_most=50),
        every_job=tabulate(every_job, *names, at_most=MOST_JOBS),
    )


def ranking_table(sweep: xr.Dataset, jobs: pd.DataFrame) -> Table:
    """The settings of one group of comparable jobs, best first."""
    settings = over_seeds(jobs, sweep.attrs["rank_by"])
    settings = settings.reset_index().assign(rank=range(1, len(settings) + 1))
    settings["setting"] = settings["setting"].replace("", "every job")
    terms = "log_evidence", "log_evidence_std", "log_bayes_factor", "log_likelihood", "log_occam"
    seeds = ["n_seeds"] if len(jobs) > len(settings) else []
    return tabulate(settings, "rank", "setting", *terms, *SCORES, *seeds)


def _group(sweep: xr.Dataset, jobs: pd.DataFrame) -> dict[str, Any]:
    own = sweep.where(sweep["comparable"] == jobs["comparable"][0], drop=True)
    best, settings = read_result(jobs["folder"][0]), over_seeds(jobs, sweep.attrs["rank_by"])
    figures = []
    if len(settings) > 1:
        figures += [page_figure(plot_evidence, own), page_figure(plot_occam, own)]
    if len(jobs) > 1:
        figures.append(page_figure(plot_held_out, own))
    with suppress(InputError):  # most sweeps are not over alpha and beta
        figures.insert(0, page_figure(plot_surface, own.squeeze()))
    return {
        "result": Result(best),
        "best": jobs.iloc[0],
        "ranking": ranking_table(sweep, jobs),
        "disagreement": disagreement(jobs),
        "figures": figures,
        "fit": page_figure(plot_fit, best),
        "provenance": provenance(Result(best)),
    }
