"""Hard cases with more known of each row: errors, batches, limits, counts and several targets."""

import numpy as np
from cases_messy import N_TEST, fit, reported, scores
from scipy.stats import nbinom, norm

import evidence_fw as ef


def known_errors(rng, seed):
    x, error = rng.uniform(size=(200 + N_TEST, 1)), rng.choice([0.03, 0.3], 200 + N_TEST)
    truth = np.sin(6 * x[:, 0])
    y, weights = truth + rng.normal(0, error), error[:200] ** -2
    model = fit(x[:200], y[:200], seed, y_std=error[:200])
    weighted = fit(x[:200], y[:200], seed, sample_weight=weights / weights.mean())
    for name, fitted in ("y_std", model), ("weights", weighted):
        yield f"RMSE with {name}", np.sqrt(np.mean((fitted.predict(x) - truth) ** 2))
    inside = abs(model.predict_distribution(x, y_std=error).cdf(y) - 0.5) < 0.45
    for size in 0.03, 0.3:
        yield f"90% coverage at an error of {size}", inside[200:][error[200:] == size].mean()


def batches(rng, seed):
    def draw(n_batches):
        batch = np.repeat(np.arange(n_batches), 5)
        x = np.c_[rng.normal(size=(len(batch), 1)), rng.normal(size=(n_batches, 2))[batch]]
        offsets = rng.normal(size=n_batches)
        y = (
            np.sin(2 * x[:, 0])
            + 0.4 * (offsets / offsets.std())[batch]
            + rng.normal(0, 0.05, len(x))
        )
        return x, y, batch

    (x, y, batch), (new_x, new_y, _) = draw(40), draw(400)
    model = fit(x, y, seed, groups=batch)
    found = scores(model, new_x, new_y)
    yield "noise over the truth", model.noise_std_ / 0.05
    yield "batch scatter over the truth", model.group_std_ / 0.4
    yield "relevance of the useless inputs", model.relevance_.iloc[1:].max()
    yield "90% coverage of new batches", found["coverage_90"]
    yield "reported less test score", reported(model) - found["log_likelihood"]


def censoring(rng, seed):
    x = rng.uniform(-1, 1, (200, 2))
    median = 2 * x[:, 0] + np.sin(2 * x[:, 1])
    y = median + rng.normal(0, 0.3, 200)
    limit = np.quantile(y, 0.6)
    model = fit(x, np.minimum(y, limit), seed, censored=y > limit)
    low, high = model.predict_distribution(x[median > limit]).quantile([0.05, 0.95])
    beyond = median[median > limit]
    yield (
        "true medians past the limit that lie in their interval",
        np.mean((low < beyond) & (beyond < high)),
    )


def counts(rng, seed):
    x = rng.normal(size=(300 + N_TEST, 3))
    truth = nbinom(3, 3 / (3 + np.exp(1 + 0.8 * x[:, 0])))
    y = truth.rvs(random_state=rng)
    model = fit(x[:300], y[:300], seed)
    yield "counts are chosen", "counts" in str(model.result_["fit/model"].values)
    yield (
        "score below the truth",
        truth.logpmf(y)[300:].mean() - scores(model, x[300:], y[300:])["log_likelihood"],
    )


def partial_targets(rng, seed):
    x = rng.normal(size=(200 + N_TEST, 2))
    y = np.c_[np.sin(2 * x[:, 0]), x[:, 0] * x[:, 1]] + rng.normal(0, 0.2, (len(x), 2))
    partial = np.where((np.arange(200) < 151)[:, None] & [False, True], np.nan, y[:200])
    errors = [
        np.std(fit(x[rows], partial[rows], seed).predict(x[200:])[:, 0] - y[200:, 0])
        for rows in (slice(200), slice(151, 200))
    ]
    yield "RMSE of the full target, over that from whole rows", errors[0] / errors[1]


def correlated_targets(rng, seed):
    y = rng.normal(size=(600 + N_TEST, 2))
    x = y.sum(axis=1, keepdims=True) + rng.normal(0, 0.011, (len(y), 1))
    turn = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    for name, kind in ("MDN", ef.MixtureDensityRegressor), ("default", ef.EvidenceRegressor):
        density = kind(random_state=seed).fit(x[:600], y[:600]).predict_distribution(x[600:])
        sums = density[:50].sample(2000, seed).sum(axis=2)
        width = np.median(np.diff(np.quantile(sums, [0.05, 0.95], axis=0), axis=0))
        yield f"width of A + B over the exact one, {name}", width / (2 * norm.ppf(0.95) * 0.011)
        by_hand = scores(
            kind(random_state=seed).fit(x[:600], y[:600] @ turn), x[600:], y[600:] @ turn
        )
        found = density.scores(y[600:])
        yield (
            f"score less that of rotating by hand, {name}",
            found["log_likelihood"] - by_hand["log_likelihood"],
        )
        yield f"joint 90% coverage, {name}", found["joint_coverage_90"]


CASES = (known_errors, batches, censoring, counts, partial_targets, correlated_targets)
