"""Members of one kind, with their predictions for the rows that they did without."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.auto.folds import Folds
from evidence_fw.fitted.members import Member
from evidence_fw.inference.evidence import Fit
from evidence_fw.inference.leave_one_out import LeaveOneOut, without_each


@dataclass(frozen=True)
class Evidence:
    log_likelihood: float = np.nan
    log_occam: float = np.nan
    log_hyperprior: float = 0.0
    gamma: float = np.nan
    n_weights: float = np.nan

    @property
    def log_evidence(self) -> float:
        return self.log_likelihood + self.log_occam

    @property
    def support(self) -> float:
        """The log evidence, less the price of having fitted the hyperparameters."""
        return self.log_evidence + self.log_hyperprior


@dataclass(frozen=True)
class Fitted:
    member: Member
    evidence: Evidence  # from all the rows
    fit: Fit | None = None  # of a network
    seen: float = 1.0  # the share of the rows that its cycles saw


@dataclass
class Family:
    label: str
    ranked: Evidence  # on the rows that the candidates are compared on
    members: list[Fitted] = field(default_factory=list)
    left_out: list[LeaveOneOut] = field(default_factory=list)  # by fold; it may lack the last ones

    def scores(self, folds: Folds, n_folds: int) -> Array:
        """The log density of each row of the first folds."""
        parts = self.left_out[:n_folds]
        return np.concatenate([part.log_density(folds.of_fold(k)) for k, part in enumerate(parts)])


def predicted_without(
    finished: Any, before: Any, folds: Folds, fold: int, whole: bool
) -> LeaveOneOut:
    """A member's honest prediction for its fold, which played no part in its hyperparameters.

    The `finished` posterior has seen the fold, so each row is taken out of it in turn. Where rows
    depend on one another that is not enough, and `before()` gives the posterior without the fold.
    """
    rows = folds.of_fold(fold)
    left_out = without_each(finished, rows, whole)
    return (
        replace(left_out, distribution=before().distribution(rows.x))
        if folds.keeps_out
        else left_out
    )
