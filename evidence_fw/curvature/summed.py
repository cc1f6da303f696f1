"""The Gauss-Newton matrix with beta already in it, which costs the same for any number of betas."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.curvature.arrow import ArrowPosterior, loose_outputs
from evidence_fw.curvature.base import Curvature, Posterior
from evidence_fw.curvature.dense import DensePosterior
from evidence_fw.curvature.hessian import summed_hessian
from evidence_fw.curvature.triangular import cholesky
from evidence_fw.model import Model
from evidence_fw.rows import Data

# The weights into untied outputs, and their share of all, from which to eliminate them first.
LEAST_LOOSE, LEAST_SHARE = 200, 1 / 3
NEARLY = 2.0  # the ratio between the changes in two betas that a training step can overlook


class Summed(Curvature):
    """Holds `beta*hd`. It passes over the rows again if several betas change by unequal factors."""

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data, self.matrix = model, data, summed_hessian(model, data)

    def posterior(self, model: Model) -> Posterior:
        gain = model.likelihood.scales / self.model.likelihood.scales
        if np.ptp(gain):
            return self._measured_at(replace(self.model, likelihood=model.likelihood)).posterior(
                model
            )
        return self._posterior(model, float(gain[0]))

    def solver(self, model: Model) -> Callable[[Array], Array]:
        gain = model.likelihood.scales / self.model.likelihood.scales
        if gain.max() > NEARLY * gain.min():
            return self.posterior(model).solve
        return self._posterior(model, float(gain.mean())).solve

    def stiffness(self, model: Model) -> float:
        return float((self.matrix.diagonal() / model.prior.precision).sum())

    @cached_property
    def _n_loose(self) -> int:
        return loose_outputs(self.matrix, self.model.network)

    def _measured_at(self, model: Model) -> "Summed":
        return Summed(model, self.data)

    def _posterior(self, model: Model, gain: float) -> Posterior:
        h, network = gain * self.matrix, model.network
        h.flat[:: len(h) + 1] += model.prior.precision
        if self._n_loose * network.shapes[-1][1] > max(LEAST_LOOSE, LEAST_SHARE * len(h)):
            return ArrowPosterior.of(model, h, self._n_loose)
        return DensePosterior(model, cholesky(h))

    def _gamma_by_part(self, posterior: Posterior) -> Array:
        """The sum of each part's leverages."""
        likelihood = posterior.model.likelihood
        leverage = np.zeros(likelihood.n_outputs)
        for chunk in row_chunks(len(self.data), likelihood.n_outputs**2, at_least=256):
            rows = self.data[chunk]
            outputs, covariance = posterior.output_moments(rows.x)
            leverage += rows.counts @ np.vecdot(covariance, likelihood.fisher(outputs, rows))
        return np.bincount(likelihood.part, leverage)
