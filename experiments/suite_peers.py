"""The suite's peers. Each returns quantiles, (levels, rows), or probabilities, (rows, classes)."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn import ensemble, gaussian_process, linear_model
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

LEVELS = np.linspace(0.01, 0.99, 50)
BOOSTING = {"iterations": 600, "learning_rate": 0.08, "depth": 5, "border_count": 64}


def as_numbers(train, test):
    """Labels one-hot, and numbers standardised with their gaps at the mean."""
    table = pd.get_dummies(pd.concat([train, test]), dtype=float).astype(float)
    seen = table[: len(train)]
    spread = seen.std(ddof=0).mask(seen.isin([0, 1]).all(), 1)
    values = ((table - seen.mean()) / spread).loc[:, seen.std() > 0].fillna(0).to_numpy()
    return values[: len(train)], values[len(train) :]


def normal(mean, std):
    return mean + np.outer(ndtri(LEVELS), std)


def ridge(x, y, new):
    return normal(*linear_model.BayesianRidge().fit(x, y).predict(new, return_std=True))


def matern(x, y, new):
    length = np.sqrt(width := x.shape[1])
    kernel = 1.0 * Matern([length] * width if width <= 12 else length, nu=2.5) + WhiteKernel(0.1)
    process = gaussian_process.GaussianProcessRegressor(kernel).fit(x, y)
    return normal(*process.predict(new, return_std=True))


def quantile_forest(x, y, new):
    trees = ensemble.ExtraTreesRegressor(200, min_samples_leaf=3, max_features=0.6, random_state=0)
    weights = np.zeros((len(new), len(x)))
    for tree in trees.fit(x, y).estimators_:
        together = np.equal.outer(tree.apply(new), tree.apply(x))
        weights += together / together.sum(axis=1, keepdims=True)
    return np.transpose([np.quantile(y, LEVELS, weights=w, method="inverted_cdf") for w in weights])


def ngboost(x, y, new):
    from ngboost import NGBRegressor

    fit, stop = np.split(np.arange(len(y)), [len(y) * 4 // 5])
    model = NGBRegressor(learning_rate=0.03, verbose=False, random_state=0)
    model.fit(x[fit], y[fit], x[stop], y[stop], early_stopping_rounds=20)
    return normal(*model.pred_dist(new, max_iter=model.best_val_loss_itr + 1).params.values())


def five_boosters(kind, x, y, **settings):
    """Each with the fifth of the rows on which it stopped."""
    quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    for stop in np.equal.outer(range(5), np.arange(len(y)) % 5):
        model = kind(**BOOSTING, **quiet, **settings, early_stopping_rounds=40)
        yield model.fit(x[~stop], y[~stop], eval_set=(x[stop], y[stop])), stop


def boosted_quantiles(x, y, new):
    from catboost import CatBoostRegressor

    boosters = list(five_boosters(CatBoostRegressor, x, y))
    errors = np.concatenate([y[stop] - model.predict(x[stop]) for model, stop in boosters])
    centre = np.mean([model.predict(new) for model, _ in boosters], axis=0)
    return np.add.outer(np.quantile(errors, LEVELS), centre)


def logistic(x, y, new):
    model = linear_model.LogisticRegressionCV(cv=3, scoring="neg_log_loss")
    return model.fit(x, y).predict_proba(new)


def voting_forest(x, y, new):
    votes = ensemble.RandomForestClassifier(300, random_state=0).fit(x, y).predict_proba(new)
    return votes + 0.01 * (1 / votes.shape[1] - votes)


def boosted_probabilities(x, y, new):
    from catboost import CatBoostClassifier

    settings = (
        {"loss_function": "MultiClass", "classes_count": int(y.max()) + 1} if y.max() > 1 else {}
    )
    boosters = five_boosters(CatBoostClassifier, x, y, **settings)
    return np.mean([model.predict_proba(new) for model, _ in boosters], axis=0)


REGRESSORS = {
    "linear": ridge,
    "forest": quantile_forest,
    "gp": matern,
    "ngboost": ngboost,
    "catboost": boosted_quantiles,
}
CLASSIFIERS = {"linear": logistic, "forest": voting_forest, "catboost": boosted_probabilities}


def peer(name, task, train, y, test):
    x, new = as_numbers(train, test)
    if task == "classification":
        return CLASSIFIERS[name](x, np.unique(y, return_inverse=True)[1], new)
    return y.mean() + y.std() * REGRESSORS[name](x, (y - y.mean()) / y.std(), new)
