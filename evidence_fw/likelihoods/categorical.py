"""One of several classes, by the softmax of a logit each."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices
from evidence_fw.predictive import Classes
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Categorical(Likelihood):
    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        log_p = log_softmax(outputs, axis=1)
        return -(rows.y * log_p).sum(axis=1), np.exp(log_p) - rows.y

    def hessian(self, outputs: Array, rows: Data) -> Array:
        return softmax_curvature(softmax(outputs, axis=1))

    def predictive(self, mean: Array, covariance: Array) -> Classes:
        return Classes.of_logits(mean, covariance)


def softmax_curvature(p: Array) -> Array:
    """`diag(p) - p p'` for each row."""
    return diagonal_matrices(p) - p[:, :, None] * p[:, None, :]
