"""Hidden-unit functions with their first two derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evidence_fw.arrays import Array


class Activation(NamedTuple):
    value_and_slope: Callable[[Array], tuple[Array, Array]]
    bend: Callable[[Array], Array]  # the second derivative


def _tanh(z: Array) -> tuple[Array, Array]:
    value = np.tanh(z)
    return value, 1 - value * value


def _tanh_bend(z: Array) -> Array:
    value, slope = _tanh(z)
    return -2 * value * slope


def _logistic(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # several times quicker than scipy's expit


def _silu(z: Array) -> tuple[Array, Array]:
    gate = _logistic(z)
    value = z * gate
    return value, gate + value * (1 - gate)


def _silu_bend(z: Array) -> Array:
    gate = _logistic(z)
    return gate * (1 - gate) * (2 + z * (1 - 2 * gate))


ACTIVATIONS = {"tanh": Activation(_tanh, _tanh_bend), "silu": Activation(_silu, _silu_bend)}
