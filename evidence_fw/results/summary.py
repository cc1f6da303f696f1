"""What a fit found, as the labelled nodes of a result, in the user's units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import gammaln

from evidence_fw.arrays import Array
from evidence_fw.auto.diagnostics import diagnose
from evidence_fw.auto.relevance import relevance
from evidence_fw.auto.search import Committee
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.inference.leave_one_out import LeaveOneOut
from evidence_fw.predictive import Quantity
from evidence_fw.rows import Data


def summary_nodes(
    committee: Committee, predictor: Predictor, data: Data, loo: LeaveOneOut, rows: Array
) -> dict[str, xr.Dataset]:
    """`data` holds the rows that `loo` describes, and `rows` their places in the user's table."""
    log_jacobian = predictor.targets.log_jacobian
    shift = committee.n_rows * log_jacobian
    loo = replace(loo, distribution=predictor.calibration(loo.distribution))
    loo_node = xr.Dataset(
        {
            "log_density": ("row", loo.log_density(data) + log_jacobian),
            "leverage": ("row", loo.leverage),
            "influence": ("row", loo.influence),
        },
        coords={"row": rows, "target": list(predictor.targets.names)},
    )
    pit = loo.distribution.pit(data) if isinstance(loo.distribution, Quantity) else None
    if pit is not None:
        loo_node["pit"] = ("row", "target"), pit
    messages = diagnose([member.fit for member in committee.members], data, pit)
    return {
        "fit": _fit_node(committee, predictor, data, shift),
        "history": _history_node(committee, predictor, shift),
        "candidates": _candidates_node(committee, log_jacobian),
        "loo": loo_node,
        "diagnostics": xr.Dataset({"message": ("diagnostic", np.array(messages, dtype=str))}),
    }


def _fit_node(committee: Committee, predictor: Predictor, data: Data, shift: float) -> xr.Dataset:
    fits, encoder = [member.fit for member in committee.members], predictor.encoder
    models = [fit.posterior.model for fit in fits]
    by_member = {
        "model": [member.candidate.label for member in committee.members],
        "log_evidence": [fit.kept.log_evidence + shift for fit in fits],
        "log_likelihood": [fit.kept.log_likelihood + shift for fit in fits],
        "log_occam": [fit.kept.log_occam for fit in fits],
        "log_hyperprior": [member.log_hyperprior for member in committee.members],
        "log_symmetry": [_log_symmetry(m.network.hidden, m.network.activation) for m in models],
        "stop_reason": [fit.stop_reason for fit in fits],
        "negative_eigenvalues": [fit.negative_eigenvalues for fit in fits],
    }
    values = relevance(models, data, encoder.feature_columns, len(encoder.columns))
    node = xr.Dataset(
        {name: ("member", column) for name, column in by_member.items()}
        | {
            "weights": (("member", "weight"), _padded([model.weights for model in models])),
            "alpha": (("member", "group"), _by_group(committee, [f.kept.alpha for f in fits])),
            "gamma": (("member", "group"), _by_group(committee, [f.kept.gamma for f in fits])),
            "relevance": ("column", values),
        },
        coords=_coordinates(committee, predictor) | {"column": list(encoder.columns)},
    )
    if isinstance(distribution := predictor.at(data.x, certain=True), Quantity):
        noise = np.average(distribution.noise_variance, axis=0, weights=data.counts)
        node["noise_std"] = "target", np.sqrt(noise)
    if (unit := _beta_unit(predictor)) is not None:
        node["beta"] = ("member", "target"), [fit.kept.beta * unit for fit in fits]
    return node


def _history_node(committee: Committee, predictor: Predictor, shift: float) -> xr.Dataset:
    histories, axes = [member.fit.history for member in committee.members], ("member", "cycle")
    evidences = _padded([np.array([cycle.log_evidence for cycle in h]) for h in histories])
    alphas = [np.array([cycle.alpha for cycle in history]) for history in histories]
    node = xr.Dataset(
        {
            "log_evidence": (axes, evidences + shift),
            "gamma": (axes, _padded([np.array([c.gamma.sum() for c in h]) for h in histories])),
            "alpha": ((*axes, "group"), _by_group(committee, alphas)),
        },
        coords=_coordinates(committee, predictor) | {"cycle": np.arange(evidences.shape[1])},
    )
    if (unit := _beta_unit(predictor)) is not None:
        betas = _padded([np.array([cycle.beta * unit for cycle in h]) for h in histories])
        node["beta"] = (*axes, "target"), betas
    return node


def _candidates_node(committee: Committee, log_jacobian: float) -> xr.Dataset:
    ranking, shift = committee.ranking, committee.ranked_rows * log_jacobian
    chosen = [member.candidate.label for member in committee.members]
    columns = {
        "log_evidence": [trial.fit.kept.log_evidence + shift for trial in ranking],
        "log_hyperprior": [trial.log_hyperprior for trial in ranking],
        "gamma": [trial.fit.kept.gamma.sum() for trial in ranking],
        "n_weights": [trial.candidate.network.n_weights for trial in ranking],
        "n_members": [chosen.count(trial.candidate.label) for trial in ranking],
    }
    return xr.Dataset(
        {name: ("candidate", column) for name, column in columns.items()},
        coords={"candidate": [trial.candidate.label for trial in ranking]},
        attrs={"rows": committee.ranked_rows},
    )


def _coordinates(committee: Committee, predictor: Predictor) -> dict[str, list]:
    return {
        "member": list(range(len(committee.members))),
        "group": _groups(committee),
        "target": list(predictor.targets.names),
    }


def _groups(committee: Committee) -> list[str]:
    priors = [member.fit.posterior.model.prior for member in committee.members]
    return list(dict.fromkeys(name for prior in priors for name in prior.names))


def _by_group(committee: Committee, values: Sequence[Array]) -> Array:
    """Align each member's (..., groups) values by group name, with NaN for a group it lacks."""
    position = {name: index for index, name in enumerate(_groups(committee))}
    aligned = [np.full((*own.shape[:-1], len(position)), np.nan) for own in values]
    for member, own, target in zip(committee.members, values, aligned, strict=True):
        target[..., [position[name] for name in member.fit.posterior.model.prior.names]] = own
    return _padded(aligned)


def _padded(arrays: Sequence[Array]) -> Array:
    """Stack arrays whose first axes differ in length, filling with NaN."""
    stacked = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.nan)
    for target, array in zip(stacked, arrays, strict=True):
        target[: len(array)] = array
    return stacked


def _beta_unit(predictor: Predictor) -> Array | None:
    """What turns beta into one over a variance in the targets' units, if there is a beta."""
    scaling, likelihood = predictor.targets.scaling, predictor.posteriors[0].model.likelihood
    return scaling.scale**-2.0 if scaling and likelihood.beta is not None else None


def _log_symmetry(hidden: tuple[int, ...], activation: str) -> float:
    """The log of how many weight vectors give the same function: reorderings, and sign flips."""
    return float(sum(gammaln(h + 1) + (activation == "tanh") * h * np.log(2) for h in hidden))
