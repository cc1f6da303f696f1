"""The scikit-learn interface."""

from evidence_fw.estimators.classifier import EvidenceClassifier
from evidence_fw.estimators.loading import from_result, load
from evidence_fw.estimators.regressors import EvidenceRegressor, MixtureDensityRegressor

__all__ = [
    "EvidenceClassifier",
    "EvidenceRegressor",
    "MixtureDensityRegressor",
    "from_result",
    "load",
]
