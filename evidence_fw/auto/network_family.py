"""Networks of one kind as a family: one for each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from evidence_fw.auto.family import Family, Fitted, predicted_without
from evidence_fw.auto.folds import Folds
from evidence_fw.auto.jobs import Job, how_many_fit
from evidence_fw.auto.search import Trial, evidence_of
from evidence_fw.auto.workers import Workers
from evidence_fw.inference.evidence import Fit, fit_at
from evidence_fw.inference.leave_one_out import LeaveOneOut
from evidence_fw.model import Model


@dataclass(frozen=True)
class Breeder:
    folds: Folds
    whole_rows: bool  # a row that counts several times is left out at once
    run: Workers

    def founded(self, trial: Trial) -> Family:
        """With the trial's own network as its first member, if that saw all but the first fold."""
        family = Family(trial.job.candidate.label, trial.evidence)
        if len(trial.job.data) == len(self.folds.without(0)):
            member, left_out = self._member(trial.job, 0, trial.fit)
            family.members.append(member)
            family.left_out.append(left_out)
        return family

    def enlarge(self, family: Family, like: Job, size: int, starts: Sequence[Model] = ()) -> None:
        """Member k does without fold k, and the folds come round again."""
        places = range(len(family.members), size)
        if not places:
            return
        jobs = [
            replace(like, data=self.folds.without(k % len(self.folds)), seed=(*like.seed, k))
            for k in places
        ]
        if starts:
            jobs = [
                replace(job, start=starts[k % len(starts)])
                for job, k in zip(jobs, places, strict=True)
            ]
        tasks = [
            partial(self._member, job, k % len(self.folds))
            for job, k in zip(jobs, places, strict=True)
        ]
        for member, left_out in self.run(
            tasks, "training the committee", 0.4, how_many_fit(jobs, size)
        ):
            family.members.append(member)
            family.left_out += [left_out] * (len(family.left_out) < len(self.folds))

    def on_all_rows(self, family: Family, like: Job) -> None:
        """Replace the members by one. Without hidden layers they would differ only by their folds."""
        job = replace(like, data=self.folds.data, policy=replace(like.policy, folds=0))
        fit = job.finished(job.run(), job.data)
        family.members = [Fitted(fit.posterior, evidence_of(job, fit), fit)]

    def _member(self, job: Job, fold: int, fit: Fit | None = None) -> tuple[Fitted, LeaveOneOut]:
        fit = fit or job.run()
        done, model = job.finished(fit, self.folds.data), fit.posterior.model
        left_out = predicted_without(
            replace(done.posterior),  # a copy, so that its cached work is freed
            lambda: fit_at(model, job.data, job.schedule).posterior,
            self.folds,
            fold,
            self.whole_rows,
        )
        seen = job.data.counts.sum() / self.folds.data.counts.sum()
        return Fitted(done.posterior, evidence_of(job, done), done, seen), left_out
