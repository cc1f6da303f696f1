"""The Gaussian mixture of a mixture density network.

The outputs are the logits, the centres (component by component), then the log variances: one per
component if spherical, as in Netlab, or else one per component and target.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.likelihoods.base import Likelihood, diagonal_matrices
from evidence_fw.likelihoods.categorical import softmax_curvature
from evidence_fw.predictive import Density
from evidence_fw.rows import Data

# Keeps squared errors over variances, and their squares, within floating point.
LOG_VARIANCE_LIMIT = 150.0
LEAST_STD = 1e-4


class Components(NamedTuple):
    weights: Array  # (rows, components)
    log_weights: Array
    centres: Array  # (rows, components, targets), as are the rest
    variances: Array
    free: Array  # the share of a variance above its floor, which is d log(variance) / d output


@dataclass(frozen=True)
class Mixture(Likelihood):
    n_components: int
    covariance: str  # "spherical" or "diagonal"
    floor: Array  # (n_targets,) added to every variance, so that no component can collapse
    # No prediction's variance exceeds this. Where a component has no weight, nothing else holds it.
    ceiling: Array | float = np.inf
    # (n_components,) false for a component that explains no row, which predictions leave out.
    in_use: Array | bool = True

    learns_noise: ClassVar[bool] = True

    @property
    def _n_variances(self) -> int:
        return 1 if self.covariance == "spherical" else self.n_targets

    @property
    def n_outputs(self) -> int:
        return self.n_components * (1 + self.n_targets + self._n_variances)

    @property
    def output_names(self) -> list[str]:
        sizes = {"logit": 1, "centre": self.n_targets, "log variance": self._n_variances}
        return [name for name, size in sizes.items() for _ in range(self.n_components * size)]

    def starting_biases(self, y: Array, rng: np.random.Generator) -> Array:
        """Equal weights, and centres spread over the targets' quantiles.

        The components start narrow: a broad start explains the signal away as noise.
        """
        levels = (np.arange(self.n_components) + 0.5) / self.n_components
        centres = np.quantile(y, levels, axis=0, method="inverted_cdf")
        centres[:, 1:] = rng.permuted(centres[:, 1:], axis=0)
        log_variances = np.full((self.n_components, self._n_variances), -2.5)
        return np.concatenate([np.zeros(self.n_components), centres.ravel(), log_variances.ravel()])

    def layer_around(self, fresh: Array, mean_layer: Array, beta: float) -> Array:
        """An output layer that spreads a `fresh` one's components over the noise around a mean."""
        _, centre_at, spread_at = self._positions()
        layer = fresh / np.sqrt(beta)
        layer[centre_at] += mean_layer
        layer[spread_at, -1] = -np.log(beta * self.n_components)
        return layer

    def components(self, outputs: Array) -> Components:
        logits, centres, log_variances = self._split(outputs)
        excess = np.exp(log_variances.clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT))
        variances = excess + self.floor
        log_total, weights = _normalised(logits)
        return Components(weights, logits - log_total, centres, variances, excess / variances)

    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        hidden_errors = rows.extras.get("hidden_errors")
        parts = self.components(outputs)
        loss, shares = _responsibilities(parts, rows.y)
        centre, spread = (shares[:, :, None] * score for score in _scores(parts, rows.y))
        if hidden_errors is not None:
            terms = 0.5 * hidden_errors / parts.variances
            loss, spread = loss + terms.sum(axis=(1, 2)), spread - terms * parts.free
        return loss, self._join(parts.weights - shares, centre, spread)

    def hessian(self, outputs: Array, rows: Data) -> Array:
        """The components' mean curvature, less the covariance of their gradients (Louis)."""
        parts = self.components(outputs)
        _, shares = _responsibilities(parts, rows.y)
        centre, spread = _scores(parts, rows.y)
        share, free = shares[:, :, None], parts.free
        hessian = self._complete_data(
            parts, share / parts.variances, share * (0.5 * free**2 + spread * (1 - 2 * free))
        )
        owner, centre_at, spread_at = self._positions()
        hessian[:, centre_at, spread_at] = hessian[:, spread_at, centre_at] = -share * centre * free
        gradients = self._join(-np.ones_like(shares), centre, spread)
        coupling = softmax_curvature(shares)[:, owner[:, None], owner]
        return hessian - gradients[:, :, None] * coupling * gradients[:, None, :]

    def fisher(self, outputs: Array, rows: Data) -> Array:
        """The Fisher information if each row's component were known, weighted by its chance."""
        parts = self.components(outputs)
        share = _responsibilities(parts, rows.y)[1][:, :, None]
        return self._complete_data(parts, share / parts.variances, 0.5 * share * parts.free**2)

    def reestimated(self, outputs: Array, rows: Data, gamma: Array) -> Self:
        rows_explained = rows.counts @ _responsibilities(self.components(outputs), rows.y)[1]
        return replace(self, in_use=rows_explained >= min(0.5, rows_explained.max()))

    def hidden_errors(self, outputs: Array, rows: Data, covariance: Array) -> Array:
        _, centre_at, _ = self._positions()
        shares = _responsibilities(self.components(outputs), rows.y)[1]
        return np.asfortranarray(shares[:, :, None] * covariance[:, centre_at, centre_at].clip(0))

    def predictive(self, mean: Array, covariance: Array) -> Density:
        """Averages over the centres. Doing so for logits and variances too gains nothing."""
        parts, (_, centre_at, _) = self.components(mean), self._positions()
        of_centres = covariance[:, centre_at[:, :, None], centre_at[:, None, :]]
        variances = np.minimum(parts.variances, self.ceiling)
        weights = _normalised(np.where(self.in_use, parts.log_weights, -np.inf))[1]
        return Density.of_model(weights, parts.centres, variances, of_centres)

    def _complete_data(self, parts: Components, centre: Array, spread: Array) -> Array:
        """Matrices with the softmax's curvature for the logits and a diagonal for the rest."""
        matrices = diagonal_matrices(self._join(np.zeros_like(parts.log_weights), centre, spread))
        logits = slice(self.n_components)
        matrices[:, logits, logits] = softmax_curvature(parts.weights)
        return matrices

    def _split(self, outputs: Array) -> tuple[Array, Array, Array]:
        m, end = self.n_components, self.n_components * (1 + self.n_targets)
        return (
            outputs[:, :m],
            outputs[:, m:end].reshape(-1, m, self.n_targets),
            outputs[:, end:].reshape(-1, m, self._n_variances),
        )

    def _join(self, logits: Array, centres: Array, spreads: Array) -> Array:
        """The reverse of `_split` for derivatives: a shared variance sums over the targets."""
        if self.covariance == "spherical":
            spreads = spreads.sum(axis=2)
        blocks = [block.reshape(len(logits), -1).T for block in (logits, centres, spreads)]
        return np.concatenate(blocks).T

    def _positions(self) -> tuple[Array, Array, Array]:
        """Each output's component; the outputs of each (component, target)'s centre and spread."""
        _, (centre_at,), (spread_at,) = self._split(np.arange(self.n_outputs)[None])
        index = np.arange(self.n_components)
        owner = np.r_[index, index.repeat(self.n_targets), index.repeat(self._n_variances)]
        return owner, centre_at, np.broadcast_to(spread_at, centre_at.shape)


def variance_floor(y: Array, counts: Array) -> float:
    """The least variance a component may have, for one standardised target.

    Without it a component shrinks onto any repeated value. On a grid, the floor keeps density times
    spacing below one. A value that many rows share off any grid widens it by the chance of a tie.
    """
    gaps = np.diff(np.unique(y.round(9)))
    if not len(gaps):
        return LEAST_STD**2
    std = max(gaps.min() / np.sqrt(2 * np.pi), 0.1 * chance_of_tie(y, counts), LEAST_STD)
    return float(f"{std**2:.3g}")  # rounded, so that it is the same in any units


def chance_of_tie(y: Array, counts: Array) -> float:
    """The chance that two observations have the same value."""
    mass = np.bincount(np.unique(y.round(9), return_inverse=True)[1], counts)
    return max(mass @ (mass - 1), 0) / counts.sum() ** 2


def _responsibilities(parts: Components, y: Array) -> tuple[Array, Array]:
    """The loss, (rows,), and each component's posterior probability, (rows, components)."""
    squares = (y[:, None] - parts.centres) ** 2
    terms = squares / parts.variances + np.log(2 * np.pi * parts.variances)
    joint = parts.log_weights - 0.5 * terms.sum(axis=2)
    log_total, shares = _normalised(joint)
    return -log_total[:, 0], shares


def _normalised(log_terms: Array) -> tuple[Array, Array]:
    """Each row's log-sum-exp and softmax, in one pass: this is most of an MDN's training time."""
    largest = log_terms.max(axis=1, keepdims=True)
    terms = np.exp(log_terms - largest)
    total = terms.sum(axis=1, keepdims=True)
    return largest + np.log(total), terms / total


def _scores(parts: Components, y: Array) -> tuple[Array, Array]:
    """Derivatives of each component's own loss by its centres and by its log variances."""
    residual = parts.centres - y[:, None]
    centre = residual / parts.variances
    return centre, 0.5 * (1 - centre * residual) * parts.free
