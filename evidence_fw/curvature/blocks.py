"""Sums of `J' L J` over rows, and the reverse product `J S J'`, without forming the Jacobian J.

A weight's derivative is its input `a` times its unit's sensitivity `s`. The block for two layers is
therefore one matrix product over the rows: pairs of units times pairs of inputs. Its cost does not
depend on the number of outputs, and within a layer both kinds of pair are symmetric, so that half
of each suffices.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import as_strided

from evidence_fw.arrays import Array
from evidence_fw.network import Network, Trace

UnitPairs = dict[tuple[int, int], Array]  # `s' L s` for each two layers, (pairs of units, rows)


def unit_pairs(left: list[Array], right: list[Array], known: UnitPairs | None = None) -> UnitPairs:
    """`left` holds the first layers' sensitivities, (k, units, rows); `right` is L times them."""
    pairs = dict(known or {})
    for first, second in _layer_pairs(len(left)):
        if (first, second) not in pairs:
            pairs[first, second] = _pairs(left[first], right[second], first == second)
    return pairs


def top_unit_pairs(trace: Trace, right: list[Array]) -> UnitPairs:
    """Shortcuts for many outputs, since the last two layers' sensitivities are nearly constant."""
    last, (k, _, n_rows) = len(right) - 1, right[-1].shape
    pairs = {
        (layer, last): right[layer].swapaxes(0, 1).reshape(-1, n_rows) for layer in range(last)
    }
    if last:
        out, slope = trace.layers[-1][:, :-1].T[None], trace.slopes[-1][None]
        through = _pairs(out.repeat(k, axis=2), np.tile(out, k), True) @ right[-1].reshape(
            -1, n_rows
        )
        pairs[last - 1, last - 1] = np.multiply(through, _pairs(slope, slope, True), out=through)
    return pairs


class BlockSum:
    """Accumulates `sum_n J_n' L_n J_n` one chunk of rows at a time."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.tables: dict[tuple[int, int], Array] = {}

    def add(self, inputs: list[Array], units: UnitPairs) -> None:
        for (first, second), pairs in units.items():
            table = pairs @ _pairs(inputs[first][None], inputs[second][None], first == second).T
            if (first, second) in self.tables:
                self.tables[first, second] += table
            else:
                self.tables[first, second] = table

    def matrix(self) -> Array:
        size = self.network.n_weights
        matrix = np.empty((size, size), self.tables[0, 0].dtype)
        for (first, second), table in self.tables.items():
            block = layer_block(matrix, self.network, first, second)
            units, inputs, other_units, other_inputs = block.shape
            if first == second:
                table = table.take(_pair_index(inputs), axis=1).take(_pair_index(units), axis=0)
            block[...] = table.reshape(units, other_units, inputs, other_inputs).swapaxes(1, 2)
            if first != second:
                rows, columns = self.network.spans[first], self.network.spans[second]
                matrix[columns, rows] = matrix[rows, columns].T
        return matrix


class Sandwich:
    """Computes `J_n S J_n'` for each row, for one symmetric matrix S over the weights."""

    def __init__(self, network: Network, matrix: Array) -> None:
        self.tables: dict[tuple[int, int], Array] = {}
        for first, second in _layer_pairs(len(network.shapes)):
            block = layer_block(matrix, network, first, second).swapaxes(1, 2)
            table = block.reshape(block.shape[0] * block.shape[1], -1)
            if first == second:
                table = _folded(table, block.shape[2])
                if network.n_outputs == 1:
                    table = _folded(table.T, block.shape[0]).T
            self.tables[first, second] = table if first == second else 2 * table

    def __call__(self, trace: Trace) -> Array:
        sensitivities, inputs = trace.sensitivities(), trace.inputs
        n_rows, k = trace.outputs.shape
        total = np.zeros((n_rows, k, k))
        for (first, second), table in self.tables.items():
            same, left, right = first == second, sensitivities[first], sensitivities[second]
            pairs = _pairs(inputs[first][None], inputs[second][None], same)
            if k == 1:
                units = _pairs(left, right, same)
                # BLAS sums over the longer side.
                sides = (
                    (table @ pairs, units) if len(pairs) > len(units) else (table.T @ units, pairs)
                )
                total[:, 0, 0] += np.einsum("pn,pn->n", *sides)
            else:
                middle = (pairs.T @ table.T).reshape(n_rows, left.shape[1], right.shape[1])
                total += left.transpose(2, 0, 1).copy() @ middle @ right.T.copy()
        return (total + total.swapaxes(1, 2)) / 2


def numbers_per_row(network: Network) -> int:
    """The largest table of pairs that one row needs."""
    return max(max(shape) for shape in network.shapes) ** 2 // 2


def layer_block(matrix: Array, network: Network, first: int, second: int) -> Array:
    """A view of the block for two layers, as (units, inputs + 1, units, inputs + 1)."""
    block = matrix[network.spans[first], network.spans[second]]
    return block.reshape(*network.shapes[first], *network.shapes[second])


def _layer_pairs(n_layers: int) -> Iterator[tuple[int, int]]:
    return combinations_with_replacement(range(n_layers), 2)


def _pairs(left: Array, right: Array, symmetric: bool) -> Array:
    """`sum_k left[k, i] * right[k, j]` for pairs (i, j), as (pairs, rows).

    Symmetric pairs are (i, i + shift) around a circle, for shifts up to half a turn. That covers
    every pair, as a triangle would, but is one strided product and needs no gathering.
    """
    k, size, n_rows = right.shape
    if not symmetric:
        return np.einsum("kin,kjn->ijn", left, right).reshape(-1, n_rows)
    circle = np.concatenate([right, right[:, : size // 2]], axis=1)
    across, along, by_row = circle.strides
    shifted = as_strided(circle, (k, size // 2 + 1, size, n_rows), (across, along, along, by_row))
    return np.einsum("kin,ksin->sin", left, shifted, order="C").reshape(-1, n_rows)


@cache
def _pair_index(size: int) -> Array:
    """Where `_pairs` puts each symmetric pair, (size, size)."""
    i, j = np.triu_indices(size)
    index = np.empty((size, size), dtype=np.intp)
    forward = j - i <= size // 2
    index[i, j] = index[j, i] = np.where(forward, (j - i) * size + i, (size - j + i) * size + j)
    return index


def _folded(table: Array, size: int) -> Array:
    """Sum the columns for (i, j) and (j, i) into the place of their symmetric pair."""
    square, (i, j) = table.reshape(-1, size, size), np.triu_indices(size)
    folded = np.zeros((len(table), (size // 2 + 1) * size))
    folded[:, _pair_index(size)[i, j]] = square[:, i, j] + (i != j) * square[:, j, i]
    return folded
