"""The evidence procedure: train, measure the curvature, re-estimate alpha and beta, repeat."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.curvature import Curvature, Posterior
from evidence_fw.curvature.forms import build_curvature, choose_form, curvature_sample, form_of
from evidence_fw.inference.optimisers import make_optimiser
from evidence_fw.inference.schedule import Schedule
from evidence_fw.model import Model
from evidence_fw.rows import Data


@dataclass(frozen=True)
class Cycle:
    """The evidence for one set of weights, alpha and beta."""

    log_likelihood: float
    log_occam: float
    alpha: Array
    beta: Array
    gamma: Array  # by group

    @property
    def log_evidence(self) -> float:
        return self.log_likelihood + self.log_occam


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    kept: Cycle
    negative_eigenvalues: int
    history: tuple[Cycle, ...] = ()
    stop_reason: str = ""


def maximise_evidence(
    model: Model, data: Data, schedule: Schedule, rng: np.random.Generator
) -> Fit:
    form = choose_form(schedule.curvature, model.network, len(data), schedule.exact_hessian)
    train = make_optimiser(schedule, form, model, data, rng)
    curvature_at = partial(build_curvature, form, exact=schedule.exact_hessian)
    sample = data if schedule.to_minimum else curvature_sample(form, model.network, data, rng)

    for _ in range(schedule.warm_up):
        model = train(model, data, curvature_at(model, sample))

    history: list[Cycle] = []
    curvature, corrected = curvature_at(model, sample), data
    while True:
        posterior, outputs = curvature.posterior(model), model.outputs(data.x)
        history.append(assess(posterior, outputs, data))

        # Training ignores how log|H| depends on the weights, so the evidence peaks and then drifts.
        evidences = [cycle.log_evidence for cycle in history]
        if evidences[-1] >= max(evidences):
            best = Fit(posterior, history[-1], curvature.negative_eigenvalues)
        if stop_reason := schedule.stop_reason(evidences, data.counts.sum()):
            break

        model = reestimate(posterior, curvature, outputs, data, schedule)
        for _ in range(schedule.reestimations - 1):
            model = reestimate(curvature.posterior(model), curvature, outputs, data, schedule)
        if sample is data and len(history) % 3 == 1:  # they change slowly, and vanish in many rows
            corrected = with_hidden_errors(data, posterior)
        model = train(model, corrected, curvature)
        curvature = curvature_at(model, sample)

    return replace(best, history=tuple(history), stop_reason=stop_reason)


def restated(fit: Fit, data: Data, schedule: Schedule) -> Fit:
    """The same weights, alpha and beta, with the posterior and evidence from all of `data`."""
    model = fit.posterior.model
    curvature = build_curvature(form_of(fit.posterior), model, data, schedule.exact_hessian)
    posterior = curvature.posterior(model)
    kept = assess(posterior, model.outputs(data.x), data)
    return Fit(posterior, kept, curvature.negative_eigenvalues, fit.history, fit.stop_reason)


def assess(posterior: Posterior, outputs: Array, data: Data) -> Cycle:
    """log evidence = log likelihood - w'Aw / 2 - (log|H| - log|A|) / 2."""
    model = posterior.model
    return Cycle(
        log_likelihood=-float(data.counts @ model.likelihood.loss(outputs, data)),
        log_occam=-model.penalty - 0.5 * posterior.log_determinant,
        alpha=model.prior.alpha,
        beta=model.likelihood.scales if model.likelihood.beta is None else model.likelihood.beta,
        gamma=posterior.gamma,
    )


def reestimate(
    posterior: Posterior, curvature: Curvature, outputs: Array, data: Data, schedule: Schedule
) -> Model:
    """alpha <- gamma / |w|^2 for each group, and beta <- (N - gamma) / (2 E_D)."""
    model = posterior.model
    prior, likelihood = model.prior, model.likelihood
    if not schedule.fix_alpha:
        prior = schedule.update_alpha(prior, model.weights, posterior.gamma)
    if not schedule.fix_beta:
        gamma = curvature.gamma_by_part(posterior)
        likelihood = likelihood.reestimated(outputs, data, gamma)
    return replace(model, prior=prior, likelihood=likelihood)


def with_hidden_errors(data: Data, posterior: Posterior) -> Data:
    """What `N - gamma` does for beta, for a network that learns the noise level row by row."""
    likelihood = posterior.model.likelihood
    if not likelihood.learns_noise:
        return data
    outputs, covariance = posterior.output_moments(data.x)
    return data.with_extras(hidden_errors=likelihood.hidden_errors(outputs, data, covariance))
