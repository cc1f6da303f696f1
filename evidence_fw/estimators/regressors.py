"""Estimators for real targets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.estimators.settings import AUTO, is_auto
from evidence_fw.fitted.scaling import Scaling, Targets
from evidence_fw.inference.schedule import Schedule
from evidence_fw.likelihoods import Likelihood, available
from evidence_fw.likelihoods.gaussian import STARTING_BETA
from evidence_fw.likelihoods.mixture import Mixture
from evidence_fw.rows import Data

COMPONENT_COUNTS = (1, 2, 3, 4, 6, 8)


class _Regressor(RegressorMixin, EvidenceEstimator):
    task: ClassVar[str] = "regression"

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean and, if asked, the standard deviation with the noise, in the target's units."""
        density: Any = self._distribution(X, certain=not return_std)
        return (density.mean, density.std) if return_std else density.mean

    @property
    def _shares_noise(self) -> bool:
        """Whether the targets have one noise level, and so must keep their relative sizes."""
        raise NotImplementedError

    def _checked_targets(self, y: Any) -> Array:
        return check_array(
            y, ensure_2d=False, dtype=float, ensure_all_finite="allow-nan", input_name="y"
        )

    def _describe_targets(self, y: Array, counts: Array, names: tuple[str, ...]) -> Targets:
        scaling = Scaling.fit(y.reshape(len(y), -1), counts, self._shares_noise)
        return Targets(names, flat=y.ndim == 1, scaling=scaling)

    def _adopt(self, result: xr.DataTree) -> Self:
        super()._adopt(result)
        noise = result["fit"].dataset["noise_std"].values
        self.noise_std_ = float(noise[0]) if self.predictor_.targets.flat else noise
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class EvidenceRegressor(_Regressor):
    """A committee of MLPs whose size, weight decay and noise level are set by the evidence.

    Parameters
    ----------
    hidden : "auto", int or tuple of int
        The hidden layers' widths; `()` is a linear model.
    activation : "tanh" or "silu"
    prior : "auto", "single", "layer" or "ard"
        One alpha, one per layer with biases apart, or also one per input column.
    n_members : "auto" or int
        How many networks are trained and mixed.
    schedule : "fast" or "classic"
        Re-estimate every few steps, or only at a minimum and with the exact Hessian.
    hessian : "auto", "gauss_newton" or "exact"
    curvature : "auto", "dense", "data_space" or "kronecker"
    optimizer : "auto", "lm", "lbfgs" or "adam"
    max_cycles : "auto" or int
    alpha : float, optional
        Holds the precision of the weights fixed. The network sees standardised data.
    n_jobs : int, optional
        Processes; by default as many as BLAS has threads. The result does not depend on it.
    random_state : int, optional
    likelihood : "gaussian", "student_t", "correlated", "count" or a subclass of `Likelihood`
    shared_noise : bool
        One beta for all targets, in place of one each.
    beta : float, optional
        Holds the noise precision fixed, at one over a variance in the target's units.

    Attributes
    ----------
    log_evidence_ : float
        In the target's units, averaged over the members.
    noise_std_ : float, or array of shape (targets,)
    relevance_ : pandas.Series
        By column: the spread it causes in the predictions, in standard deviations of the target.
    hidden_ : tuple of int
    result_ : xarray.DataTree
    """

    likelihood: str | type[Likelihood] = "gaussian"
    shared_noise: bool = False
    beta: float | None = None

    def check_settings(self) -> None:
        super().check_settings()
        if self.likelihood not in _noise_models().values():
            self._require_one_of("likelihood", _noise_models())
        self._require_precision("beta")
        if not isinstance(self.shared_noise, bool | np.bool_):
            raise InputError(f"shared_noise must be true or false; got {self.shared_noise!r}.")

    @property
    def _shares_noise(self) -> bool:
        return self.shared_noise

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), fix_beta=self.beta is not None)

    @property
    def _kind(self) -> type[Likelihood]:
        return available()[self.likelihood] if isinstance(self.likelihood, str) else self.likelihood

    def _describe_targets(self, y: Array, counts: Array, names: tuple[str, ...]) -> Targets:
        if self._kind.standardised:
            return super()._describe_targets(y, counts, names)
        return Targets(names, y.ndim == 1, Scaling(np.zeros(len(names)), np.ones(len(names))))

    def _likelihoods(self, targets: Targets, data: Data) -> list[Likelihood]:
        assert targets.scaling is not None
        scale = targets.scaling.scale[: 1 if self.shared_noise else None]
        beta = np.full_like(scale, STARTING_BETA) if self.shared_noise else None
        likelihood = self._kind.starting(data, beta if self.beta is None else self.beta * scale**2)
        likelihood.check(data)
        return [likelihood]


@dataclass(kw_only=True, eq=False, repr=False)
class MixtureDensityRegressor(_Regressor):
    """A committee of mixture density networks, for noise that varies, is skewed or has many modes.

    It has the parameters and attributes of `EvidenceRegressor`, except those about beta, and these.

    Parameters
    ----------
    n_components : "auto" or int
    covariance : "diagonal", "spherical" or "full"
        Whether a component has a variance for each target, one for all, or a covariance matrix.

    Attributes
    ----------
    n_components_ : int
    """

    n_components: int | str = AUTO
    covariance: str = "diagonal"

    def check_settings(self) -> None:
        super().check_settings()
        self._require_count("n_components")
        self._require_one_of("covariance", ("diagonal", "spherical", "full"))

    @property
    def _shares_noise(self) -> bool:
        return self.covariance == "spherical"

    def _likelihoods(self, targets: Targets, data: Data) -> list[Likelihood]:
        sizes = COMPONENT_COUNTS if is_auto(self.n_components) else [int(self.n_components)]
        return [Mixture.starting(data, None, size, self.covariance) for size in sizes]

    def _adopt(self, result: xr.DataTree) -> Self:
        super()._adopt(result)
        mixture = self.predictor_.posteriors[0].model.likelihood
        assert isinstance(mixture, Mixture)
        self.n_components_ = mixture.n_components
        return self


def _noise_models() -> dict[str, type[Likelihood]]:
    return {
        n: kind for n, kind in available().items() if not kind.for_classes and kind is not Mixture
    }
