"""All that prediction needs: from a table of inputs to a distribution in the user's units."""

from dataclasses import dataclass, replace

import pandas as pd

from evidence_fw.arrays import Array
from evidence_fw.curvature import Posterior
from evidence_fw.data.encoding import Encoder
from evidence_fw.predictive import Classes, Distribution, mix
from evidence_fw.results.scaling import Scaling, Targets


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    inputs: Scaling
    targets: Targets
    posteriors: list[Posterior]

    def network_inputs(self, table: pd.DataFrame | Array) -> Array:
        return self.inputs(self.encoder.transform(table))

    def distribution(self, table: pd.DataFrame | Array, certain: bool = False) -> Distribution:
        """With `certain`, the weights' uncertainty is left out: the same means, much sooner."""
        x = self.network_inputs(table)
        members = [
            p.model.distribution(x) if certain else p.distribution(x) for p in self.posteriors
        ]
        return self.in_user_units(mix(members))

    def in_user_units(self, distribution: Distribution) -> Distribution:
        targets = self.targets
        if isinstance(distribution, Classes):
            assert targets.classes is not None
            return replace(distribution, labels=targets.classes)
        assert targets.scaling is not None
        return distribution.rescaled(targets.scaling.offset, targets.scaling.scale, targets.flat)
