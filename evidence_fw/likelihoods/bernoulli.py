"""Independent yes-or-no targets, each with a logit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices, like
from evidence_fw.predictive import Classes
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    for_classes: ClassVar[bool] = True

    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        odds, y = np.exp(-np.abs(outputs)), like(outputs, rows.y)  # of the less likely answer
        losses = np.log1p(odds) + (np.maximum(outputs, 0) - y * outputs)
        return losses.sum(axis=1), np.where(outputs > 0, 1, odds) / (1 + odds) - y

    def hessian(self, outputs: Array, rows: Data) -> Array:
        odds = np.exp(-np.abs(outputs))
        return diagonal_matrices(odds / (1 + odds) ** 2)

    def predictive(self, mean: Array, covariance: Array) -> Classes:
        """Two classes from a single logit: the first is the reference, with a logit of zero."""
        return Classes.of_logits(
            np.pad(mean, [(0, 0), (1, 0)]), np.pad(covariance, [(0, 0), (1, 0), (1, 0)])
        )
