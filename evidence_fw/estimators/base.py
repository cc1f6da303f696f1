"""What the three estimators share: the path from a table to a result, and back to predictions."""

import hashlib
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from evidence_fw.arrays import Array
from evidence_fw.auto.calibration import Calibration
from evidence_fw.auto.search import fit_committee
from evidence_fw.curvature.forms import form_of
from evidence_fw.data.encoding import Encoder
from evidence_fw.errors import InputError
from evidence_fw.estimators.inputs import checked_table, row_counts, target_names
from evidence_fw.estimators.settings import Settings
from evidence_fw.estimators.workers import Progress, Workers, one_blas_thread
from evidence_fw.fitted.predictor import Predictor
from evidence_fw.fitted.scaling import Scaling, Targets
from evidence_fw.inference.leave_one_out import leave_one_out
from evidence_fw.likelihoods import Likelihood
from evidence_fw.predictive import Distribution
from evidence_fw.results.posteriors import predictor_nodes, read_predictor, to_json
from evidence_fw.results.sharing import for_prediction
from evidence_fw.results.storage import FORMAT_VERSION, write_result
from evidence_fw.results.summary import summary_nodes
from evidence_fw.rows import Data

MOST_CHECKED_ROWS = 50_000  # for leave-one-out; past this a random sample tells as much


@dataclass(kw_only=True, eq=False, repr=False)
class EvidenceEstimator(Settings, BaseEstimator, ABC):
    """A subclass says how its targets are read and which likelihoods describe them."""

    task: ClassVar[str]

    @abstractmethod
    def _checked_targets(self, y: Any) -> Array:
        """`y` as an array, which may hold missing values."""

    @abstractmethod
    def _describe_targets(self, y: Array, counts: Array, names: tuple[str, ...]) -> Targets: ...

    @abstractmethod
    def _likelihoods(self, targets: Targets, data: Data) -> list[Likelihood]:
        """The likelihoods among which the evidence chooses, simplest first."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None
    ) -> Self:
        """Choose a model by its evidence and train a committee of it.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            A DataFrame may hold categories and dates. Missing values are allowed.
        y : array of shape (rows,) or (rows, targets)
            Rows with a missing target are left out.
        sample_weight : array of shape (rows,), optional
            How many times each row counts.
        progress : callable, optional
            Called with the fraction done and what is being done.
        """
        self.check_settings()
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        table, values = checked_table(self, X, fitting=True), self._checked_targets(y)
        counts = row_counts(sample_weight, values, len(table))
        rows = np.flatnonzero(counts)
        if len(rows) < len(table):
            table, values, counts = table.take(rows, axis=0), values[rows], counts[rows]
        seed = self.random_state
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))
        workers = Workers(self.n_jobs, progress)

        with one_blas_thread():
            encoder = Encoder.fit(table)
            x = encoder.transform(table)
            attributes = self._attributes(seed, x, values, counts)
            inputs = Scaling.fit(x, counts)
            targets = self._describe_targets(values, counts, target_names(y, np.size(values[0])))
            data = Data(x := inputs(x), targets.encoded(values), counts)
            input_names = [encoder.columns[column] for column in encoder.feature_columns]
            choices = self._choices(self._likelihoods(targets, data), input_names)

            committee = fit_committee(choices, data, schedule := self._schedule(), seed, workers)

            posteriors = [member.fit.posterior for member in committee.members]
            checked = _checked_rows(len(data), seed)
            data = data[checked]
            loo = leave_one_out(posteriors, data)
            calibration = Calibration.fit(loo, data, len(posteriors) == 1 or schedule.fix_beta)
            bounds = np.array([x.min(axis=0), x.max(axis=0)])
            predictor = Predictor(encoder, inputs, targets, posteriors, calibration, bounds)
            nodes = summary_nodes(committee, predictor, data, loo, rows[checked])
        nodes |= predictor_nodes(predictor)
        root = xr.Dataset(attrs=attributes | {"approximation": self._approximation(predictor)})
        return self._adopt(xr.DataTree.from_dict({"/": root} | nodes))

    def predict_distribution(self, X: Any) -> Any:
        """The predictive distribution of each row: a `Density`, or `Classes` for a classifier."""
        return self._distribution(X)

    def save(self, path: str | Path, *, model_only: bool = False) -> None:
        """Write `result_` as netCDF, which `evidence_fw.load` and plain xarray both open.

        Parameters
        ----------
        path : str or Path
        model_only : bool
            Write only what prediction needs, for a model that others will see: no scores or
            values of single rows, no paths and no notes on the table. Some posteriors cannot do
            without the training inputs; the file's attribute `description` then says so.
        """
        check_is_fitted(self, "result_")
        write_result(for_prediction(self.result_) if model_only else self.result_, path)

    def training_data(self, X: Any, y: Any, sample_weight: Any = None) -> Data:
        """The training rows as the networks saw them. Any other rows are refused."""
        predictor, values = self.predictor_, self._checked_targets(y)
        x = predictor.network_inputs(checked_table(self, X, fitting=False))
        counts, targets = row_counts(sample_weight, values, len(x)), predictor.targets
        if np.size(values[0]) == len(targets.names):
            rows, first = np.flatnonzero(counts), predictor.posteriors[0].model
            data = Data(x[rows], targets.encoded(values[rows]), counts[rows])
            found = first.penalty - first.loss(data) + counts.sum() * targets.log_jacobian
            recorded = self.result_["fit"].dataset["log_likelihood"].values[0]
            if np.isclose(found, recorded, rtol=1e-6, atol=1e-4):
                return data
        raise InputError(
            "These are not the rows, targets and sample weights that the model was fitted on, "
            "which its posterior depends on."
        )

    def _distribution(self, X: Any, certain: bool = False) -> Distribution:
        check_is_fitted(self, "result_")
        x = self.predictor_.network_inputs(checked_table(self, X, fitting=False))
        return self.predictor_.at(x, certain, Workers(self.n_jobs, None).in_threads)

    def _adopt(self, result: xr.DataTree) -> Self:
        """Take every fitted attribute from a result, so that a loaded model is a fitted one."""
        self.result_, self.predictor_ = result, read_predictor(result)
        self.encoder_, self.target_names_ = self.predictor_.encoder, self.predictor_.targets.names
        self.n_features_in_ = len(self.encoder_.columns)
        if result.attrs["named_columns"]:
            self.feature_names_in_ = np.array(self.encoder_.columns, dtype=object)
        self.hidden_ = self.predictor_.posteriors[0].model.network.hidden
        self.log_evidence_ = float(result["fit"].dataset["log_evidence"].values.mean())
        relevance = result["fit"]["relevance"].values
        self.relevance_ = pd.Series(relevance, list(self.encoder_.columns), name="relevance")
        return self

    def _attributes(self, seed: int, x: Array, y: Array, counts: Array) -> dict[str, Any]:
        digest = hashlib.sha256()
        for array in (x, y if y.dtype == float else y.astype(str), counts):
            digest.update(np.ascontiguousarray(array).data)
        return {
            "format_version": FORMAT_VERSION,
            "estimator": type(self).__name__,
            "task": self.task,
            "settings": to_json(self.get_params() | {"random_state": seed}),
            "seed": seed,
            "named_columns": int(hasattr(self, "feature_names_in_")),
            "training_hash": digest.hexdigest(),
            "versions": _versions(),
        }

    def _approximation(self, predictor: Predictor) -> str:
        if any(form_of(posterior) == "kronecker" for posterior in predictor.posteriors):
            return "kronecker"
        return "exact" if self._schedule().exact_hessian else "gauss_newton"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked_rows(n_rows: int, seed: int) -> slice | Array:
    if n_rows <= MOST_CHECKED_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(seed).choice(n_rows, MOST_CHECKED_ROWS, replace=False))


@cache
def _versions() -> str:
    packages = ("evidence-fw", "numpy", "scipy", "pandas", "scikit-learn", "xarray")
    return to_json({"python": platform.python_version()} | {p: version(p) for p in packages})
