"""All that prediction needs: from a table of inputs to a distribution in the user's units."""

from dataclasses import dataclass, replace

import pandas as pd

from evidence_fw.arrays import Array, row_chunks
from evidence_fw.curvature import Posterior
from evidence_fw.data.encoding import Encoder
from evidence_fw.predictive import Classes, Distribution, mix, stack
from evidence_fw.results.scaling import Scaling, Targets


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    inputs: Scaling
    targets: Targets
    posteriors: list[Posterior]
    narrowing: Array  # (targets,) of the committee's components; one for a single network

    def network_inputs(self, table: pd.DataFrame | Array) -> Array:
        return self.inputs(self.encoder.transform(table))

    def distribution(self, table: pd.DataFrame | Array, certain: bool = False) -> Distribution:
        """With `certain`, the weights' uncertainty is left out: the same means, much sooner."""
        return self.at(self.network_inputs(table), certain)

    def at(self, x: Array, certain: bool = False) -> Distribution:
        """The same, for inputs that are already encoded and standardised."""
        members = [posterior.model if certain else posterior for posterior in self.posteriors]
        n_outputs = max(posterior.model.network.n_outputs for posterior in self.posteriors)
        parts = [
            self.in_user_units(self.narrowed(mix([m.distribution(x[rows]) for m in members])))
            for rows in row_chunks(len(x), n_outputs**2 + 4 * len(members))
        ]
        return stack(parts)

    def narrowed(self, mixed: Distribution) -> Distribution:
        return mixed if isinstance(mixed, Classes) else mixed.narrowed(self.narrowing)

    def in_user_units(self, distribution: Distribution) -> Distribution:
        targets = self.targets
        if isinstance(distribution, Classes):
            assert targets.classes is not None
            return replace(distribution, labels=targets.classes)
        assert targets.scaling is not None
        return distribution.rescaled(targets.scaling.offset, targets.scaling.scale, targets.flat)
