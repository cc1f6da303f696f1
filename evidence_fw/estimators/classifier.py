"""The estimator for class labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from evidence_fw.arrays import Array
from evidence_fw.errors import InputError
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.fitted.scaling import Targets
from evidence_fw.likelihoods import Likelihood
from evidence_fw.likelihoods.bernoulli import Bernoulli
from evidence_fw.likelihoods.categorical import Categorical
from evidence_fw.rows import Data

MAX_CLASSES = 200


@dataclass(kw_only=True, eq=False, repr=False)
class EvidenceClassifier(ClassifierMixin, EvidenceEstimator):
    """A committee of MLP classifiers whose size and weight decay are set by the evidence.

    It has the parameters and attributes of `EvidenceRegressor`, except those about noise.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    """

    task: ClassVar[str] = "classification"

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, (rows, classes)."""
        return self.predict_distribution(X).probabilities

    def predict(self, X: Any) -> Array:
        return self.predict_distribution(X).mode

    def _checked_targets(self, y: Any) -> Array:
        if isinstance(y, pd.Series | list | tuple) and pd.Series(y).hasnans:
            return np.array(list(y), object)  # or labels would become floats, or NaN text
        return column_or_1d(y, warn=True)

    def _describe_targets(self, y: Array, counts: Array, names: tuple[str, ...]) -> Targets:
        y = pd.Series(y).infer_objects().to_numpy() if y.dtype == object else y
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"The target has only one class, {classes[0]}; it needs two or more.")
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES}. "
                "If it is a quantity, use regression."
            )
        return Targets(names, flat=True, classes=classes)

    def _likelihoods(self, targets: Targets, data: Data) -> list[Likelihood]:
        n_columns = data.y.shape[1]
        return [Bernoulli(1) if n_columns == 1 else Categorical(n_columns)]

    def _adopt(self, result: xr.DataTree) -> Self:
        super()._adopt(result)
        self.classes_ = self.predictor_.targets.classes
        return self
