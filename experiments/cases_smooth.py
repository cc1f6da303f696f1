"""Hard cases on clean tables: few rows, useless inputs, several answers."""

import warnings

import numpy as np
from scipy.signal import find_peaks
from scipy.stats import norm
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evidence_fw as ef

N_TEST = 2000
REGRESSORS = {"default": ef.EvidenceRegressor, "MDN": ef.MixtureDensityRegressor}


def fitted(kind, x, y, seed, **settings):
    """Fit to all but the last N_TEST rows."""
    return kind(random_state=seed, **settings).fit(x[:-N_TEST], y[:-N_TEST])


def held_out(model, x, y):
    return model.predict_distribution(x[-N_TEST:]).scores(y[-N_TEST:])


def coverage(x, y, seed):
    for name, kind in REGRESSORS.items():
        yield f"90% coverage, {name}", held_out(fitted(kind, x, y, seed), x, y)["coverage_90"]


def sine_of_20_rows(rng, seed):
    x = rng.uniform(0, 1, (20 + N_TEST, 1))
    return coverage(x, np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.1, len(x)), seed)


def three_of_50_inputs_linear(rng, seed):
    x = rng.normal(size=(100 + N_TEST, 50))
    return coverage(x, x[:, :3] @ [2, -1, 0.7] + rng.normal(0, 0.5, len(x)), seed)


def three_of_50_inputs_curved(rng, seed):
    x = rng.normal(size=(100 + N_TEST, 50))
    y = np.sin(1.5 * x[:, 0]) + 0.5 * x[:, 1] ** 2 + x[:, 2] + rng.normal(0, 0.3, len(x))
    return coverage(x, y, seed)


def pure_noise(rng, seed):
    x, y = rng.normal(size=(200 + N_TEST, 10)), rng.normal(size=200 + N_TEST)
    for name, kind in REGRESSORS.items():
        ours = held_out(fitted(kind, x, y, seed), x, y)["log_likelihood"]
        yield f"log-likelihood below the truth, {name}", norm.logpdf(y[-N_TEST:]).mean() - ours


def friedman(rng, seed):
    x, y = datasets.make_friedman1(500, noise=1, random_state=seed)
    for name, kind in REGRESSORS.items():
        model = kind(random_state=seed).fit(x, y)
        first = np.argsort(-model.relevance_.to_numpy())[:5]
        yield f"the five used inputs rank first, {name}", set(first) == set(range(5))
        yield f"noise found over true noise, {name}", model.noise_std_


def inverse_problem(rng, seed):
    t = rng.uniform(0, 1, 500)
    x = (t + 0.3 * np.sin(2 * np.pi * t) + rng.uniform(-0.1, 0.1, len(t)))[:, None]
    model, grid = ef.MixtureDensityRegressor(random_state=seed).fit(x, t), np.linspace(0, 1, 101)
    density = np.exp(model.predict_distribution(np.full((len(grid), 1), 0.5)).log_prob(grid))
    peaks, _ = find_peaks(density, prominence=density.max() / 5)  # ripples are no modes
    yield "three or more components", model.n_components_ >= 3
    yield "three modes in the middle", len(peaks) == 3
    peaks = (
        ef.EvidenceRegressor(random_state=seed).fit(x, t).predict_distribution([[0.5]]).modes(0.05)
    )
    yield "three modes, default regressor", (peaks.masses > 0).sum() == 3


def zero_in_half_the_rows(rng, seed):
    x = rng.normal(size=(400 + N_TEST, 3))
    y = np.maximum(x[:, 0] + 0.5 * x[:, 1] + rng.normal(0, 0.5, len(x)), 0)
    model = fitted(ef.MixtureDensityRegressor, x, y, seed)
    log_density = model.predict_distribution(x[-N_TEST:]).log_prob(y[-N_TEST:])
    yield "lowest log density", log_density.min()
    yield "highest log density", log_density.max()


def outliers(rng, seed):
    x, y = datasets.make_friedman1(400 + N_TEST, noise=1, random_state=seed)
    spoiled = y.copy()
    spoiled[:20] += rng.choice([-1, 1], 20) * rng.uniform(5, 20, 20) * y.std()
    clean = held_out(fitted(ef.EvidenceRegressor, x, y, seed), x, y)["rmse"]
    for likelihood in ("gaussian", "auto"):
        model = fitted(ef.EvidenceRegressor, x, spoiled, seed, likelihood=likelihood)
        yield f"RMSE over a clean fit's, {likelihood}", held_out(model, x, y)["rmse"] / clean


def classification(rng, seed):
    names = ("iris", "wine", "breast_cancer", "digits")
    sets = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    sets["moons"] = datasets.make_moons(500, noise=0.2, random_state=seed)
    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss"))
    for name, (x, y) in sets.items():
        x, new_x, y, new_y = train_test_split(x, y, stratify=y, random_state=seed)
        ours = ef.EvidenceClassifier(random_state=seed).fit(x, y)
        with warnings.catch_warnings(action="ignore"):
            peer.fit(x, y)
        yield f"log loss on {name}", log_loss(new_y, ours.predict_proba(new_x))
        yield f"log loss on {name}, logistic regression", log_loss(new_y, peer.predict_proba(new_x))


CASES = (
    sine_of_20_rows,
    three_of_50_inputs_linear,
    three_of_50_inputs_curved,
    pure_noise,
    friedman,
    inverse_problem,
    zero_in_half_the_rows,
    outliers,
    classification,
)
