"""Copying results into an MLflow store. Copying again completes a run and never adds a second."""

import getpass
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr
from mlflow import MlflowException
from mlflow.entities import LoggedModelOutput, Run, RunTag
from mlflow.models import Model
from mlflow.utils.time import get_current_time_millis

from evidence_fw.errors import InputError
from evidence_fw.results.storage import RESULT_FILE
from evidence_fw.studies.comparison import jobs_table, rank
from evidence_fw.workflow.naming import digest
from evidence_fw.workflow.sweep.dataset import open_sweep
from evidence_fw.workflow.sweep.plan import Job, Plan, read_run
from evidence_fw.workflow.sweep.ranking import ranked_text
from evidence_fw.workflow.tracking import records, store
from evidence_fw.workflow.tracking.figures import stage_figures
from evidence_fw.workflow.tracking.model import write_model
from evidence_fw.workflow.tracking.settings import TrackingSettings

ID_TAG = "evidence_fw.id"
PARENT_TAG = "mlflow.parentRunId"


class Mirror:
    def __init__(self, settings: TrackingSettings) -> None:
        self.client, self.experiment = store.connect(settings)
        self._parent: str | None = None
        self._children: dict[str, Run] = {}  # by their ID_TAG
        self._whole: set[str] = set()  # the ids of results that need no more logging

    def log_run(self, folder: Path, tree: xr.DataTree) -> str:
        """The id of the result's run. Its status turns to FINISHED last, so that marks it whole."""
        end = records.finish_time(tree)
        start = end - round(1000 * float(tree["metrics"]["fit_seconds"]))
        run = self._find_or_create(tree.attrs["id"], tree.attrs["name"], start)
        run_id = run.info.run_id
        if run.info.status != "FINISHED":
            tags = records.tags(tree) | {"folder": str(folder)}
            self.client.log_batch(
                run_id,
                records.metrics(tree),
                records.params(records.settings_of(tree)),
                [RunTag(key, value) for key, value in tags.items()],
            )
            self._log_dataset(run_id, tree)
            self.client.log_artifact(run_id, str(folder / RESULT_FILE))
            figures = stage_figures(folder, tree)
            self.client.log_artifacts(run_id, str(figures), "figures")
            self._log_model(run, folder, tree)
            self.client.set_terminated(run_id, "FINISHED", end)
            shutil.rmtree(figures)
        return run_id

    def log_job(self, plan: Plan, job: Job, tree: xr.DataTree | None) -> None:
        """Bring a job's child run up to date with its folder."""
        self._open_sweep(plan)
        outcome, folder = plan.outcome(job), plan.folder / job.folder
        failure_id = plan.id + digest(job.folder)
        if outcome.status == "failed":
            run = self._children[failure_id] = self._find_or_create(failure_id, job.name)
            self.client.log_batch(run.info.run_id, params=records.params(job.point))
            self.client.set_tag(run.info.run_id, "mlflow.note.content", records.note(outcome.error))
            self.client.set_terminated(run.info.run_id, "FAILED")
        elif outcome.finished and outcome.id not in self._whole:
            if failure := self._children.pop(failure_id, None):
                self.client.delete_run(failure.info.run_id)
            self.log_run(folder, tree or read_run(folder))
            self._whole.add(outcome.id)

    def close_sweep(self, plan: Plan) -> str:
        """Give the parent run the ranked table, the best job's scores and its final status."""
        parent, sweep = self._open_sweep(plan), open_sweep(plan.folder)
        jobs, tables, text = jobs_table(sweep), rank(sweep), ranked_text(sweep)
        self.client.set_tag(parent, "mlflow.note.content", records.note(text))
        self.client.set_tag(parent, "folder", str(plan.folder))
        if len(tables) == 1:
            best = tables[0].iloc[0]
            scores = {name: best[name] for name in records.SCORES if name in best}
            self.client.set_tag(parent, "chosen", best["name"])
            self.client.log_batch(parent, records.scalars(scores, get_current_time_millis()))
        self.client.log_text(parent, text, "ranking.txt")
        cut_short, all_failed = (jobs["status"] == "pending").any(), not tables
        status = "KILLED" if cut_short else "FAILED" if all_failed else "FINISHED"
        self.client.set_terminated(parent, status)
        return parent

    def _open_sweep(self, plan: Plan) -> str:
        if self._parent is None:
            self._parent = self._find_or_create(plan.id, plan.name).info.run_id
            self.client.update_run(self._parent, "RUNNING", plan.name)
            children = self._search(PARENT_TAG, self._parent)
            self._children = {run.data.tags.get(ID_TAG, ""): run for run in children}
            self._whole = {
                key for key, run in self._children.items() if run.info.status == "FINISHED"
            }
        return self._parent

    def _find_or_create(self, own_id: str, name: str, start: int | None = None) -> Run:
        tags = {PARENT_TAG: self._parent} if self._parent else {}
        for run in self._search(ID_TAG, own_id):
            if self._parent and PARENT_TAG not in run.data.tags:
                self.client.set_tag(run.info.run_id, PARENT_TAG, self._parent)
            return run
        with suppress(OSError, KeyError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        tags |= {ID_TAG: own_id, "mlflow.source.name": "evidence-fw", "mlflow.source.type": "LOCAL"}
        return self.client.create_run(self.experiment, start, tags, name[:250])

    def _search(self, tag: str, value: str) -> list[Run]:
        if not value.isalnum():  # it comes from a file, and goes into a query
            raise InputError(f"{value!r} is not the id of a run.")
        query, token = f"tags.`{tag}` = '{value}'", None
        runs: list[Run] = []
        while True:
            page = self.client.search_runs([self.experiment], query, page_token=token)
            runs += page
            if not (token := page.token):
                return runs

    def _log_dataset(self, run_id: str, tree: xr.DataTree) -> None:
        try:
            self.client.log_inputs(run_id, [records.dataset(tree)])
        except MlflowException:  # two runs that add the same new table at once collide
            self.client.log_inputs(run_id, [records.dataset(tree)])

    def _log_model(self, run: Run, folder: Path, tree: xr.DataTree) -> None:
        run_id = run.info.run_id
        if earlier := run.outputs and run.outputs.model_outputs:
            model = self.client.get_logged_model(earlier[0].model_id)
        else:
            model = self.client.create_logged_model(self.experiment, "model", run_id)
            self.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
        record = Model(model.artifact_location, run_id, model_id=model.model_id)
        with TemporaryDirectory() as temporary:
            write_model(Path(temporary) / "model", folder / RESULT_FILE, tree, record)
            self.client.log_model_artifacts(model.model_id, str(Path(temporary) / "model"))
        self.client.finalize_logged_model(model.model_id, "READY")
