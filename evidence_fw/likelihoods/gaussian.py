"""Gaussian noise of precision beta: one beta per target, or one for all."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices
from evidence_fw.predictive import Density
from evidence_fw.rows import Data

# Targets are standardised. Noise-free data would otherwise drive beta to infinity.
BETA_RANGE = (1e-2, 1e12)
STARTING_BETA = 100.0


@dataclass(frozen=True)
class Gaussian(Likelihood):
    beta: Array  # (n_targets,), or (1,) when shared

    @property
    def scales(self) -> Array:
        return self.beta

    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        residual = outputs - rows.y
        gradient = self.beta * residual
        return 0.5 * (gradient * residual - np.log(self.beta / (2 * np.pi))).sum(axis=1), gradient

    def hessian(self, outputs: Array, rows: Data) -> Array:
        return diagonal_matrices(np.broadcast_to(self.beta, outputs.shape))

    def reestimated(self, outputs: Array, rows: Data, gamma: Array) -> Self:
        return self.with_squared_errors(
            rows.counts @ (outputs - rows.y) ** 2, rows.counts.sum(), gamma
        )

    def with_squared_errors(self, squares: Array, n_rows: float, gamma: Array) -> Self:
        """MacKay's update `beta = (N - gamma) / (2 E_D)`, from each target's summed squares."""
        n, squares = n_rows * np.bincount(self.part), np.bincount(self.part, squares) + 1e-300
        # Kronecker curvature can put gamma above N. EM's slower update has the same fixed point.
        beta = np.where(gamma < n, (n - gamma) / squares, n / (squares + gamma / self.beta))
        return replace(self, beta=np.clip(beta, *BETA_RANGE))

    def predictive(self, mean: Array, covariance: Array) -> Density:
        noise = np.broadcast_to(1 / self.beta, mean.shape)
        return Density.of_model(
            np.ones((len(mean), 1)), mean[:, None], noise[:, None], covariance[:, None]
        )
