import numpy as np
import pytest
from scipy.stats import multivariate_normal

import evidence_fw as ef
from evidence_fw.studies import evidence_surface


def rows(n_targets=1):
    random = np.random.default_rng(0)
    x = random.normal([3, -1], [2, 0.1], (40, 2))
    y = 5 + 7 * np.sin(x[:, :n_targets]) + random.normal(0, [1, 0.1][:n_targets], (40, n_targets))
    return x, y


def fitted(x, y, sample_weight=None, **settings):
    model = ef.EvidenceRegressor(n_members=1, random_state=0, **settings)
    return model.fit(x, y, sample_weight=sample_weight)


def gaussian_process(y, features, mean, prior_variance, noise_variance):
    """The evidence of a linear model, in the space of the observations."""
    covariance = (features * prior_variance) @ features.T + noise_variance * np.eye(len(y))
    return multivariate_normal(mean * np.ones(len(y)), covariance).logpdf(y)


def standardised_with_bias(x):
    return np.column_stack([(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))])


def test_a_linear_model_has_the_closed_form_everywhere():
    x, y = rows()
    model = fitted(x, y, hidden=(), prior="single")
    alphas, betas = [1e-3, 0.5, 200], [0.01, 0.3]
    features = y.std() * standardised_with_bias(x)
    expected = [
        [gaussian_process(y[:, 0], features, y.mean(), 1 / alpha, 1 / beta) for beta in betas]
        for alpha in alphas
    ]
    surface = evidence_surface(model, x, y, alphas, betas)
    np.testing.assert_allclose(surface["log_evidence"], expected, rtol=1e-9)


def test_several_alphas_and_betas_are_scaled_together():
    x, y = rows(n_targets=2)
    model = fitted(x, y, hidden=(), prior="ard")
    fit = model.result_["fit"].dataset.sel(member=0)
    alpha = fit["alpha"].sel(group=["input: x0", "input: x1", "output biases"]).values
    expected = sum(
        gaussian_process(
            t, t.std() * standardised_with_bias(x), t.mean(), 1 / (9 * alpha), 1 / (0.5 * beta)
        )
        for t, beta in zip(y.T, fit["beta"].values, strict=True)
    )
    surface = evidence_surface(model, x, y, alpha=9, beta=0.5)
    assert surface["log_evidence"].item() == pytest.approx(expected, rel=1e-9)
    assert surface["alpha"].long_name == "factor on each alpha"


def test_a_network_has_the_evidence_of_its_linearisation():
    x, y = rows()
    model = fitted(x, y, hidden=3, prior="single", max_cycles=2)  # well short of a minimum
    net, inputs = model.predictor_.posteriors[0].model, model.predictor_.network_inputs(x)

    def predict(weights):
        return y.mean() + y.std() * net.network.forward(weights, inputs).outputs[:, 0]

    steps = 1e-6 * np.eye(len(net.weights))
    jacobian = (
        np.array([predict(net.weights + s) - predict(net.weights - s) for s in steps]).T / 2e-6
    )
    mean = predict(net.weights) - jacobian @ net.weights
    surface = evidence_surface(model, x, y, alpha=3, beta=0.2)
    expected = gaussian_process(y[:, 0], jacobian, mean, 1 / 3, 1 / 0.2)
    assert surface["log_evidence"].item() == pytest.approx(expected, rel=1e-6)


def test_the_path_is_the_history_and_ends_at_the_peak():
    x, y = rows()
    y[3] = np.nan
    counts = 1 + np.arange(40) % 3
    model = fitted(x, y, counts, hidden=(), prior="single")
    surface = evidence_surface(model, x, y, sample_weight=counts)
    peak = surface.isel(surface["log_evidence"].argmax(...))
    assert peak["log_evidence"].item() == pytest.approx(model.log_evidence_, abs=1e-3)
    for name in ("alpha", "beta"):
        path, history = surface[f"path_{name}"].values, model.result_["history"][name].values
        np.testing.assert_allclose(path, history.ravel()[: len(path)])
        assert path[-1] == pytest.approx(peak[name].item())


def test_what_has_no_surface_is_refused():
    x, y = rows()
    model = fitted(x, y, hidden=())
    classifier = ef.EvidenceClassifier(hidden=(), n_members=1).fit(x, y[:, 0] > 5)
    for message, arguments in {
        "not the rows": (model, x[:30], y[:30]),
        "alpha must be positive": (model, x, y, [0, 1]),
        "member must be": (model, x, y, None, None, 1),
        "Gaussian noise": (classifier, x, y),
        "fitted estimator": (ef.EvidenceRegressor(), x, y),
    }.items():
        with pytest.raises(ef.InputError, match=message):
            evidence_surface(*arguments)
