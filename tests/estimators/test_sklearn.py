"""The estimators behave as scikit-learn expects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import evidence_fw as ef

QUICK = {"hidden": 4, "n_members": 1, "n_jobs": 1, "max_cycles": 8, "random_state": 0}
ESTIMATORS = [
    ef.EvidenceRegressor(**QUICK),
    ef.MixtureDensityRegressor(n_components=2, **QUICK),
    ef.EvidenceClassifier(**QUICK),
]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.normal(size=120), "site": rng.choice(["a", "b", "c"], 120)})
    x["noise"] = rng.normal(size=120)
    return x, np.tanh(x.dose) * 2 + (x.site == "b") + rng.normal(0, 0.1, 120)


def test_pipeline_and_cross_validation(table):
    x, y = table
    pipeline = make_pipeline(StandardScaler(), ef.EvidenceRegressor(**QUICK))
    assert cross_val_score(pipeline, x[["dose", "noise"]], y, cv=3).min() > 0.7


def test_relevance_is_by_column_name(table):
    model = ef.EvidenceRegressor(**QUICK).fit(*table)
    assert list(model.relevance_.sort_values().index) == ["noise", "site", "dose"]


def test_text_labels_come_back(table):
    x, y = table
    labels = np.where(y > y.median(), "high", "low")
    model = ef.EvidenceClassifier(**QUICK).fit(x, labels)
    assert list(model.classes_) == ["high", "low"]
    assert model.score(x, labels) > 0.9


@pytest.mark.parametrize("estimator", ESTIMATORS[:2], ids=["mlp", "mdn"])
def test_several_targets_keep_their_shapes_and_units(estimator, table):
    x, y = table
    targets = pd.DataFrame({"small": y, "large": 1000 * x.dose + 100 * np.roll(x.noise, 1)})
    model = clone(estimator).fit(x, targets)
    mean, std = model.predict(x, return_std=True)
    assert mean.shape == std.shape == (120, 2)
    assert model.predict_distribution(x).quantile([0.05, 0.5, 0.95]).shape == (3, 120, 2)
    assert_allclose(model.noise_std_, [0.1, 100], rtol=0.6)


def test_a_weight_counts_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(40, 2)), rng.integers(0, 4, 40)
    y = np.sin(x[:, 0]) + rng.normal(0, 0.1, 40)
    weighted = ef.EvidenceRegressor(**QUICK).fit(x, y, sample_weight=counts)
    repeated = ef.EvidenceRegressor(**QUICK).fit(x.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.predict(x, True), repeated.predict(x, True), atol=1e-6)
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)


def test_the_seed_fixes_the_result_whatever_n_jobs_is(table):
    one, two = (ef.EvidenceRegressor(random_state=3, n_jobs=n).fit(*table) for n in (1, 2))
    assert_array_equal(one.predict(table[0], True), two.predict(table[0], True))
    assert_array_equal(pickle.loads(pickle.dumps(one)).predict(table[0]), one.predict(table[0]))


@pytest.mark.parametrize(
    "setting",
    [{"hidden": 0}, {"prior": "ARD!"}, {"beta": -1}, {"n_members": 1.5}, {"likelihood": "mixture"}],
)
def test_an_impossible_setting_is_named(setting, table):
    with pytest.raises(ef.InputError, match=next(iter(setting))):
        ef.EvidenceRegressor(**setting).fit(*table)


def test_a_job_too_large_for_memory_is_refused_with_the_way_out(table):
    with pytest.raises(ef.InputError, match=r"needs about .* GB.*curvature='auto'"):
        ef.EvidenceRegressor(hidden=(1500, 1500), curvature="dense").fit(*table)


def test_numbered_columns_match_in_any_order(table):
    x = table[0][["dose", "noise"]].set_axis([0, 1], axis=1)
    model = ef.EvidenceRegressor(**QUICK).fit(x, table[1])
    assert_array_equal(model.predict(x[[1, 0]]), model.predict(x))


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), (object, "i")])
def test_labels_with_a_gap_keep_their_type(table, dtype, kind):
    x, y = table
    labels = pd.Series([None, *(int(value > 0) for value in y[1:])], dtype=dtype)
    model = ef.EvidenceClassifier(**QUICK).fit(x, labels)
    assert model.classes_.dtype.kind == kind
    assert model.score(x[1:], y[1:] > 0) > 0.9


def test_a_missing_label_in_a_list_is_no_class(table):
    labels = ["a", "b", np.nan] * 40
    assert list(ef.EvidenceClassifier(**QUICK).fit(table[0], labels).classes_) == ["a", "b"]


def test_the_order_of_the_rows_does_not_matter(table):
    x, y = table
    one, other = (ef.EvidenceRegressor(**QUICK).fit(x[::step], y[::step]) for step in (1, -1))
    assert_allclose(one.predict(x, True), other.predict(x, True), atol=1e-9)
    assert_allclose(one.relevance_, other.relevance_, atol=1e-9)


def test_a_lone_inputs_relevance_is_the_spread_of_the_probability(table):
    x = table[0][["dose"]]
    model = ef.EvidenceClassifier(**QUICK).fit(x, x.dose > 0)
    assert model.relevance_["dose"] == pytest.approx(model.predict_proba(x)[:, 1].std(), rel=0.1)


def test_a_constant_target_does_not_set_the_shared_scale(table):
    x, y = table
    model = ef.EvidenceRegressor(shared_noise=True, **QUICK).fit(x, np.c_[y, np.full(120, 1e7)])
    assert model.noise_std_.max() < 0.2
