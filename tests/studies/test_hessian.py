"""`studies.hessian` against finite differences of the loss, and against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import evidence_fw as ef
from evidence_fw import studies
from evidence_fw.studies import member

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2))
Y = 30 * np.c_[np.sin(X[:, 0]), X[:, 0] * X[:, 1]] + RNG.normal(0, 3, (40, 2))
SMALL = {"hidden": 2, "n_members": 1, "max_cycles": 3, "random_state": 0}
FITS = {
    "two targets": (ef.EvidenceRegressor(**SMALL), Y),
    "deep, in data space": (
        ef.EvidenceRegressor(**SMALL | {"hidden": [2, 2]}, curvature="data_space"),
        Y[:, 0],
    ),
    "student_t": (ef.EvidenceRegressor(**SMALL, likelihood="student_t"), Y[:, 0]),
    "mixture": (
        ef.MixtureDensityRegressor(**SMALL, n_components=2, curvature="kronecker"),
        Y[:, 0],
    ),
    "classes": (ef.EvidenceClassifier(**SMALL), np.digitize(Y[:, 0], [-10, 10])),
}


def second_differences(model, data, directions, step=1e-4):
    def loss(move):
        return replace(model, weights=model.weights + step * move).loss(data)

    return [(loss(u + v) - loss(u - v) - loss(v - u) + loss(-u - v)) / (2 * step) ** 2
            for u, v in directions]  # fmt: skip


@pytest.mark.parametrize("name", FITS)
def test_h_is_the_second_derivative_of_the_loss_and_the_sum_of_its_parts(name):
    model, y = FITS[name]
    counts = 1 + np.arange(40) % 2
    found = studies.hessian(model.fit(X, y, counts), X, y, sample_weight=counts)
    h, network = found["h"].values, member.network_of(model, 0, "")
    directions = np.random.default_rng(1).normal(size=(20, 2, len(h))) / np.sqrt(abs(h.diagonal()))
    expected = second_differences(network, model.training_data(X, y, counts), directions, 1e-3)
    assert_allclose([u @ h @ v for u, v in directions], expected, rtol=1e-3, atol=1e-3)

    from_data = found["beta"] * found["hd"]
    from_data = (from_data.sum("target") if "target" in found.dims else from_data).values
    assert_allclose(from_data + np.diag(found["alpha"]), h, atol=1e-9)
    assert_allclose(found["eigenvalues"], np.linalg.eigvalsh(from_data)[::-1], atol=1e-7)


def test_a_default_fit_with_errors_groups_and_censoring_has_a_hessian_for_each_network():
    y, extras = np.minimum(Y[:, 0], 25), {"groups": np.arange(40) % 8, "y_std": np.full(40, 2.0)}
    extras["censored"] = 1 * (y == 25)
    model = ef.EvidenceRegressor(likelihood="gaussian", random_state=0).fit(X, y, **extras)
    last = int(model.result_["fit"]["is_network"].sum()) - 1
    h = studies.hessian(model, X, y, last, **extras)["h"].values
    directions = np.random.default_rng(1).normal(size=(10, 2, len(h))) / np.sqrt(abs(h.diagonal()))
    network, data = model.predictor_.members[last].model, model.training_data(X, y, **extras)
    expected = second_differences(network, data, directions, 1e-3)
    assert_allclose([u @ h @ v for u, v in directions], expected, rtol=1e-3, atol=1e-3)
    with pytest.raises(ef.InputError, match="kernel model"):
        studies.hessian(model, X, y, last + 1, **extras)
    with pytest.raises(ef.InputError, match="no closed form"):
        studies.evidence_surface(model, X, y, **extras)


def test_a_linear_model_has_the_textbook_matrix_in_the_targets_units():
    model = ef.EvidenceRegressor(hidden=[], n_members=1, prior="layer").fit(X, y := Y[:, 0])
    found = studies.hessian(model, X, y)
    design = y.std() * np.c_[(X - X.mean(axis=0)) / X.std(axis=0), np.ones(40)]
    assert_allclose(found["hd"], design.T @ design, atol=1e-6)
    assert found["beta"] == model.result_["fit"]["beta"].item()
    assert list(found["source"]) == [0, 1, -1]
    assert list(found["group"]) == ["output weights", "output weights", "output biases"]


def test_gauss_newton_gives_the_fits_gamma_and_only_the_exact_matrix_is_indefinite():
    model = ef.EvidenceRegressor(**SMALL | {"hidden": 8, "n_members": 2}).fit(X, y := Y[:, 0])
    relative = studies.hessian(model, X, y, 1, exact=False)["relative_eigenvalues"]
    gamma = model.result_["fit"]["gamma"][1].sum()
    assert_allclose((relative / (1 + relative)).sum(), gamma, rtol=1e-6)
    assert relative.min() > -1e-8
    assert studies.hessian(model, X, y, 1)["eigenvalues"].min() < -1e-3


def test_what_has_no_hessian_is_refused(monkeypatch):
    model = ef.EvidenceRegressor(**SMALL)
    with pytest.raises(ef.InputError, match="fitted"):
        studies.hessian(model, X, Y)
    with pytest.raises(ef.InputError, match="from 0 to 0"):
        studies.hessian(model.fit(X, Y), X, Y, member=1)
    with pytest.raises(ef.InputError, match="not the rows"):
        studies.hessian(model, X[:30], Y[:30])
    monkeypatch.setattr(member, "LARGEST_MATRIX", 10)
    with pytest.raises(ef.InputError, match="up to 10 weights, and this network has 12"):
        studies.hessian(model, X, Y)
