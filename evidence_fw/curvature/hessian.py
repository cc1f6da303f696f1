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
from evidence_fw.model import Model
from evidence_fw.network import Network, Trace, flatten
from evidence_fw.rows import Data


def data_hessian(model: Model, data: Data, exact: bool = False) -> list[Array]:
    """One (weights, weights) matrix per beta, such that `H = sum_k beta_k hd_k + A`."""
    return [_part(model, data, part, exact) for part in range(len(model.likelihood.scales))]


def _part(model: Model, data: Data, part: int, exact: bool) -> Array:
    """Worked out on the smaller network that has only this part's outputs."""
    likelihood, own = model.likelihood, slice(part, None, len(model.likelihood.scales))
    network = model.network.restricted(own)
    output_hessian = likelihood.hessian if exact else likelihood.fisher
    blocks, bends = BlockSum(network), _BendTerms(network)
    for whole, rows in model.traces(data, numbers_per_row(network)):
        trace, counts = whole.restricted(own), rows.counts[:, None] / likelihood.scales[part]
        middle = counts[:, None] * output_hessian(whole.outputs, rows)[:, own, own]
        right = trace.backward(np.ascontiguousarray(middle.T))
        known = top_unit_pairs(trace, right) if network.n_outputs > 2 else None
        blocks.add(trace.inputs, unit_pairs(trace.sensitivities(), right, known))
        if exact:
            bends.add(trace, counts * likelihood.gradient(whole.outputs, rows)[:, own], blocks)
    return _embedded(bends.added_to(blocks.matrix()), model.network, own)


def _embedded(matrix: Array, network: Network, own: slice) -> Array:
    """With zeros for the weights into the other outputs."""
    if len(matrix) == network.n_weights:
        return matrix
    *inner, last = network.layers(np.arange(network.n_weights))
    index, full = flatten([*inner, last[own]]), np.zeros((network.n_weights,) * 2)
    full[np.ix_(index, index)] = matrix
    return full


class _BendTerms:
    """What the exact Hessian adds to `J' L J`: the loss's slope times the network's own curvature.

    A hidden unit adds terms among its own weights, and between those and the weights out of it. In
    a deep network the same terms also reach the earlier layers, through the unit's sensitivities.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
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
