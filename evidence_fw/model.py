"""A model is a network, a likelihood and a prior; here they meet the data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.likelihoods import Likelihood
from evidence_fw.network import Network, Trace
from evidence_fw.predictive import Distribution
from evidence_fw.priors import Prior
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Model:
    """Weights with the hyperparameters they belong to: alpha in the prior, beta in the likelihood.

    The loss is the negative log-likelihood of the data plus the penalty `w'Aw / 2`.
    """

    network: Network
    likelihood: Likelihood
    prior: Prior
    weights: Array

    def traces(self, data: Data, numbers_per_row: int = 0) -> Iterator[tuple[Trace, Data]]:
        """Forward passes over chunks of rows, sized for the caller's work on each."""
        for rows in row_chunks(len(data), numbers_per_row + 4 * self.network.n_units):
            yield self.network.forward(self.weights, data.x[rows]), data[rows]

    def outputs(self, x: Array) -> Array:
        chunks = row_chunks(len(x), 4 * self.network.n_units)
        return np.concatenate([self.network.forward(self.weights, x[r]).outputs for r in chunks])

    def distribution(self, x: Array) -> Distribution:
        """The prediction of these weights alone, with no allowance for their uncertainty."""
        mean = self.outputs(x)
        certain = np.broadcast_to(0.0, (*mean.shape, mean.shape[1]))
        return self.likelihood.predictive(mean, certain)

    @property
    def penalty(self) -> float:
        return 0.5 * float(self.prior.precision @ self.weights**2)

    def loss(self, data: Data) -> float:
        losses = self.likelihood.loss(self.outputs(data.x), data)
        return self.penalty + float(data.counts @ losses)

    def loss_and_gradient(self, data: Data) -> tuple[float, Array]:
        loss, gradient = self.penalty, self.prior.precision * self.weights
        for trace, rows in self.traces(data):
            losses, slopes = self.likelihood.loss_and_gradient(trace.outputs, rows)
            loss += float(rows.counts @ losses)
            gradient += trace.gradient(rows.counts[:, None] * slopes)
        return loss, gradient

    def hessian_vector(self, data: Data, direction: Array) -> Array:
        """The exact Hessian of the loss times `direction`."""
        product = self.prior.precision * direction
        for trace, rows in self.traces(data):
            product += trace.hessian_vector(
                direction,
                rows.counts[:, None] * self.likelihood.gradient(trace.outputs, rows),
                rows.counts[:, None, None] * self.likelihood.hessian(trace.outputs, rows),
            )
        return product
