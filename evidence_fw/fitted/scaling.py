"""The maps between the user's units and the standardised ones that networks are trained in."""

from dataclasses import dataclass

import numpy as np

from evidence_fw.arrays import Array


@dataclass(frozen=True)
class Scaling:
    offset: Array  # (columns,)
    scale: Array  # (columns,)

    @classmethod
    def fit(cls, values: Array, counts: Array, shared: bool = False) -> "Scaling":
        """Zero mean and unit variance; with `shared`, one scale for all columns."""
        share = counts / counts.sum()
        size = np.maximum(values.max(axis=0), -values.min(axis=0))
        size[size == 0] = 1
        centred = values / size  # so that squares neither overflow nor vanish
        mean = share @ centred
        centred -= mean
        spread = np.sqrt(np.einsum("n,nc,nc->c", share, centred, centred))
        varies = np.ptp(centred, axis=0) > 0
        scale = size * np.where(varies, spread, 1)
        if shared:
            scale[:] = (scale[varies] if varies.any() else scale).max()
        return cls(size * mean, scale)

    def __call__(self, values: Array) -> Array:
        scaled = np.subtract(values, self.offset, order="F")
        scaled /= self.scale
        return scaled


@dataclass(frozen=True)
class Targets:
    """What was predicted: real values with their scaling, or classes."""

    names: tuple[str, ...]
    flat: bool  # given as a vector, so predicted as one
    scaling: Scaling | None = None
    classes: Array | None = None

    @property
    def log_jacobian(self) -> float:
        """What turns one row's standardised log density into the user's units."""
        return 0.0 if self.scaling is None else -float(np.log(self.scaling.scale).sum())

    def encoded(self, y: Array) -> Array:
        """As the likelihood takes them: standardised, or one-hot (one column for two classes)."""
        if self.classes is not None:
            one_hot = (y[:, None] == self.classes).astype(float, order="F")
            return one_hot[:, 1:] if len(self.classes) == 2 else one_hot
        assert self.scaling is not None
        return self.scaling(y.reshape(len(y), -1))
