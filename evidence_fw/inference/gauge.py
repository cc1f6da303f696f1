"""The curvature that guides the cycles, measured as cheaply as the schedule allows."""

import numpy as np

from evidence_fw.curvature import Curvature
from evidence_fw.curvature.forms import build_curvature, choose_form
from evidence_fw.inference.schedule import Schedule
from evidence_fw.model import Model
from evidence_fw.rows import Data

# The largest stiffness at which single precision serves for the curvature, and for gradients.
SINGLE_CURVATURE, SINGLE_GRADIENTS = 2e7, 1e10


class Gauge:
    """Chooses the form and the rows once, and the precision at each measurement."""

    def __init__(
        self, model: Model, data: Data, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        network, self.exact = model.network, schedule.exact_hessian
        self.form = choose_form(schedule.curvature, network, len(data), self.exact)
        self.rows = data
        if schedule.curvature_rows:
            size = max(schedule.curvature_rows, 4 * network.n_weights * (self.form != "kronecker"))
            if len(data) > 1.5 * size:
                self.rows = data.standing_for_all(rng.choice(len(data), size, replace=False))
        # A linear model has one optimum, which users check to many digits.
        self.may_round = schedule.single_precision and bool(network.hidden) and not self.exact
        self.stiffness = 0.0

    def __call__(self, model: Model) -> Curvature:
        dtype = self._dtype(SINGLE_CURVATURE)
        curvature = build_curvature(self.form, model.with_precision(dtype), self.rows, self.exact)
        if self.may_round:
            self.stiffness = curvature.stiffness(model)
            if dtype is np.float32 and self._dtype(SINGLE_CURVATURE) is not dtype:
                return build_curvature(self.form, model, self.rows)
        return curvature

    @property
    def gradient_dtype(self) -> type:
        return self._dtype(SINGLE_GRADIENTS)

    def _dtype(self, limit: float) -> type:
        return np.float32 if self.may_round and self.stiffness < limit else np.float64
