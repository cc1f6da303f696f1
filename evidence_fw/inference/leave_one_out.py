"""Leave-one-out predictions from the linearised posterior, with no refitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.curvature import Posterior
from evidence_fw.predictive import Distribution, mix, stack
from evidence_fw.rows import Data


@dataclass(frozen=True)
class LeaveOneOut:
    distribution: Distribution  # of each row's target, given all the other rows
    leverage: Array  # (rows,) how many of the well-determined weights the row determines
    influence: Array  # (rows,) the squared move of the weights without it, in posterior widths

    def log_density(self, data: Data) -> Array:
        return self.distribution.log_score(data)


def leave_one_out(posteriors: Sequence[Posterior], data: Data) -> LeaveOneOut:
    members = []
    for posterior in map(replace, posteriors):  # copies, so that each one's cached work is freed
        chunks = row_chunks(len(data), posterior.model.network.n_outputs**2)
        parts, leverages, influences = zip(
            *(_without(posterior, data[c]) for c in chunks), strict=True
        )
        members.append(LeaveOneOut(stack(parts), np.hstack(leverages), np.hstack(influences)))
    return LeaveOneOut(
        mix([member.distribution for member in members]),
        np.mean([member.leverage for member in members], axis=0),
        np.mean([member.influence for member in members], axis=0),
    )


def _without(posterior: Posterior, data: Data) -> tuple[Distribution, Array, Array]:
    """Take each row's curvature out of its outputs' covariance, and undo its pull on their mean."""
    likelihood = posterior.model.likelihood
    mean, covariance = posterior.output_moments(data.x)
    once = np.minimum(data.counts, 1)[:, None]  # a row that counts twice loses one of the two
    pull = once * likelihood.gradient(mean, data)
    hat = covariance @ (once[:, None] * likelihood.fisher(mean, data))
    leverage = np.einsum("nkk->n", hat)
    # Only rounding or an approximate curvature can put a row's leverage at one or above.
    kept = np.eye(mean.shape[1]) - hat / np.maximum(_radius(hat) + 1e-9, 1)[:, None, None]
    widened = covariance / kept if mean.shape[1] == 1 else np.linalg.solve(kept, covariance)
    move = np.einsum("nkl,nl->nk", widened, pull)
    return likelihood.predictive(mean + move, widened), leverage, (move * pull).sum(axis=1)


def _radius(hat: Array) -> Array:
    """The largest eigenvalue where it may reach one; elsewhere a bound on it."""
    radius = np.sqrt(np.abs(np.einsum("nkl,nlk->n", hat, hat)))
    if hat.shape[1] > 1 and (doubtful := radius > 0.999).any():
        radius[doubtful] = np.abs(np.linalg.eigvals(hat[doubtful])).max(axis=1)
    return radius
