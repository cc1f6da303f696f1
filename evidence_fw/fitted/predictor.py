"""All that prediction needs: from a table of inputs to a distribution in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.auto.calibration import Calibration
from evidence_fw.curvature import Posterior
from evidence_fw.data.encoding import Encoder
from evidence_fw.fitted.scaling import Scaling, Targets
from evidence_fw.predictive import Classes, Distribution, Warp, mix, stack

EVEN_DOUBT = 0.5  # the distance outside the training range, in ranges, that halves the confidence


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    inputs: Scaling
    targets: Targets
    posteriors: list[Posterior]
    calibration: Calibration
    bounds: Array  # (2, inputs) the least and greatest standardised training inputs

    def network_inputs(self, table: pd.DataFrame | Array) -> Array:
        return self.inputs(self.encoder.transform(table))

    def distribution(self, table: pd.DataFrame | Array) -> Distribution:
        return self.at(self.network_inputs(table))

    def at(self, x: Array, certain: bool = False, each: Callable = map) -> Distribution:
        """The prediction for encoded and standardised inputs. `each` maps over chunks of rows.

        With `certain`, the weights' uncertainty is left out: the same means, much sooner.
        """
        members = [posterior.model if certain else posterior for posterior in self.posteriors]
        n_outputs = max(posterior.model.network.n_outputs for posterior in self.posteriors)

        def predict(rows: slice) -> Distribution:
            mixed = self.calibration(mix([member.distribution(x[rows]) for member in members]))
            if isinstance(mixed, Classes):
                mixed = mixed.doubted(self._doubt(x[rows]))
            return self.in_user_units(mixed)

        return stack(list(each(predict, list(row_chunks(len(x), 64 + n_outputs**2)))))

    def _doubt(self, x: Array) -> Array:
        """Rises from zero to one as the inputs that matter leave the training range.

        Out there the logits grow as fast as their uncertainty, so the posterior alone stays sure.
        """
        model, (low, high) = self.posteriors[0].model, self.bounds
        if not model.network.n_inputs:
            return np.zeros(len(x))
        importance = (model.network.layers(model.weights)[0][:, :-1] ** 2).sum(axis=0)
        outside = (x - x.clip(low, high)) / np.where(high > low, high - low, 1)
        distance = np.minimum(outside**2, 1e12) @ importance / (importance.sum() + 1e-300)
        return np.maximum(distance / (distance + EVEN_DOUBT**2), 1e-12)

    def in_user_units(self, distribution: Distribution) -> Distribution:
        targets = self.targets
        if targets.scaling is None:
            return distribution.labelled(targets.classes)
        warps = list(map(Warp, targets.scaling.offset, targets.scaling.scale))
        return distribution.warped(warps, targets.flat)
