"""Running a fit's networks side by side, within the machine's cores and memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from evidence_fw.auto.jobs import Job
from evidence_fw.errors import InputError
from evidence_fw.inference.evidence import Fit
from evidence_fw.machine import free_memory, one_blas_thread, usable_cores

Progress = Callable[[float, str], None]

WORTH_A_PROCESS = 0.5  # estimated seconds of work; starting workers takes about as long


class Workers:
    """Each network trains on one BLAS thread, so its numbers do not depend on `n_jobs`."""

    def __init__(self, n_jobs: int | None, progress: Progress | None) -> None:
        self.n_workers = effective_n_jobs(usable_cores() if n_jobs is None else n_jobs)
        self.progress = progress or (lambda fraction, message: None)
        self.done = 0.0

    def __call__(self, jobs: list[Job], purpose: str, share: float) -> list[Fit]:
        """Run the jobs, in order. They are `share` of the work that remains."""
        if not jobs:
            return []
        n_workers = min(self.n_workers, len(jobs), _how_many_fit(jobs))
        if sum(job.seconds for job in jobs) < WORTH_A_PROCESS:
            n_workers = 1
        self.progress(self.done, purpose)
        fits, step = [], share * (1 - self.done) / len(jobs)
        with parallel_config("loky", inner_max_num_threads=1):
            parallel = Parallel(n_workers, return_as="generator", batch_size=1, max_nbytes="20M")
        for fit in parallel(delayed(job.run)() for job in jobs):
            fits.append(fit)
            self.done += step
            self.progress(self.done, purpose)
        return fits

    def in_threads(self, function: Callable, items: Sequence) -> list:
        """For short work in numpy, which lets other threads run."""
        with one_blas_thread(), ThreadPoolExecutor(self.n_workers) as threads:
            return list((threads.map if len(items) > 1 else map)(function, items))


def _how_many_fit(jobs: list[Job]) -> int:
    """How many of the jobs can be in memory at once, beside the posteriors that they leave."""
    largest = max(jobs, key=lambda job: job.bytes_needed)
    kept, free = 2 * sum(job.bytes_kept for job in jobs), free_memory()
    if largest.bytes_needed + kept > free:
        raise InputError(
            f"Training {largest.candidate.network.n_weights:,} weights on {len(largest.data):,} "
            f"rows with {largest.form} curvature needs about "
            f"{(largest.bytes_needed + kept) / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. Use "
            "fewer hidden units or members, or curvature='auto' with hessian='gauss_newton'."
        )
    return (free - kept) // largest.bytes_needed
