"""Independent yes-or-no targets, each with a logit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices
from evidence_fw.predictive import Classes
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        return (np.logaddexp(0, outputs) - rows.y * outputs).sum(axis=1), expit(outputs) - rows.y

    def hessian(self, outputs: Array, rows: Data) -> Array:
        return diagonal_matrices(expit(outputs) * expit(-outputs))

    def predictive(self, mean: Array, covariance: Array) -> Classes:
        """Two classes from a single logit: the first is the reference, with a logit of zero."""
        return Classes.of_logits(
            np.pad(mean, [(0, 0), (1, 0)]), np.pad(covariance, [(0, 0), (1, 0), (1, 0)])
        )
