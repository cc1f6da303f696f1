"""What a likelihood must know."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.predictive import Distribution
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Likelihood(ABC):
    """`outputs` is (rows, n_outputs) and `y` is (rows, n_targets), with classes one-hot.

    The fields are numbers, text or arrays, and are what a result file stores.
    """

    n_targets: int

    learns_noise: ClassVar[bool] = False  # the network itself puts out the noise level

    @classmethod
    def name(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    @property
    def output_names(self) -> list[str]:
        """A name per output; the weights into outputs of one name share a prior group."""
        return ["output"] * self.n_outputs

    @property
    def scales(self) -> Array:
        """The factors of the parts of `hd` in the Hessian: beta, where there is one."""
        return np.ones(1)

    @property
    def part(self) -> Array:
        """For each output, the index of the scale that multiplies its curvature."""
        return np.arange(self.n_outputs) % len(self.scales)

    def starting_biases(self, y: Array, rng: np.random.Generator) -> Array:
        """Output biases, (n_outputs,), from which training sets out."""
        return np.zeros(self.n_outputs)

    @abstractmethod
    def loss_and_gradient(self, outputs: Array, rows: Data) -> tuple[Array, Array]:
        """The negative log-likelihood, (rows,), and its derivatives, (rows, n_outputs)."""

    def loss(self, outputs: Array, rows: Data) -> Array:
        return self.loss_and_gradient(outputs, rows)[0]

    def gradient(self, outputs: Array, rows: Data) -> Array:
        return self.loss_and_gradient(outputs, rows)[1]

    @abstractmethod
    def hessian(self, outputs: Array, rows: Data) -> Array:
        """Exact second derivatives of the loss, (rows, n_outputs, n_outputs)."""

    def fisher(self, outputs: Array, rows: Data) -> Array:
        """A positive semi-definite stand-in for `hessian`; the same where the loss is convex."""
        return self.hessian(outputs, rows)

    def reestimated(self, outputs: Array, rows: Data, gamma: Array) -> Self:
        """Update the likelihood's own hyperparameters; `gamma` has one value per scale."""
        return self

    def hidden_errors(self, outputs: Array, rows: Data, covariance: Array) -> Array:
        """For `learns_noise`: the squared errors that fitting has hidden from each row's residual.

        Beta is corrected for them by `N - gamma`. A network that learns the noise level must be
        shown them, or it would take every row that it has fitted for a precise one.
        """
        raise NotImplementedError

    @abstractmethod
    def predictive(self, mean: Array, covariance: Array) -> Distribution:
        """The distribution of `y` when the outputs are Gaussian with these moments, row by row."""


def diagonal_matrices(diagonals: Array) -> Array:
    """(..., k) -> (..., k, k)."""
    return diagonals[..., None] * np.eye(diagonals.shape[-1])
