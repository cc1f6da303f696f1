"""Student-t noise, which takes little notice of outliers. Beta is one over its squared scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln, softmax

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import diagonal_matrices
from evidence_fw.likelihoods.gaussian import Gaussian
from evidence_fw.predictive import Density
from evidence_fw.rows import Data

# The t is a mixture of Gaussians over their precision, here relative to beta and on a grid.
LOG_PRECISIONS = np.linspace(-14, 2, 21)


@dataclass(frozen=True)
class StudentT(Gaussian):
    freedom: float = 4.0

    def _trust(self, outputs: Array, rows: Data) -> Array:
        """Each observation's expected precision over beta: about one, near zero for an outlier."""
        return (self.freedom + 1) / (self.freedom + self.beta * (outputs - rows.y) ** 2)

    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        nu, residual = self.freedom, outputs - rows.y
        log_peak = 0.5 * np.log(self.beta / nu) - betaln(0.5, nu / 2)
        losses = (nu + 1) / 2 * np.log1p(self.beta * residual**2 / nu) - log_peak
        return losses.sum(axis=1), self.beta * self._trust(outputs, rows) * residual

    def hessian(self, outputs: Array, rows: Data) -> Array:
        nu, trust = self.freedom, self._trust(outputs, rows)
        return diagonal_matrices(self.beta * trust * (2 * trust * nu / (nu + 1) - 1))

    def fisher(self, outputs: Array, rows: Data) -> Array:
        """The Fisher information, shared out among the rows by their trust."""
        nu = self.freedom
        return diagonal_matrices(self.beta * self._trust(outputs, rows) * (nu + 1) / (nu + 3))

    def reestimated(self, outputs: Array, rows: Data, gamma: Array) -> Self:
        fitted = self
        for _ in range(10):  # the trust depends on beta in turn
            squares = rows.counts @ (fitted._trust(outputs, rows) * (outputs - rows.y) ** 2)
            fitted = fitted.with_squared_errors(squares, rows.counts.sum(), gamma)
        return fitted

    def predictive(self, mean: Array, covariance: Array) -> Density:
        """A row's targets share one precision here, which leaves each one's own density exact."""
        weights = softmax(self.freedom / 2 * (LOG_PRECISIONS - np.exp(LOG_PRECISIONS)))
        shape = (len(mean), len(weights), self.n_targets)
        return Density.of_model(
            np.broadcast_to(weights, shape[:2]),
            np.broadcast_to(mean[:, None], shape),
            np.broadcast_to(np.exp(-LOG_PRECISIONS)[:, None] / self.beta, shape),
            covariance[:, None],
        )
