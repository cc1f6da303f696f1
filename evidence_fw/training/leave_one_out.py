"""Leave-one-out predictions from the linearised posterior, with no refitting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.curvature import Posterior
from evidence_fw.model import Data
from evidence_fw.predictive import Density, Distribution, mix


@dataclass(frozen=True)
class LeaveOneOut:
    log_density: Array  # (rows,)
    leverage: Array  # (rows,) how many of the well-determined weights the row determines
    influence: Array  # (rows,) the squared move of the weights without it, in posterior widths
    pit: Array | None  # (rows, targets) the cumulative probability of the observed value


def leave_one_out(posteriors: Sequence[Posterior], data: Data) -> LeaveOneOut:
    log_density, leverage, influence = np.zeros((3, len(data)))
    pit = None if posteriors[0].model.likelihood.is_categorical else np.empty(data.y.shape)
    for rows in row_chunks(len(data), 4 * len(posteriors)):
        part = data[rows]
        members, leverages, influences = zip(*(_without(p, part) for p in posteriors), strict=True)
        leverage[rows], influence[rows] = np.mean(leverages, axis=0), np.mean(influences, axis=0)
        distribution = mix(members)
        if pit is not None and isinstance(distribution, Density):
            log_density[rows], pit[rows] = distribution.log_prob(part.y), distribution.cdf(part.y)
        else:
            labels = part.y.argmax(axis=1) if part.y.shape[1] > 1 else part.y[:, 0]
            log_density[rows] = distribution.log_prob(labels)
    return LeaveOneOut(log_density, leverage, influence, pit)


def _without(posterior: Posterior, data: Data) -> tuple[Distribution, Array, Array]:
    """Take each row's curvature out of its outputs' covariance, and undo its pull on their mean."""
    likelihood = posterior.model.likelihood
    mean, covariance = posterior.output_moments(data.x)
    pull = data.counts[:, None] * likelihood.gradient(mean, data.y)
    hat = covariance @ (data.counts[:, None, None] * likelihood.fisher(mean, data.y))
    leverage = np.einsum("nkk->n", hat)
    # Only rounding or an approximate curvature can put a row's leverage at one or above.
    kept = np.eye(mean.shape[1]) - hat / np.maximum(_radius(hat, leverage) + 1e-9, 1)[:, None, None]
    widened = np.linalg.solve(kept, covariance)
    move = np.einsum("nkl,nl->nk", widened, pull)
    return likelihood.predictive(mean + move, widened), leverage, (move * pull).sum(axis=1)


def _radius(hat: Array, trace: Array) -> Array:
    """The largest eigenvalue where it may reach one; elsewhere the trace, which bounds it."""
    radius, doubtful = trace.copy(), trace > 0.999
    radius[doubtful] = np.abs(np.linalg.eigvals(hat[doubtful])).max(axis=1)
    return radius
