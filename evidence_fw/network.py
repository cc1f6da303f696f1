"""A multilayer perceptron and its derivatives with respect to the weights.

The weights are one flat vector: layer after layer, each a (units, inputs + 1) matrix whose last
column holds the biases. Inputs and outputs are (rows, columns). Inside a `Trace` the rows run along
the last axis, which keeps numpy's inner loops long.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from evidence_fw.activations import ACTIVATIONS
from evidence_fw.arrays import Array


@dataclass(frozen=True)
class Network:
    """The architecture alone. With no hidden layer it is linear; with no input, a constant."""

    n_inputs: int
    hidden: tuple[int, ...]
    n_outputs: int
    activation: str = "tanh"

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        sizes = (self.n_inputs, *self.hidden, self.n_outputs)
        return [(units, inputs + 1) for inputs, units in pairwise(sizes)]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each layer lies in the flat vector."""
        ends = accumulate((units * inputs for units, inputs in self.shapes), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def n_weights(self) -> int:
        return self.spans[-1].stop

    @property
    def n_units(self) -> int:
        return self.n_inputs + sum(self.hidden) + self.n_outputs

    def layers(self, flat: Array) -> list[Array]:
        """Views of a flat vector as one (units, inputs + 1) matrix per layer."""
        return [flat[span].reshape(s) for span, s in zip(self.spans, self.shapes, strict=True)]

    def restricted(self, outputs: slice) -> "Network":
        return replace(self, n_outputs=len(range(self.n_outputs)[outputs]))

    def random_weights(self, rng: np.random.Generator) -> Array:
        """Weights of variance 1 / fan-in, which keeps standardised inputs out of saturation."""
        return flatten([rng.normal(0, shape[1] ** -0.5, shape) for shape in self.shapes])

    def forward(self, weights: Array, x: Array) -> "Trace":
        """Run the rows of `x` through the network. A constant network ignores its columns."""
        layers = self.layers(weights)
        inputs, slopes = [_with_ones(x.T[: self.n_inputs], weights.dtype)], []
        for layer in layers[:-1]:
            value, slope = ACTIVATIONS[self.activation].value_and_slope(layer @ inputs[-1])
            inputs.append(_with_ones(value, weights.dtype))
            slopes.append(slope)
        return Trace(self, layers, inputs, slopes, (layers[-1] @ inputs[-1]).T)


@dataclass(frozen=True)
class Trace:
    """One forward pass, from which every derivative follows. `z` is a layer's weighted sum."""

    network: Network
    layers: list[Array]
    inputs: list[Array]  # of each layer, (inputs + 1, rows)
    slopes: list[Array]  # of each hidden layer's activation, (units, rows)
    outputs: Array  # (rows, outputs)

    def restricted(self, outputs: slice) -> "Trace":
        """The same pass through a network with only some of the outputs."""
        network, layers = (
            self.network.restricted(outputs),
            [*self.layers[:-1], self.layers[-1][outputs]],
        )
        return Trace(network, layers, self.inputs, self.slopes, self.outputs[:, outputs])

    def backward(self, delta: Array, top: int | None = None) -> list[Array]:
        """Carry d/dz of layer `top` (the last), shaped (..., units, rows), down to every layer."""
        deltas = [delta]
        for index in range(len(self.slopes) if top is None else top, 0, -1):
            deltas.insert(0, self.slopes[index - 1] * _through(self.layers[index], deltas[0]))
        return deltas

    def gradient(self, output_gradient: Array) -> Array:
        """Back-propagation: `sum_n J_n' g_n` for `g` of shape (rows, outputs)."""
        deltas = self.backward(output_gradient.T)
        return flatten([delta @ a.T for delta, a in zip(deltas, self.inputs, strict=True)])

    def sensitivities(self, top: int | None = None) -> list[Array]:
        """dz_top / dz_l for each layer l up to `top` (the last), each (top units, units, rows)."""
        units = len(self.layers[-1 if top is None else top])
        identity = np.eye(units, dtype=self.outputs.dtype)[:, :, None]
        return self.backward(np.broadcast_to(identity, (units, units, len(self.outputs))), top)

    def bends(self, deltas: list[Array]) -> list[Array]:
        """`g''(z) * dE/dg(z)` for each hidden layer: its own share of the second derivative."""
        bend = ACTIVATIONS[self.network.activation].bend
        return [
            bend(self.layers[index] @ self.inputs[index])
            * _through(self.layers[index + 1], deltas[index + 1])
            for index in range(len(self.slopes))
        ]

    def tangents(self, direction: Array) -> list[Array]:
        """The change of each layer's z, (units, rows), as the weights move along `direction`."""
        moves = self.network.layers(direction)
        changes = [moves[0] @ self.inputs[0]]
        for index, slope in enumerate(self.slopes, start=1):
            carried = self.layers[index][:, :-1] @ (slope * changes[-1])
            changes.append(moves[index] @ self.inputs[index] + carried)
        return changes

    def hessian_vector(
        self, direction: Array, output_gradient: Array, output_hessian: Array
    ) -> Array:
        """The exact Hessian times `direction`: the R-operator applied to back-propagation."""
        moves, changes = self.network.layers(direction), self.tangents(direction)
        deltas = self.backward(output_gradient.T)
        bends = self.bends(deltas)
        delta_change = np.einsum("nkl,ln->kn", output_hessian, changes[-1])
        products = [delta_change @ self.inputs[-1].T]
        for index in reversed(range(len(self.slopes))):
            slope, delta = self.slopes[index], deltas[index + 1]
            products[0][:, :-1] += delta @ (slope * changes[index]).T
            carried = _through(self.layers[index + 1], delta_change)
            carried += _through(moves[index + 1], delta)
            delta_change = slope * carried + bends[index] * changes[index]
            products.insert(0, delta_change @ self.inputs[index].T)
        return flatten(products)


def flatten(layers: list[Array]) -> Array:
    return np.concatenate([layer.ravel() for layer in layers])


def _through(layer: Array, delta: Array) -> Array:
    """Pass deltas back through a layer's weights, leaving out its biases."""
    if len(layer) == 1:  # matmul leaves BLAS for a slow loop when it sums over one term
        return layer[:, :-1].T * delta
    return layer[:, :-1].T @ delta


def _with_ones(values: Array, dtype: np.dtype) -> Array:
    padded = np.empty((len(values) + 1, values.shape[1]), dtype)
    padded[:-1], padded[-1] = values, 1
    return padded
