"""The pipeline, called from Python."""

import xarray as xr

from evidence_fw.estimators import from_result
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.results.view import Result
from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.single import run_single


def run(*words: str) -> EvidenceEstimator | xr.Dataset | xr.DataTree:
    """Do what `evidence-fw run` does with the same words.

    Parameters
    ----------
    *words : str
        Settings, options and study files, such as `"data=ard", "seed=1"`.

    Returns
    -------
    EvidenceRegressor, MixtureDensityRegressor or EvidenceClassifier
        The fitted estimator, whose `result_` is the run's result.
    xarray.Dataset
        Instead, for a sweep or for folds: what `open_sweep` gives.
    xarray.DataTree
        Instead, for a baseline: its result, which holds scores but no model.
    """
    request = read_request([str(word) for word in words])
    if not request.is_sweep:
        tree = run_single(request)
        return tree if Result(tree).is_baseline else from_result(tree)
    from evidence_fw.workflow.sweep.runner import run_sweep  # a single run needs no launchers

    return run_sweep(request)
