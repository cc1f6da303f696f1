"""The predictive density of real targets: for each row, a mixture of Gaussians.

That one form holds a plain network (one component), a mixture density network, heavy-tailed noise
(components of many widths) and any committee of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.errors import InputError
from evidence_fw.predictive.solvers import mixture_mode, mixture_quantile


@dataclass(frozen=True, repr=False)
class Density:
    """Summaries are (rows,) if `flat`, else (rows, targets), in the targets' units."""

    weights: Array  # (rows, components)
    centres: Array  # (rows, components, targets)
    covariances: Array  # (rows, components, targets, targets)
    noise_variance: Array  # (rows, targets): what would remain if the weights were known
    flat: bool = False

    BY_ROW: ClassVar = ("weights", "centres", "covariances", "noise_variance")

    @classmethod
    def of_model(
        cls, weights: Array, centres: Array, noise: Array, centre_covariances: Array
    ) -> "Density":
        """Components with `noise` variances, whose centres are themselves uncertain."""
        identity = np.eye(centres.shape[2])
        # Rounding can leave a variance that the data has all but removed just below zero.
        lowest = np.minimum(np.einsum("nctt->nct", centre_covariances), 0)
        covariances = centre_covariances + (noise - lowest)[..., None] * identity
        return cls(weights, centres, covariances, _total_variance(weights, centres, noise))

    @classmethod
    def mix(cls, members: Sequence["Density"]) -> "Density":
        """The members' densities, averaged with equal weights."""
        return cls(
            np.concatenate([member.weights for member in members], axis=1) / len(members),
            np.concatenate([member.centres for member in members], axis=1),
            np.concatenate([member.covariances for member in members], axis=1),
            np.mean([member.noise_variance for member in members], axis=0),
        )

    def rescaled(self, offset: Array, scale: Array, flat: bool) -> "Density":
        """The density of `offset + scale * y`."""
        return replace(
            self,
            centres=offset + scale * self.centres,
            covariances=np.outer(scale, scale) * self.covariances,
            noise_variance=scale**2 * self.noise_variance,
            flat=flat,
        )

    def narrowed(self, factors: Array) -> "Density":
        """The same centres, with each target's widths multiplied by its factor."""
        return self._respread(covariances=np.outer(factors, factors) * self.covariances)

    def with_tail(self, weight: float, width: float) -> "Density":
        """With one more component at the mean, `width` times as wide as the whole density."""
        centre = _mean(self.weights, self.centres)
        covariance = width**2 * self._variance[..., None] * np.eye(centre.shape[1])
        return self._respread(
            weights=np.c_[(1 - weight) * self.weights, np.full(len(self), weight)],
            centres=np.concatenate([self.centres, centre[:, None]], axis=1),
            covariances=np.concatenate([self.covariances, covariance[:, None]], axis=1),
        )

    def _respread(self, **changes: Any) -> "Density":
        """Other components, with the same share of their variance put down to noise."""
        changed, share = replace(self, **changes), self.noise_variance / self._variance
        return replace(changed, noise_variance=share * changed._variance)

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return "Density(rows={}, components={}, targets={})".format(*self.centres.shape)

    @property
    def scales(self) -> Array:
        """Each component's standard deviations, (rows, components, targets)."""
        return np.sqrt(np.einsum("nctt->nct", self.covariances))

    @property
    def mean(self) -> Array:
        return self._shaped(_mean(self.weights, self.centres))

    @property
    def std(self) -> Array:
        """Noise and model uncertainty together: `std**2 = noise_std**2 + model_std**2`."""
        return self._shaped(np.sqrt(self._variance))

    @property
    def noise_std(self) -> Array:
        return self._shaped(np.sqrt(self.noise_variance))

    @property
    def model_std(self) -> Array:
        return np.sqrt(np.maximum(self.std**2 - self.noise_std**2, 0))

    @property
    def mode(self) -> Array:
        """The most probable value: the highest peak of the density."""
        _, components, targets = self.centres.shape
        scales, modes = self.scales, np.empty_like(self.noise_variance)
        for rows in row_chunks(len(self), components**2 * targets, at_least=1):
            modes[rows] = mixture_mode(self.weights[rows], self.centres[rows], scales[rows])
        return self._shaped(modes)

    def log_prob(self, y: ArrayLike) -> Array:
        """The log density, (rows,), jointly over the targets."""
        residual = self._observed(y)[:, None] - self.centres
        if residual.shape[2] == 1:
            scales = self.scales
            white = residual / scales
        else:
            factors = np.linalg.cholesky(self.covariances)
            scales = np.einsum("nctt->nct", factors)
            white = np.linalg.solve(factors, residual[..., None])[..., 0]
        log_normal = -(0.5 * white**2 + np.log(np.sqrt(2 * np.pi) * scales)).sum(axis=2)
        with np.errstate(divide="ignore"):
            return logsumexp(np.log(self.weights) + log_normal, axis=1)

    def cdf(self, y: ArrayLike) -> Array:
        """Each target's own cumulative probability at `y`."""
        below = ndtr((self._observed(y)[:, None] - self.centres) / self.scales)
        return self._shaped(_mean(self.weights, below))

    def quantile(self, q: ArrayLike) -> Array:
        """Each target's own quantiles, with the shape of `q` in front."""
        levels = np.asarray(q, dtype=float)
        if not np.all((levels > 0) & (levels < 1)):
            raise InputError(f"Quantile levels must lie strictly between 0 and 1; got {levels}.")
        n_rows, components, targets = self.centres.shape
        scales, values = self.scales, np.empty((*levels.shape, n_rows, targets))
        for rows in row_chunks(n_rows, 4 * components):
            for *level, target in np.ndindex(*levels.shape, targets):
                values[(*level, rows, target)] = mixture_quantile(
                    self.weights[rows],
                    self.centres[rows, :, target],
                    scales[rows, :, target],
                    levels[tuple(level)],
                )
        return self._shaped(values)

    def sample(self, n: int = 1, random_state: int | np.random.Generator | None = None) -> Array:
        """`n` independent draws for each row, along a new first axis."""
        rng = np.random.default_rng(random_state)
        chosen = np.arange(len(self)), choose(self.weights, n, rng)
        white = rng.standard_normal((n, *self.noise_variance.shape))
        factors = np.linalg.cholesky(self.covariances)[chosen]
        return self._shaped(self.centres[chosen] + np.einsum("snij,snj->sni", factors, white))

    @property
    def _variance(self) -> Array:
        return _total_variance(self.weights, self.centres, np.einsum("nctt->nct", self.covariances))

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self.flat else values

    def _observed(self, y: ArrayLike) -> Array:
        values, (n_rows, targets) = np.asarray(y, dtype=float), self.noise_variance.shape
        if targets == 1 and values.ndim < 2:
            values = values.reshape(-1, 1)
        if values.shape not in [(n_rows, targets), (1, targets)]:
            raise InputError(
                f"Expected values for {n_rows} rows and {targets} targets; got shape {np.shape(y)}."
            )
        return values


def choose(probabilities: Array, n: int, rng: np.random.Generator) -> Array:
    """`n` column indices, (n, rows), drawn with each row's probabilities."""
    uniform = rng.random((n, len(probabilities)))
    chosen = np.zeros(uniform.shape, dtype=np.int32)
    for edge in np.cumsum(probabilities.T[:-1], axis=0):
        chosen += uniform > edge
    return chosen


def _mean(weights: Array, values: Array) -> Array:
    """Over the components: (rows, components, targets) -> (rows, targets)."""
    return np.einsum("nc,nct->nt", weights, values)


def _total_variance(weights: Array, centres: Array, variances: Array) -> Array:
    return _mean(weights, variances + (centres - _mean(weights, centres)[:, None]) ** 2)
