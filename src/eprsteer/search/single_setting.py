"""The best single setting, in closed form: g = max |a + Tu| over unit vectors u.

One setting never steers, but for many states no m settings give a larger g.
"""

import math

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined, kernel
from eprsteer.states.canonical import CanonicalForm, Vector


@inlined
def find_farthest_direction(a: Vector, t: Vector) -> Vector:
    """The best u for a canonical state, by Newton's method on the multiplier t1² + shift of |u| = 1."""
    product = a[0] * t[0], a[1] * t[1], a[2] * t[2]
    gap = 0.0, max(t[0] ** 2 - t[1] ** 2, 0.0), max(t[0] ** 2 - t[2] ** 2, 0.0)
    shift = max(product[0], abs(product[1]) - gap[1], abs(product[2]) - gap[2], 1e-30)
    x = y = z = 0.0
    for _ in range(40):
        x, y, z = product[0] / shift, product[1] / (shift + gap[1]), product[2] / (shift + gap[2])
        square = x * x + y * y + z * z
        if square < 1 + 1e-10:
            break
        slope = x * x / shift + y * y / (shift + gap[1]) + z * z / (shift + gap[2])
        shift += (math.sqrt(square) - 1) * square / slope
    scale = 1 / max(1.0, math.sqrt(x * x + y * y + z * z))
    y, z = y * scale, z * scale
    # Where a1 = 0, the first axis takes the remaining norm.
    return (math.sqrt(max(0.0, 1 - y * y - z * z)), y, z)


@kernel
def _fill_duals(a: Floats, t: Floats, dual: Floats) -> None:
    for n in range(len(a)):
        u = find_farthest_direction((a[n, 0], a[n, 1], a[n, 2]), (t[n, 0], t[n, 1], t[n, 2]))
        for i, value in enumerate((1.0, *u)):
            dual[n, 0, i], dual[n, 1, i] = value, -value


def compute_single_setting_dual(form: CanonicalForm) -> Floats:
    """The optimal dual points (n, 2, 4): y = u and w = −(1, u)."""
    dual = np.empty((len(form), 2, 4))
    _fill_duals(np.ascontiguousarray(form.a), np.ascontiguousarray(form.t), dual)
    return dual
