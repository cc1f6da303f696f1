"""For a linear model the approximation is exact, so closed forms test the whole path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm

import evidence_fw as ef

ALPHA, BETA = 0.7, 3.0


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def problem(n_targets, n_rows=30, n_inputs=4):
    rng = np.random.default_rng(n_targets)
    x = rng.normal(size=(n_rows, n_inputs))
    y = x @ rng.normal(size=(n_inputs, n_targets)) + rng.normal(size=(n_rows, n_targets))
    return x, 5 + y * np.arange(1, n_targets + 1)


def covariance(x, y, alpha, beta):
    """Of one centred target, in its own units, before any data is seen."""
    design = np.c_[standardised(x), np.ones(len(x))]
    return y.var() * design @ design.T / alpha + np.eye(len(x)) / beta


def log_evidence(x, y, alpha, betas):
    return sum(
        multivariate_normal.logpdf(t - t.mean(), cov=covariance(x, t, alpha, beta))
        for t, beta in zip(y.T, betas, strict=True)
    )


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"schedule": "classic"},
        {"curvature": "data_space"},
        {"curvature": "kronecker", "optimizer": "lm"},
    ],
    ids=["fast", "classic", "data space", "kronecker"],
)
def test_log_evidence_at_fixed_alpha_and_beta(n_targets, settings):
    x, y = problem(n_targets)
    model = ef.EvidenceRegressor(hidden=(), alpha=ALPHA, beta=BETA, **settings).fit(x, y)
    assert model.log_evidence_ == pytest.approx(
        log_evidence(x, y, ALPHA, [BETA] * n_targets), rel=1e-9
    )


@pytest.mark.parametrize("n_targets", [1, 3])
def test_reestimation_finds_the_evidences_maximum(n_targets):
    x, y = problem(n_targets)
    model = ef.EvidenceRegressor(hidden=(), prior="single", n_members=1).fit(x, y)
    best = minimize(
        lambda logs: -log_evidence(x, y, np.exp(logs[0]), np.exp(logs[1:])), np.zeros(1 + n_targets)
    )
    assert model.log_evidence_ == pytest.approx(-best.fun, abs=1e-4)
    assert_allclose(model.noise_std_, np.exp(-best.x[1:] / 2), rtol=1e-3)


# With more inputs than rows the leverages are near one, which magnifies rounding errors.
@pytest.mark.parametrize(
    ("n_inputs", "error"), [(4, 1e-10), (50, 1e-6)], ids=["dense", "data space"]
)
def test_leave_one_out_equals_refitting(n_inputs, error):
    x, y = problem(1, n_inputs=n_inputs)
    y = y[:, 0]
    loo = ef.EvidenceRegressor(hidden=(), alpha=ALPHA, beta=BETA).fit(x, y).result_["loo"]
    joint, centred = covariance(x, y, ALPHA, BETA), y - y.mean()
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        gain = np.linalg.solve(joint[rest][:, rest], joint[rest, row])
        refitted = norm(gain @ centred[rest], np.sqrt(joint[row, row] - gain @ joint[rest, row]))
        assert loo["log_density"].values[row] == pytest.approx(
            refitted.logpdf(centred[row]), abs=error
        )
        assert loo["pit"].values[row, 0] == pytest.approx(refitted.cdf(centred[row]), abs=error)
