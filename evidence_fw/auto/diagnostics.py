"""Signs that a fit should not be taken at its word. A sound fit gives no message."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from evidence_fw.arrays import Array
from evidence_fw.inference.evidence import Fit
from evidence_fw.inference.schedule import OUT_OF_CYCLES
from evidence_fw.predictive import Density, Quantity, mix
from evidence_fw.rows import Data

FALSE_ALARMS = 0.01  # the chance that one test of the residuals fires on Gaussian noise
MAX_ROWS = 2000  # beyond this the tests would flag departures too small to matter
TRY_MDN = "a mixture density network (model=mdn, MixtureDensityRegressor) should do better."


def diagnose(fits: Sequence[Fit], data: Data, pit: Array | None) -> list[str]:
    """`pit` holds the leave-one-out cumulative probabilities, for real targets."""
    messages = []
    if unfinished := sum(fit.stop_reason == OUT_OF_CYCLES for fit in fits):
        messages.append(
            f"{unfinished} of {len(fits)} networks stopped at the cycle limit while the evidence "
            "was still rising; a higher max_cycles may improve the fit."
        )
    rows = slice(None, None, -(-len(data) // MAX_ROWS))
    x, models = data.x[rows], [fit.posterior.model for fit in fits]
    members = [model.distribution(x) for model in models]
    if _members_disagree(members):
        messages.append(
            "The committee's networks disagree on the training rows by more than the noise. The "
            "error bars include that spread, but the evidence and relevance are uncertain."
        )
    distribution = mix(members)
    is_mixture = models[0].likelihood.learns_noise
    if pit is not None and isinstance(distribution, Density) and not is_mixture and len(x) >= 30:
        scores = ndtri(np.clip(pit[rows], 1e-6, 1 - 1e-6))
        # Residuals of noise-free data are the fit's own error, which has no reason to be Gaussian.
        noisy = np.flatnonzero(distribution.noise_std[0] > 1e-3)
        level = FALSE_ALARMS / max(len(noisy), 1)
        if any(_p_constant_spread(scores[:, k], x, distribution.mean[:, k]) < level for k in noisy):
            messages.append(f"The noise level changes with the inputs; {TRY_MDN}")
        elif any(_p_gaussian_shape(scores[:, k]) < level for k in noisy):
            messages.append(
                f"The residuals are skewed, heavy-tailed or multimodal; {TRY_MDN} "
                "A few wild values call for the student_t likelihood."
            )
    return messages


def _members_disagree(members: list) -> bool:
    if isinstance(members[0], Quantity):
        spread = np.var([member.mean for member in members], axis=0).mean(axis=0)
        noise = np.mean([member.noise_variance for member in members], axis=(0, 1))
        return bool((spread > noise + 1e-6).any())
    votes = np.array([member.mode for member in members])
    gaps = np.ptp([member.probabilities for member in members], axis=0).max(axis=1)
    return bool(np.mean((votes != votes[0]).any(axis=0) & (gaps > 0.5)) > 0.1)


def _p_constant_spread(scores: Array, x: Array, mean: Array) -> float:
    """Koenker's test of the residuals' size against a quadratic in each input and in the fit."""
    size = np.abs(scores) - np.abs(scores).mean()
    p_values = [1.0]
    for column in [mean, *x.T]:
        ranks = np.searchsorted(np.sort(column), column) / len(column)
        basis = np.vander(ranks, 3)
        coefficients, _, rank, _ = np.linalg.lstsq(basis, size, rcond=1e-9)
        if rank > 1:
            explained = size @ basis @ coefficients / (size @ size + 1e-300)
            p_values.append(chdtrc(rank - 1, max(len(size) * explained, 0)))
    return min(p_values) * len(p_values)


def _p_gaussian_shape(scores: Array) -> float:
    """Jarque and Bera's test, from skewness and kurtosis."""
    z = (scores - scores.mean()) / (scores.std() + 1e-300)
    return chdtrc(2, len(z) / 6 * (np.mean(z**3) ** 2 + (np.mean(z**4) - 3) ** 2 / 4))
