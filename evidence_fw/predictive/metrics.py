"""How well a predictive distribution describes observed values."""

import numpy as np
from numpy.typing import ArrayLike

from evidence_fw.predictive import Classes, Distribution


def score(distribution: Distribution, y: ArrayLike) -> dict[str, float]:
    """The mean log-likelihood per row, with accuracy, or with RMSE and the 90% intervals' coverage.

    Several targets are pooled.
    """
    scores = {"log_likelihood": distribution.log_prob(y).mean()}
    if isinstance(distribution, Classes):
        scores["accuracy"] = np.mean(distribution.mode == np.ravel(np.asarray(y)))
    else:
        errors = np.ravel(np.asarray(y, dtype=float)) - distribution.mean.ravel()
        scores["rmse"] = np.sqrt(np.mean(errors**2))
        scores["coverage_90"] = np.mean(np.abs(distribution.cdf(y) - 0.5) <= 0.45)
    return {name: float(value) for name, value in scores.items()}
