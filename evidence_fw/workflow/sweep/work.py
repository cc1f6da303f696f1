"""One job of a sweep, in whichever process runs it. It writes only to its own folder."""

import traceback
from contextlib import suppress
from pathlib import Path

import xarray as xr

from evidence_fw.data.dataset import load_dataset
from evidence_fw.errors import InputError
from evidence_fw.workflow.config.schema import Config
from evidence_fw.workflow.pipeline import fit_once, holding, identity
from evidence_fw.workflow.sweep.plan import Job, Outcome
from evidence_fw.workflow.tracking.figures import stage_figures

TRACEBACK_FILE = "traceback.txt"


def run_job(folder: Path, job: Job, figures: bool = False) -> xr.DataTree | None:
    """The job's result, or None if it failed. Either way its folder says which."""
    with holding(folder):
        try:
            Outcome("started").write(folder)
            config = Config.from_settings(job.settings)
            dataset = load_dataset(config.data)
            if identity(config, dataset) != job.identity:
                raise InputError("The data changed while the sweep was running.")
            tree = fit_once(folder, config, dataset, job.name)
        except InputError as error:
            Outcome("failed", str(error)).write(folder)
        except Exception as error:
            (folder / TRACEBACK_FILE).write_text(traceback.format_exc(), encoding="utf-8")
            Outcome("failed", f"{type(error).__name__}: {error}").write(folder)
        else:
            if figures:
                with suppress(Exception):  # the tracker tries again, and reports the fault
                    stage_figures(folder, tree)
            Outcome.of(tree, folder).write(folder)
            (folder / TRACEBACK_FILE).unlink(missing_ok=True)
            return tree
    return None
