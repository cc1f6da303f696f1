"""A sweep's ranked tables and failures, as plain text."""

import pandas as pd
import xarray as xr

from evidence_fw.studies.comparison import CRITERIA, disagreement, jobs_table, rank

_COLUMNS = {
    "log_evidence": ("log evidence", "{:.1f}"),
    "loo_log_likelihood": ("leave-one-out", "{:.3f}"),
    "test_log_likelihood": ("held out", "{:.3f}"),
    "test_rmse": ("RMSE", "{:.4g}"),
    "test_accuracy": ("accuracy", "{:.1%}"),
    "gamma": ("gamma", "{:.1f}"),
}
_SHOWN = 20


def ranked_text(sweep: xr.Dataset) -> str:
    tables, jobs = rank(sweep), jobs_table(sweep)
    blocks = []
    if len(tables) > 1:
        blocks.append(
            f"The jobs fall into {len(tables)} groups that differ in data, split or "
            "approximation.\nTheir scores cannot be compared, so each group is ranked by itself."
        )
    for table in tables:
        blocks.append(_formatted(table, sweep.attrs["rank_by"], list(map(str, sweep.coords))))
        blocks.append(disagreement(table) or "")
    failed = jobs[jobs["status"] == "failed"]
    for error, group in failed.groupby("error", sort=False):
        names = "; ".join(group["name"][:5]) + ("; ..." if len(group) > 5 else "")
        blocks.append(f"Failed ({len(group)}): {names}\n  {error}")
    return "\n\n".join(filter(None, blocks))


def _formatted(table: pd.DataFrame, by: str, dimensions: list[str]) -> str:
    top = table.head(_SHOWN)
    columns = {"rank": top.index + 1} | {name: top[name].astype(str) for name in dimensions}
    for name, (heading, layout) in _COLUMNS.items():
        if name in top and top[name].notna().any():
            columns[heading] = top[name].map(layout.format)
    widths = {heading: len(heading) + 1 for heading in columns}
    text = pd.DataFrame(columns | {"chosen model": top["chosen"]}).to_string(
        index=False, col_space=widths
    )
    more = f"\n... and {len(table) - _SHOWN:,} more" if len(table) > _SHOWN else ""
    return f"Ranked by {CRITERIA[by]} ({top['approximation'][0]} curvature):\n{text}{more}"
