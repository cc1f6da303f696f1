"""Let the evidence choose among models, then gather a committee around its choice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from evidence_fw.auto.candidates import Candidate
from evidence_fw.auto.canonical import merged
from evidence_fw.auto.jobs import Job, for_one_network
from evidence_fw.auto.space import Cell, Choices, Space
from evidence_fw.auto.sparsity import charged_update, log_hyperprior
from evidence_fw.inference.evidence import Fit
from evidence_fw.inference.schedule import Schedule
from evidence_fw.rows import Data

# Runs independent jobs. For progress, it is told their purpose and their share of what remains.
Runner = Callable[[list[Job], str, float], list[Fit]]

SEARCH_ROWS = 10_000  # with many more, models are compared on a sample of this size
MOST_MEMBERS, FEWEST_MEMBERS = 8, 2
CLEAR_LEAD = 3.0  # nats of evidence, a Bayes factor of 20
COMMITTEE_SECONDS = 30  # of estimated work; costly networks get a smaller committee


class Trial(NamedTuple):
    cell: Cell
    candidate: Candidate
    fit: Fit
    log_hyperprior: float

    @classmethod
    def of(cls, cell: Cell, job: Job, fit: Fit) -> "Trial":
        price = log_hyperprior(fit.posterior.model.prior, fit.kept.gamma)
        return cls(cell, job.candidate, fit, 0.0 if job.schedule.fix_alpha else price)

    @property
    def support(self) -> float:
        """The log evidence, less the price of having fitted the alphas."""
        return self.fit.kept.log_evidence + self.log_hyperprior

    @property
    def merit(self) -> float:
        """The worth of a network to a committee.

        The evidence charges one network for all that it could have fitted by chance. A committee
        averages much of that away, so it gets a refund for each well-determined weight.
        """
        return self.support + 1.5 * self.fit.kept.gamma.sum()


@dataclass(frozen=True)
class Committee:
    members: list[Trial]  # best supported first
    ranking: list[Trial]  # each candidate's best restart, best supported first
    n_rows: float  # that the members were trained on, by their counts
    ranked_rows: float  # that the candidates were compared on


def fit_committee(
    choices: Choices, data: Data, schedule: Schedule, seed: int, run: Runner
) -> Committee:
    data = sample = merged(data)
    schedule = replace(schedule, update_alpha=charged_update)
    may_use_kronecker = schedule.curvature in ("auto", "kronecker") and not schedule.exact_hessian
    space = Space(choices, len(data), data.counts.sum(), may_use_kronecker)
    if space.needs_kronecker:
        schedule = replace(schedule, curvature="kronecker")  # for all, so that they compare
    is_open = len(space.first()) > 1
    if choices.n_members == 1 and not is_open:
        network = space.candidate(space.first()[0]).network
        schedule = for_one_network(schedule, network.n_weights, data.counts.sum())
    if is_open and len(data) > 1.5 * SEARCH_ROWS:
        sample = data[np.random.default_rng(seed).choice(len(data), SEARCH_ROWS, replace=False)]
    trials: list[Trial] = []

    def train(cells: list[Cell], rows: Data, purpose: str, share: float) -> list[Trial]:
        jobs = [
            Job(space.candidate(cell), rows, schedule, (seed, len(trials) + index))
            for index, cell in enumerate(cells)
        ]
        return list(map(Trial.of, cells, jobs, run(jobs, purpose, share)))

    untried = space.first() if is_open else []
    while untried:
        trials += train(untried, sample, "comparing models", 0.2)
        near = [cell for leader in _leaders(trials)[:2] for cell in space.beyond(leader)]
        near += space.with_other_prior(_by_support(trials)[0].cell)
        untried = [cell for cell in dict.fromkeys(near) if all(cell != t.cell for t in trials)]

    leaders = _leaders(trials)[:3] if is_open else space.first()
    if sample is not data and space.candidate(leaders[0]).network.hidden:
        leaders = [space.grown(leaders[0])]  # more rows support more weights
    size = _committee_size(choices, Job(space.candidate(leaders[0]), data, schedule, ()))
    at_hand = [trial for trial in trials if sample is data and trial.cell in leaders]
    # Spare restarts let those that found a poor optimum be dropped.
    n_wanted = size * 3 // 2 if at_hand and size >= MOST_MEMBERS else size
    cells = list(islice(cycle(leaders), max(n_wanted - len(at_hand), 0)))
    restarts = train(cells, data, "training the committee", 1.0)

    members = sorted(at_hand + restarts, key=lambda trial: -trial.merit)[:size]
    if rival := is_open and sample is data and _close_rival(trials):
        size = choices.n_members or max(size, 2)
        members[size - size // 2 :] = [rival] * (size // 2)
    compared = _by_support(trials + restarts if sample is data else trials)
    ranking = _by_support(list({t.candidate.label: t for t in reversed(compared)}.values()))
    return Committee(_by_support(members), ranking, data.counts.sum(), sample.counts.sum())


def _by_support(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: -trial.support)


def _leaders(trials: list[Trial]) -> list[Cell]:
    """The evidence settles the likelihood, the prior and whether to have a hidden layer at all.

    Merit ranks the sizes.
    """
    best = _by_support(trials)[0]
    if not best.candidate.network.hidden:
        return [best.cell]
    alike = [t for t in trials if t.cell.likelihood == best.cell.likelihood]
    networks = [t for t in alike if t.cell.prior == best.cell.prior and t.candidate.network.hidden]
    return [trial.cell for trial in sorted(networks, key=lambda trial: -trial.merit)]


def _close_rival(trials: list[Trial]) -> Trial | None:
    """The simplest linear or constant model that the best beats by little. It gets half the say."""
    ranked = _by_support(trials)
    close = [trial for trial in ranked if trial.support > ranked[0].support - CLEAR_LEAD]
    simplest = min(close, key=lambda trial: (trial.cell.size, trial.candidate.prior == "ard"))
    return None if simplest is ranked[0] or simplest.candidate.network.hidden else simplest


def _committee_size(choices: Choices, job: Job) -> int:
    if choices.n_members:
        return choices.n_members
    if not job.candidate.network.hidden:  # restarts would find the same weights
        return 1
    affordable = 2 * int(COMMITTEE_SECONDS / job.seconds / 2)
    return min(max(affordable, FEWEST_MEMBERS), MOST_MEMBERS)
