"""The pipeline, called from Python."""

import xarray as xr

from evidence_fw.estimators import from_result
from evidence_fw.estimators.base import EvidenceEstimator
from evidence_fw.workflow.config.request import read_request
from evidence_fw.workflow.single import run_single


def run(*words: str) -> EvidenceEstimator | xr.Dataset:
    """Do what `evidence-fw run` does with the same words, such as `run("data=ard", "seed=1")`.

    Returns the fitted estimator, whose `result_` is the run's result. A sweep (`"-m"`, or a study
    file that has one) returns the Dataset of `open_sweep`.
    """
    request = read_request([str(word) for word in words])
    if not request.is_sweep:
        return from_result(run_single(request))
    from evidence_fw.workflow.sweep.runner import run_sweep  # a single run needs no launchers

    return run_sweep(request)
