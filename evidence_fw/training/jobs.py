"""The training of one network, as a value that can be costed and sent to another process."""

from dataclasses import dataclass

import numpy as np

from evidence_fw.curvature.forms import choose_form, numbers_needed
from evidence_fw.model import Data
from evidence_fw.training.candidates import Candidate
from evidence_fw.training.evidence import Fit, maximise_evidence
from evidence_fw.training.schedule import Schedule


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    data: Data
    schedule: Schedule
    seed: tuple[int, ...]

    def run(self) -> Fit:
        rng = np.random.default_rng(self.seed)
        model = self.candidate.start(self.data, rng)
        return maximise_evidence(model, self.data, self.schedule, rng)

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
        """A rough guess, for a typical core."""
        size = self._numbers[1]
        return 0.02 + 1e-9 * size * (len(self.data) + size**0.5)
