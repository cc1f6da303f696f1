"""The training of one network, as a value that can be costed and sent to another process."""

from dataclasses import dataclass, replace

import numpy as np

from evidence_fw.auto.candidates import Candidate
from evidence_fw.auto.canonical import rounded
from evidence_fw.curvature.forms import choose_form, numbers_needed
from evidence_fw.inference.evidence import Fit, maximise_evidence, restated
from evidence_fw.inference.schedule import Schedule
from evidence_fw.rows import Data

FIRST_ROWS = 40_000


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    data: Data
    schedule: Schedule
    seed: tuple[int, ...]

    def run(self) -> Fit:
        rng, schedule = np.random.default_rng(self.seed), self.schedule
        data = first = rounded(self.data) if self.candidate.network.hidden else self.data
        if len(data) > 2 * FIRST_ROWS:  # most of the way costs no more than on fewer rows
            first = data[rng.choice(len(data), FIRST_ROWS, replace=False)]
        model = self.candidate.start(first, schedule, rng)
        if not model.network.hidden:  # cheap, and with one optimum that users can check
            schedule = replace(schedule, tolerance=1e-6, patience=2)
        elif self.form == "kronecker":  # its gamma is far too high at first, so beta swings
            schedule = replace(schedule, patience=8)
        if first is not data:
            model = maximise_evidence(model, first, schedule, rng).posterior.model
            schedule = replace(self.schedule, warm_up=1, patience=2)
        fit = restated(maximise_evidence(model, data, schedule, rng), self.data, schedule)
        return replace(fit, posterior=replace(fit.posterior))  # without its cached work

    @property
    def form(self) -> str:
        schedule, network = self.schedule, self.candidate.network
        return choose_form(schedule.curvature, network, len(self.data), schedule.exact_hessian)

    @property
    def bytes_needed(self) -> int:
        return 8 * self._numbers[0]

    @property
    def bytes_kept(self) -> int:
        return 8 * self._numbers[1]

    @property
    def _numbers(self) -> tuple[int, int]:
        n_parts = len(self.candidate.likelihood.scales)
        return numbers_needed(self.form, self.candidate.network, len(self.data), n_parts)

    @property
    def seconds(self) -> float:
        """A rough guess for a typical core, from thirty cycles. It never depends on the machine."""
        n_weights, side = self.candidate.network.n_weights, self._numbers[1] ** 0.5
        if self.form == "kronecker":
            return 1 + 4e-4 * n_weights
        steps = np.clip(2 * len(self.data) / n_weights, 4, 30)
        gradients = steps * len(self.data) * (n_weights + 2000) * 2e-10
        passes = (
            min(len(self.data), 4000) + 2 * side + 200 * (len(self.candidate.likelihood.scales) - 1)
        )
        return 30 * (1e-3 + gradients + 2e-11 * side**2 * passes)


def for_one_network(schedule: Schedule, n_weights: int, n_rows: float) -> Schedule:
    """A large one stops sooner: its last gains help only a committee, which averages noise."""
    if schedule.to_minimum or n_weights < 200:
        return schedule
    return replace(schedule, tolerance=min(max(schedule.tolerance, 10 / n_rows), 0.03), patience=4)
