"""The predictive distribution of a class label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.predictive.density import choose

# MacKay's pi / 8 averages over a Gaussian. Where classes are nearly separable the true posterior is
# skewed towards larger margins, and that average is far too timid.
MODERATION = 0.02


@dataclass(frozen=True)
class Classes:
    probabilities: Array  # (rows, classes)
    labels: Array  # (classes,)

    BY_ROW: ClassVar = ("probabilities",)

    @classmethod
    def of_logits(cls, mean: Array, covariance: Array) -> "Classes":
        """The softmax, with the margin between each pair of classes moderated by its variance."""
        own = np.einsum("nkk->nk", covariance)
        variance = np.maximum(own[:, :, None] + own[:, None, :] - 2 * covariance, 0)
        margins = (mean[:, :, None] - mean[:, None, :]) / np.sqrt(1 + MODERATION * variance)
        wins = np.einsum("nkk->nk", softmax(-margins, axis=2))
        return cls(wins / wins.sum(axis=1, keepdims=True), np.arange(mean.shape[1]))

    @classmethod
    def mix(cls, members: Sequence["Classes"]) -> "Classes":
        """The members' probabilities, averaged with equal weights."""
        return cls(np.mean([member.probabilities for member in members], axis=0), members[0].labels)

    def narrowed(self, factors: Array) -> "Classes":
        """Sharper probabilities: the one factor is a temperature."""
        return replace(
            self, probabilities=softmax(np.log(self.probabilities + 1e-300) / factors, 1)
        )

    def doubted(self, doubt: Array) -> "Classes":
        """Each row's probabilities, with a share `doubt` spread evenly over the classes."""
        even = 1 / len(self.labels)
        return replace(
            self, probabilities=even + (1 - doubt[:, None]) * (self.probabilities - even)
        )

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def mode(self) -> Array:
        """The most probable label, (rows,)."""
        return self.labels[self.probabilities.argmax(axis=1)]

    def log_prob(self, y: ArrayLike) -> Array:
        """The log probability of each row's label; minus infinity for one not in training."""
        labels = np.ravel(np.asarray(y))
        if len(labels) != len(self):
            raise InputError(f"Expected labels for {len(self)} rows; got shape {np.shape(y)}.")
        with np.errstate(divide="ignore"):
            return np.log((self.probabilities * (labels[:, None] == self.labels)).sum(axis=1))

    def sample(self, n: int = 1, random_state: int | np.random.Generator | None = None) -> Array:
        """`n` independent labels for each row, (n, rows)."""
        return self.labels[choose(self.probabilities, n, np.random.default_rng(random_state))]
