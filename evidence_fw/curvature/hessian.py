"""The data Hessian `hd` as a dense matrix: exact, or in its Gauss-Newton (Fisher) form."""

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.curvature.blocks import (
    BlockSum,
    layer_block,
    numbers_per_row,
    top_unit_pairs,
    unit_pairs,
)
from evidence_fw.model import Data, Model
from evidence_fw.network import Trace


def data_hessian(model: Model, data: Data, exact: bool = False) -> list[Array]:
    """One (weights, weights) matrix per beta, such that `H = sum_k beta_k hd_k + A`."""
    return [_part(model, data, part, exact) for part in range(len(model.likelihood.scales))]


def _part(model: Model, data: Data, part: int, exact: bool) -> Array:
    network, likelihood = model.network, model.likelihood
    own = slice(part, None, len(likelihood.scales))
    output_hessian = likelihood.hessian if exact else likelihood.fisher
    blocks, bends = BlockSum(network), _BendTerms(model) if exact else None
    for trace, rows in model.traces(data, numbers_per_row(network)):
        counts = rows.counts[:, None] / likelihood.scales[part]
        middle = counts[:, None] * output_hessian(trace.outputs, rows.y)[:, own, own]
        middle = np.ascontiguousarray(middle.T, trace.outputs.dtype)
        weighted = np.zeros((len(middle), *trace.outputs.T.shape), middle.dtype)
        weighted[:, own] = middle
        left = [sensitivity[own] for sensitivity in trace.sensitivities()]
        right = trace.backward(weighted)
        known = top_unit_pairs(trace, right) if len(middle) == network.n_outputs > 2 else None
        blocks.add(trace.inputs, unit_pairs(left, right, known))
        if bends is not None:
            gradient = likelihood.gradient(trace.outputs, rows.y) * (likelihood.part == part)
            bends.add(trace, counts * gradient, blocks)
    return blocks.matrix() if bends is None else bends.added_to(blocks.matrix())


class _BendTerms:
    """What the exact Hessian adds to `J' L J`: the loss's slope times the network's own curvature.

    A hidden unit adds terms among its own weights, and between those and the weights out of it. In
    a deep network the same terms also reach the earlier layers, through the unit's sensitivities.
    """

    def __init__(self, model: Model) -> None:
        self.network = model.network
        self.sums: dict[tuple[str, int, int], Array] = {}

    def add(self, trace: Trace, output_gradient: Array, blocks: BlockSum) -> None:
        deltas = trace.backward(output_gradient.T)
        for layer, bend in enumerate(trace.bends(deltas)):
            inputs = trace.inputs[layer]
            own = bend[:, None] * inputs
            onward = trace.slopes[layer][:, None] * deltas[layer + 1]
            self._add(("unit", layer, layer), own @ inputs.T)
            self._add(("unit", layer, layer + 1), onward @ inputs.T)
            earlier = trace.sensitivities(layer)[:-1]
            blocks.add(trace.inputs, unit_pairs(earlier, [bend[:, None] * s for s in earlier]))
            for first, sensitivity in enumerate(earlier):
                jacobian = sensitivity[:, :, None] * trace.inputs[first]
                for kind, terms in [("into", own), ("out of", onward)]:
                    summed = np.einsum("ujin,uvn->jiuv", jacobian, terms, optimize=True)
                    self._add((kind, first, layer), summed)

    def _add(self, key: tuple[str, int, int], terms: Array) -> None:
        self.sums[key] = self.sums.get(key, 0) + terms

    def added_to(self, matrix: Array) -> Array:
        for (kind, first, second), terms in self.sums.items():
            second += kind == "out of"
            views = [layer_block(matrix, self.network, first, second)]
            if first != second:
                views.append(layer_block(matrix, self.network, second, first).transpose(2, 3, 0, 1))
            for block in views:
                if kind == "into":
                    block += terms
                elif kind == "out of":
                    block[..., :-1] += terms.swapaxes(2, 3)
                elif first == second:
                    np.einsum("uiuj->uij", block)[...] += terms
                else:
                    np.einsum("uiku->uki", block[..., :-1])[...] += terms
        return matrix
