"""The posterior from the full (weights, weights) Hessian."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh, solve_triangular

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.curvature.base import Curvature, Posterior
from evidence_fw.curvature.hessian import data_hessian, summed_hessian
from evidence_fw.curvature.sandwich import Sandwich
from evidence_fw.curvature.triangular import (
    cholesky,
    inverse_diagonal,
    inverse_from_cholesky,
    solve_with_cholesky,
)
from evidence_fw.model import Model
from evidence_fw.network import Trace
from evidence_fw.rows import Data


@dataclass(frozen=True)
class DensePosterior(Posterior):
    factor: Array  # lower triangular, H = factor @ factor.T

    @property
    def log_determinant(self) -> float:
        log_h = 2 * np.log(self.factor.diagonal(), dtype=float).sum()
        return float(log_h - np.log(self.model.prior.precision).sum())

    @cached_property
    def gamma(self) -> Array:
        prior = self.model.prior
        return prior.total(1 - prior.precision * inverse_diagonal(self.factor))

    def solve(self, vector: Array) -> Array:
        return solve_with_cholesky(self.factor, vector)

    def _solve_each(self, vectors: Array) -> Array:
        return vectors @ inverse_from_cholesky(self.factor)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        white = rng.standard_normal((len(self.factor), n))
        return self.model.weights + solve_triangular(self.factor, white, lower=True, trans="T").T

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self.model.network, inverse_from_cholesky(self.factor))

    def _output_covariance(self, trace: Trace) -> Array:
        return self._sandwich(trace)

    @property
    def _numbers_per_row(self) -> int:
        return self.model.network.n_outputs * self.model.network.n_units

    @property
    def _dtype(self) -> np.dtype:
        return self.factor.dtype


class Dense(Curvature):
    """Holds `hd`. Negative eigenvalues are set to zero here, for evidence and prediction alike."""

    def __init__(self, hd: list[Array], may_be_indefinite: bool = False) -> None:
        self.hd = [self._clipped(part) for part in hd] if may_be_indefinite else hd

    @classmethod
    def at(cls, model: Model, data: Data, exact: bool = False) -> "Dense":
        return cls(data_hessian(model, data, exact, n_threads=1), may_be_indefinite=exact)

    def posterior(self, model: Model) -> DensePosterior:
        return DensePosterior(model, cholesky(full_hessian(self.hd, model)))

    def stiffness(self, model: Model) -> float:
        diagonal = model.likelihood.scales @ [part.diagonal() for part in self.hd]
        return float((diagonal / model.prior.precision).sum())

    def _gamma_by_part(self, posterior: Posterior) -> Array:
        assert isinstance(posterior, DensePosterior)
        covariance = inverse_from_cholesky(posterior.factor).ravel(order="K")
        return posterior.model.likelihood.scales * [covariance @ part.ravel() for part in self.hd]

    def _clipped(self, hd: Array) -> Array:
        values, vectors = eigh(hd, driver="evd")
        rounding = len(hd) * np.finfo(float).eps * np.abs(values).max()
        self.negative_eigenvalues += int((values < -rounding).sum())
        root = vectors * np.sqrt(np.maximum(values, 0))
        return root @ root.T


class Summed(Curvature):
    """The Gauss-Newton `beta*hd` for several betas, without the cost of a matrix for each.

    It passes over the rows again where the betas change, and to share gamma out among them.
    """

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data, self.matrix = model, data, summed_hessian(model, data)

    def posterior(self, model: Model) -> DensePosterior:
        if np.array_equal(model.likelihood.scales, self.model.likelihood.scales):
            h = self.matrix.copy()
        else:
            h = summed_hessian(replace(self.model, likelihood=model.likelihood), self.data)
        h.flat[:: len(h) + 1] += model.prior.precision
        return DensePosterior(model, cholesky(h))

    def stiffness(self, model: Model) -> float:
        return float((self.matrix.diagonal() / model.prior.precision).sum())

    def _gamma_by_part(self, posterior: Posterior) -> Array:
        return gamma_from_leverage(posterior, self.data)


def gamma_from_leverage(posterior: Posterior, data: Data) -> Array:
    """The number of weights that each beta's targets determine: the sum of their leverages."""
    likelihood = posterior.model.likelihood
    leverage = np.zeros(likelihood.n_outputs)
    for chunk in row_chunks(len(data), likelihood.n_outputs**2, at_least=1024):
        rows = data[chunk]
        outputs, covariance = posterior.output_moments(rows.x)
        fisher = likelihood.fisher(outputs, rows)
        leverage += rows.counts @ np.einsum("nkl,nkl->nk", covariance, fisher)
    return np.bincount(likelihood.part, leverage)


def full_hessian(hd: list[Array], model: Model) -> Array:
    """`h = beta*hd + A` from a cached `hd`."""
    first, *others = model.likelihood.scales.tolist()
    h = first * hd[0]
    for beta, part in zip(others, hd[1:], strict=True):
        h += beta * part
    h.flat[:: len(h) + 1] += model.prior.precision
    return h
