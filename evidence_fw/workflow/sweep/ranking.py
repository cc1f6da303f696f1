"""A sweep's ranked tables and failures, as plain text."""

import textwrap
from collections.abc import Sequence

import xarray as xr

from evidence_fw.studies.comparison import jobs_table
from evidence_fw.studies.ranking import Ranking, rankings

_WIDTH = 100


def ranked_text(sweep: xr.Dataset) -> str:
    jobs, blocks = jobs_table(sweep), [tables_text(rankings(sweep))]
    for error, group in jobs[jobs["status"] == "failed"].groupby("error", sort=False):
        names = "; ".join(group["name"][:5]) + ("; ..." if len(group) > 5 else "")
        blocks.append(f"Failed ({len(group)}): {names}\n  {error}")
    return "\n\n".join(filter(None, blocks))


def tables_text(ranked: Sequence[Ranking]) -> str:
    blocks = [
        f"There are {len(ranked)} groups that differ in data, split or approximation.\n"
        "Their scores cannot be compared, so each group is ranked by itself."
    ] * (len(ranked) > 1)
    for ranking in ranked:
        blocks.append(f"{ranking.heading}:\n{ranking.table()}")
        blocks += [textwrap.fill(remark, _WIDTH) for remark in ranking.remarks]
    return "\n\n".join(blocks)
