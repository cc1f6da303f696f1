"""How one network is trained: the settings of the evidence loop, and when it stops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from evidence_fw.arrays import Array
from evidence_fw.priors import Prior

CONVERGED, PEAKED, OUT_OF_CYCLES = "converged", "evidence peaked", "cycle limit"


@dataclass(frozen=True)
class Schedule:
    """The defaults are the fast schedule, which re-estimates after every few training steps."""

    optimizer: str = "auto"
    curvature: str = "auto"
    exact_hessian: bool = False
    to_minimum: bool = False  # train fully in each cycle, not just a few steps
    reestimations: int = 1  # per cycle, from the cached hd
    warm_up: int = 2  # cycles of training first; re-estimating too early collapses the network
    max_cycles: int = 150
    patience: int = 6  # cycles without a gain in evidence before stopping
    tolerance: float = 1e-3  # the least gain that counts, in nats per row
    fix_alpha: bool = False
    fix_beta: bool = False
    update_alpha: Callable[[Prior, Array, Array], Prior] = Prior.reestimated

    def for_one_network(self, n_weights: int, n_rows: float) -> "Schedule":
        """A large one stops sooner: its last gains help only a committee, which averages noise."""
        if self.to_minimum or n_weights < 200:
            return self
        tolerance = min(max(self.tolerance, 10 / n_rows), 0.03)
        return replace(self, tolerance=tolerance, patience=4)

    def stop_reason(self, evidences: Sequence[float], n_rows: float) -> str | None:
        earlier, recent = evidences[: -self.patience], evidences[-self.patience :]
        least_gain = self.tolerance * n_rows
        if earlier and max(recent) < max(earlier) + least_gain:
            return PEAKED if recent[-1] < max(evidences) - least_gain else CONVERGED
        return OUT_OF_CYCLES if len(evidences) >= self.max_cycles else None


SCHEDULES = {
    "fast": Schedule(),
    "classic": Schedule(
        exact_hessian=True, to_minimum=True, reestimations=3, warm_up=1, max_cycles=20, patience=4
    ),
}
