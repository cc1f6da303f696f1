"""Let the evidence choose among models, then train a committee of the winner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from evidence_fw.likelihoods import Likelihood
from evidence_fw.model import Data
from evidence_fw.network import Network
from evidence_fw.training.candidates import Candidate
from evidence_fw.training.evidence import Fit
from evidence_fw.training.jobs import Job
from evidence_fw.training.schedule import Schedule

# Runs independent fits, in order. It is told what they are for, to report progress.
Runner = Callable[[list[Job], str, float], list[Fit]]


@dataclass(frozen=True)
class Choices:
    """What the user has fixed; None leaves a choice to the evidence."""

    hidden: tuple[int, ...] | None
    activation: str
    prior: str | None
    n_members: int | None
    likelihoods: tuple[Likelihood, ...]
    input_names: tuple[str, ...]
    alpha: float = 1.0

    def candidate(self, hidden: tuple[int, ...] | None, likelihood: Likelihood) -> Candidate:
        n_inputs = 0 if hidden is None else len(self.input_names)
        network = Network(n_inputs, hidden or (), likelihood.n_outputs, self.activation)
        return Candidate(network, likelihood, self.prior or "ard", self.input_names, self.alpha)


@dataclass(frozen=True)
class Committee:
    members: list[tuple[Candidate, Fit]]
    ranking: list[tuple[Candidate, float]]  # with log evidence, best first


def fit_committee(
    choices: Choices, data: Data, schedule: Schedule, seed: int, run: Runner
) -> Committee:
    shapes = [None, (), (4,), (12,), (12, 12)] if choices.hidden is None else [choices.hidden]
    candidates = [choices.candidate(h, kind) for h in shapes for kind in choices.likelihoods]
    fits = run([Job(c, data, schedule, (seed, 0)) for c in candidates], "comparing models", 0.5)
    ranked = sorted(zip(candidates, fits, strict=True), key=lambda pair: -pair[1].kept.log_evidence)
    best = ranked[0][0]
    jobs = [Job(best, data, schedule, (seed, m)) for m in range(1, choices.n_members or 3)]
    members = [ranked[0], *((best, fit) for fit in run(jobs, "training the committee", 1.0))]
    return Committee(members, [(candidate, fit.kept.log_evidence) for candidate, fit in ranked])
