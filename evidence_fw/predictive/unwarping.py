"""The inverse of a warp, and the moments of normal variables that pass through it."""

import math
from typing import NamedTuple

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.compiled import compiled
from evidence_fw.predictive.elementary import exp, log

REACH = 6.5  # standard deviations, beyond which a normal has no mass that matters
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(32)
ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Curve(NamedTuple):
    offset: float
    scale: float
    power: float
    shift: float
    first: float  # z at the knees
    last: float
    first_slope: float  # dy / dz at the knees
    last_slope: float
    low: float  # z at the bounds
    high: float


def unwarped(z: Array, curve: Curve) -> Array:
    """`y` for any `z`, bounds aside."""
    values = np.array(z, dtype=float, order="C")
    _unwarp_all(values.reshape(-1), curve)
    return values


def unwarped_moments(centres: Array, variances: Array, curve: Curve) -> Array:
    """For normal `z` and bounded `y`: the mean of `y`, its variance, its covariance with `z`."""
    moments = np.empty((3, centres.size))
    flat = centres.astype(float).ravel(), np.sqrt(variances, dtype=float).ravel()
    _fill_moments(*flat, curve, NODES, NODE_WEIGHTS, moments)
    return moments.reshape(3, *centres.shape)


@compiled
def _unwarp(z: float, curve: Curve) -> float:
    held = curve.first if z < curve.first else z
    held = curve.last if held > curve.last else held
    value, power = curve.offset + curve.scale * held, curve.power
    bent = exp(value if power == 0 else log(power * value) / power)
    straight = (z - held) * (curve.first_slope if z < held else curve.last_slope)
    return (value if power == 1 else bent) - curve.shift + straight


@compiled
def _unwarp_all(values: Array, curve: Curve) -> None:
    for i in range(len(values)):
        values[i] = _unwarp(values[i], curve)


@compiled
def _fill_moments(
    centres: Array, scales: Array, curve: Curve, nodes: Array, weights: Array, moments: Array
) -> None:
    """Sums are of `y` less its median, over five pieces: two masses, two lines and the curve."""
    first = min(max(curve.first, curve.low), curve.high)
    edges = (-np.inf, curve.low, first, min(max(curve.last, first), curve.high), curve.high, np.inf)
    for i in range(len(centres)):
        centre, scale = centres[i], scales[i]
        median = _unwarp(min(max(centre, curve.low), curve.high), curve)
        total = squares = products = 0.0
        for piece in range(5):
            start, end = (edges[piece] - centre) / scale, (edges[piece + 1] - centre) / scale
            # A steep curve gives weight to the upper tail.
            reach = REACH + (min(2 * scale * curve.scale, 4.0) if curve.power == 0 else 1.0)
            if not (start < end and start < reach and end > -REACH):
                continue
            if piece == 2:
                start, end = max(start, -REACH), min(end, reach)
                half = (end - start) / 2
                for k in range(len(nodes)):
                    u = start + half * (1 + nodes[k])
                    gap = _unwarp(centre + scale * u, curve) - median
                    part = half / ROOT_TWO_PI * weights[k] * exp(-0.5 * u * u) * gap
                    total, squares, products = (
                        total + part,
                        squares + part * gap,
                        products + part * u,
                    )
                continue
            # Here y - median = level + slope * u, for a standard normal u.
            start, end = max(start, -40.0), min(end, 40.0)
            anchor = min(max(0.0, start), end)
            level = (
                _unwarp(min(max(centre + scale * anchor, curve.low), curve.high), curve) - median
            )
            slope = scale * (0.0, curve.first_slope, 0.0, curve.last_slope, 0.0)[piece]
            level -= slope * anchor
            side = math.sqrt(0.5) if start > 0 else -math.sqrt(0.5)
            mass = abs(math.erfc(side * start) - math.erfc(side * end)) / 2
            left, right = exp(-0.5 * start**2) / ROOT_TWO_PI, exp(-0.5 * end**2) / ROOT_TWO_PI
            first_moment, second_moment = left - right, mass + start * left - end * right
            part, product = (
                level * mass + slope * first_moment,
                level * first_moment + slope * second_moment,
            )
            total, squares, products = (
                total + part,
                squares + level * part + slope * product,
                products + product,
            )
        moments[0, i], moments[1, i] = median + total, max(squares - total * total, 0.0)
        moments[2, i] = scale * products
