"""What every form of curvature offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.model import Model
from evidence_fw.network import Trace
from evidence_fw.predictive import Distribution


@dataclass(frozen=True)
class Posterior(ABC):
    """The Gaussian over the weights with mean `model.weights` and precision `H = beta*hd + A`.

    Subclasses add arrays as fields, and those are what a result file stores.
    """

    model: Model

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """`log|H| - log|A|`."""

    @property
    @abstractmethod
    def gamma(self) -> Array:
        """The number of well-determined weights in each group of the prior."""

    @abstractmethod
    def solve(self, vector: Array) -> Array:
        """`inv(H) @ vector`."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draws of the weights, (n, weights)."""

    @abstractmethod
    def _output_covariance(self, trace: Trace) -> Array:
        """`J inv(H) J'` for each row of one chunk."""

    @property
    @abstractmethod
    def _numbers_per_row(self) -> int:
        """The working memory of `_output_covariance`."""

    def output_moments(self, x: Array) -> tuple[Array, Array]:
        """Mean (rows, outputs) and covariance (rows, outputs, outputs) when linearised."""
        network, k = self.model.network, self.model.network.n_outputs
        mean, covariance = np.empty((len(x), k)), np.empty((len(x), k, k))
        for rows in row_chunks(len(x), self._numbers_per_row):
            trace = network.forward(self.model.weights, x[rows])
            mean[rows], covariance[rows] = trace.outputs, self._output_covariance(trace)
        return mean, covariance

    def distribution(self, x: Array) -> Distribution:
        """The prediction, averaged over the weights."""
        return self.model.likelihood.predictive(*self.output_moments(x))


class Curvature(ABC):
    """`hd` at fixed weights, in one part per beta. Nothing here passes over the data again."""

    negative_eigenvalues: int = 0

    @abstractmethod
    def posterior(self, model: Model) -> Posterior:
        """Combine `hd` with the model's alpha and beta."""

    @abstractmethod
    def _gamma_by_part(self, posterior: Posterior) -> Array:
        """`beta_k trace(inv(H) hd_k)` for each part."""

    def gamma_by_part(self, posterior: Posterior) -> Array:
        """The number of weights that each beta's targets determine."""
        if len(posterior.model.likelihood.scales) == 1:
            return posterior.gamma.sum(keepdims=True)
        return self._gamma_by_part(posterior)


def cholesky(matrix: Array) -> Array:
    """The lower factor of a matrix that is positive definite but for rounding."""
    (potrf,) = get_lapack_funcs(["potrf"], [matrix])
    factor, failed = potrf(matrix.T, lower=True)
    if failed:  # rounding errors scale with the diagonal, so this covers them for any beta
        jitter = 8 * len(matrix) * np.finfo(matrix.dtype).eps * matrix.diagonal()
        factor, failed = potrf(matrix.T + np.diag(jitter), lower=True)
    if failed:
        raise np.linalg.LinAlgError("The Hessian is not positive definite.")
    return factor


def inverse_from_cholesky(factor: Array) -> Array:
    (potri,) = get_lapack_funcs(["potri"], [factor])
    lower = potri(factor, lower=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def solve_with_cholesky(factor: Array, vector: Array) -> Array:
    (potrs,) = get_lapack_funcs(["potrs"], [factor])
    return potrs(factor, vector, lower=True)[0]
