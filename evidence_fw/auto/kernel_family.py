"""The kernel model as a family: tuned once without each fold, then used at the average."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from evidence_fw.auto.canonical import rounded
from evidence_fw.auto.family import Evidence, Family, Fitted, predicted_without
from evidence_fw.auto.folds import Folds
from evidence_fw.auto.kernel_start import hyperprior, starting_kernel, tuned
from evidence_fw.auto.policy import Policy
from evidence_fw.auto.preparation import Problem
from evidence_fw.auto.workers import Workers
from evidence_fw.inference.leave_one_out import LeaveOneOut
from evidence_fw.kernels import KernelPosterior
from evidence_fw.kernels.posterior import KernelModel
from evidence_fw.likelihoods import Likelihood
from evidence_fw.rows import Data

MOST_OUTPUTS = 12
MOST_PAIRINGS = 3e9  # rows squared times inputs, for one matrix


def suits_a_kernel(problem: Problem, likelihood: Likelihood, policy: Policy) -> bool:
    """Each output factorises a matrix of rows by rows."""
    n_rows, n_inputs, k = len(problem.data), len(problem.columns), likelihood.n_outputs
    is_affordable = k * n_rows**3 <= policy.kernel_rows**3 and k <= MOST_OUTPUTS
    is_affordable &= 0 < n_inputs * n_rows**2 <= MOST_PAIRINGS
    return is_affordable and not likelihood.learns_noise and len(likelihood.scales) in (k, 1)


def kernel_family(
    problem: Problem,
    likelihood: Likelihood,
    folds: Folds,
    policy: Policy,
    seed: int,
    run: Workers,
    earlier: KernelModel | None,
) -> Family:
    data = problem.data
    most = max(policy.kernel_tuning_rows, len(data) // 3)

    def without(fold: int) -> tuple[KernelModel, LeaveOneOut, Evidence]:
        rows = folds.without(fold)
        some = rounded(rows[np.random.default_rng((seed, fold)).permutation(len(rows))[:most]])
        start = earlier or starting_kernel(likelihood, some, problem.columns)
        model = tuned(start, some, policy.kernel_cycles // (2 if earlier else 1))
        before = cache(partial(KernelPosterior.given, model, rows))
        whole, finished = not problem.has_frequencies, KernelPosterior.given(model, data)
        left_out = predicted_without(finished, before, folds, fold, whole)
        return model, left_out, Evidence() if fold else _evidence(before(), rows)

    tasks = [partial(without, fold) for fold in range(len(folds))]
    models, left_out, evidences = zip(*run(tasks, "fitting the kernel model", 0.3), strict=True)
    averages = np.mean([[k.parameters for k in model.kernels] for model in models], axis=0)
    kernels = [replace(k, parameters=p) for k, p in zip(models[0].kernels, averages, strict=True)]
    model = replace(models[0], kernels=tuple(kernels))
    for _ in range(2):  # the noise that goes with the averaged kernel, on all the rows
        posterior = KernelPosterior.given(model, data)
        if likelihood.for_classes:
            break
        model = replace(model, likelihood=posterior.reestimated_noise(data))
    label = ", ".join(filter(None, ["kernel", likelihood.label]))
    return Family(
        label, evidences[0], [Fitted(posterior, _evidence(posterior, data))], list(left_out)
    )


def _evidence(posterior: KernelPosterior, rows: Data) -> Evidence:
    prior = hyperprior(posterior.likelihood, posterior.prior.kernels[0].columns)
    return Evidence(*posterior.log_evidence(rows), prior.log_density(posterior.prior))
