"""One of several classes, by the softmax of a logit each."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices, like
from evidence_fw.predictive import Classes
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Categorical(Likelihood):
    for_classes: ClassVar[bool] = True

    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        logits, y = outputs - outputs.max(axis=1, keepdims=True), like(outputs, rows.y)
        odds = np.exp(logits)
        total = odds.sum(axis=1)
        return np.log(total) - (y * logits).sum(axis=1), odds / total[:, None] - y

    def hessian(self, outputs: Array, rows: Data) -> Array:
        return softmax_curvature(softmax(outputs, axis=1))

    def predictive(self, mean: Array, covariance: Array) -> Classes:
        return Classes.of_logits(mean, covariance)


def softmax_curvature(p: Array) -> Array:
    """`diag(p) - p p'` for each row."""
    return diagonal_matrices(p) - p[:, :, None] * p[:, None, :]
