"""How one network is trained: the settings of the evidence loop, and when it stops."""

from dataclasses import dataclass

import numpy as np

CONVERGED, PEAKED, OUT_OF_CYCLES = "converged", "evidence peaked", "cycle limit"


@dataclass(frozen=True)
class Schedule:
    """The defaults are the fast schedule, which re-estimates after every few training steps."""

    optimizer: str = "auto"
    curvature: str = "auto"
    exact_hessian: bool = False
    to_minimum: bool = False  # train fully in each cycle, not just a few steps
    reestimations: int = 1  # per cycle, from the cached hd
    warm_up: int = 2  # cycles of training alone; re-estimating too early collapses the network
    max_cycles: int = 100
    patience: int = 8  # cycles without a gain in evidence before stopping
    fix_alpha: bool = False
    fix_beta: bool = False

    def keeps_latest(self, evidences: list[float]) -> bool:
        """Training ignores log|H|, so the evidence peaks and then drifts down: keep the peak."""
        return evidences[-1] >= max(evidences)

    def stop_reason(self, evidences: list[float]) -> str | None:
        if len(evidences) > 2 and np.ptp(evidences[-3:]) < 1e-3:
            return CONVERGED
        if len(evidences) - 1 - np.argmax(evidences) >= self.patience:
            return PEAKED
        return OUT_OF_CYCLES if len(evidences) >= self.max_cycles else None


SCHEDULES = {
    "fast": Schedule(),
    "classic": Schedule(
        exact_hessian=True, to_minimum=True, reestimations=3, warm_up=0, max_cycles=20, patience=4
    ),
}
