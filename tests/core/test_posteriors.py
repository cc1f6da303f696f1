"""Each form of posterior against plain linear algebra on the full Hessian."""

from dataclasses import replace

import numpy as np
import pytest
from cases import LIKELIHOODS, jacobian, random_case
from numpy.testing import assert_allclose

from evidence_fw.curvature.data_space import DataSpace
from evidence_fw.curvature.dense import Dense, full_hessian
from evidence_fw.curvature.hessian import data_hessian
from evidence_fw.curvature.kronecker import Kronecker
from evidence_fw.likelihoods import Gaussian
from evidence_fw.priors import prior_blocks


def with_other_hyperparameters(model):
    likelihood = model.likelihood
    if isinstance(likelihood, Gaussian):
        likelihood = replace(likelihood, beta=likelihood.beta**1.5)
    prior = replace(model.prior, alpha=model.prior.alpha[::-1])
    return replace(model, likelihood=likelihood, prior=prior)


def assert_is_the_posterior_of(curvature, hd, model):
    posterior, h, prior = curvature.posterior(model), full_hessian(hd, model), model.prior
    covariance, rng = np.linalg.inv(h), np.random.default_rng(2)
    log_determinant = np.linalg.slogdet(h)[1] - np.log(prior.precision).sum()
    assert_allclose(posterior.log_determinant, log_determinant, rtol=1e-9)
    gamma = prior.total(1 - prior.precision * covariance.diagonal())
    assert_allclose(posterior.gamma, gamma, atol=1e-9)
    by_part = model.likelihood.scales * [np.trace(covariance @ part) for part in hd]
    assert_allclose(curvature.gamma_by_part(posterior), by_part, rtol=1e-9)

    vector, x = rng.normal(size=len(h)), rng.normal(size=(5, 3))
    assert_allclose(posterior.solve(vector), covariance @ vector, atol=1e-9)
    j = jacobian(model, x)
    assert_allclose(posterior.output_moments(x)[1], j @ covariance @ j.swapaxes(1, 2), atol=1e-8)

    white = (posterior.sample(400, rng) - model.weights) @ np.linalg.cholesky(h)
    assert np.abs(white.T @ white / 400 - np.eye(len(h))).max() < 0.35


@pytest.mark.parametrize("name", LIKELIHOODS)
@pytest.mark.parametrize("hidden", [(), (4, 3)])
@pytest.mark.parametrize("form", [Dense.at, DataSpace])
def test_dense_and_data_space_are_the_same_answer(name, hidden, form):
    model, data = random_case(name, hidden)
    hd = data_hessian(model, data)
    assert_is_the_posterior_of(form(model, data), hd, with_other_hyperparameters(model))


@pytest.mark.parametrize("name", ["gaussian-one target", "gaussian-separate", "gaussian-shared"])
def test_kronecker_is_exact_for_linear_regression(name):
    model, data = random_case(name, ())
    hd = data_hessian(model, data)
    assert_is_the_posterior_of(Kronecker(model, data), hd, with_other_hyperparameters(model))


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_kronecker_is_exact_within_blocks_for_one_row(name):
    model, data = random_case(name, (4, 3), n_rows=1)
    owner = np.empty(len(model.weights))
    for index, (layer, units, _) in enumerate(prior_blocks(model.prior, model.network)):
        model.network.layers(owner)[layer][units] = index
    hd = [part * (owner[:, None] == owner) for part in data_hessian(model, data)]
    assert_is_the_posterior_of(Kronecker(model, data), hd, model)


def test_negative_eigenvalues_are_counted_and_set_to_zero():
    model, data = random_case("mixture-one target")
    values, vectors = np.linalg.eigh(data_hessian(model, data, exact=True)[0])
    curvature = Dense.at(model, data, exact=True)
    assert curvature.negative_eigenvalues == (values < -1e-9).sum() > 0
    assert_is_the_posterior_of(curvature, [vectors * np.maximum(values, 0) @ vectors.T], model)
