"""The predictor's inputs, and closed-form bounds on its outputs.

g = 1/visibility is homogeneous in (a, t) and has a closed form for one setting. So the network receives (a, |t|)
normalized, and predicts what further settings add to g at unit norm.
"""

import math

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import kernel
from eprsteer.search.single_setting import find_farthest_direction

INPUT_COUNT = 13
SIZE, ONE_SETTING, LOWER_TWO, UPPER_TWO, LOWER_THREE, UPPER = range(6)  # the columns of `bounds`


@kernel
def _fill_inputs_and_bounds(a: Floats, t: Floats, inputs: Floats, bounds: Floats) -> None:
    for n in range(len(a)):
        a1, a2, a3, t1, t2, t3 = a[n, 0], a[n, 1], a[n, 2], t[n, 0], abs(t[n, 1]), abs(t[n, 2])
        bloch = math.sqrt(a1**2 + a2**2 + a3**2)
        two_axes, three_axes = math.sqrt(t1**2 + t2**2), math.sqrt(t1**2 + t2**2 + t3**2)
        rank_one_g = math.sqrt((a1 + t1) ** 2 + a2**2 + a3**2)  # g at every m if t2 = t3 = 0
        u1, u2, u3 = find_farthest_direction((a1, a2, a3), (t1, t2, t3))
        one_setting_g = math.sqrt((a1 + t1 * u1) ** 2 + (a2 + t2 * u2) ** 2 + (a3 + t3 * u3) ** 2)
        size = math.sqrt(bloch**2 + three_axes**2)
        inverse_size = 1 / (size + 1e-100)
        first_moment = math.sqrt((a1 * t1) ** 2 + (a2 * t2) ** 2 + (a3 * t3) ** 2) * inverse_size
        second_moment = math.sqrt((a1 * t1**2) ** 2 + (a2 * t2**2) ** 2 + (a3 * t3**2) ** 2) * inverse_size**2
        lengths = (
            a1,
            a2,
            a3,
            t1,
            t2,
            t3,
            bloch,
            two_axes,
            three_axes,
            rank_one_g,
            one_setting_g,
            first_moment,
            second_moment,
        )
        for k in range(INPUT_COUNT):
            inputs[n, k] = lengths[k] * inverse_size
        # g is convex and even in each a_i and t_i: dropping a part lowers it, and the parts' sum bounds it.
        upper = rank_one_g + t2 + t3
        bounds[n, SIZE], bounds[n, ONE_SETTING] = size, one_setting_g
        bounds[n, LOWER_TWO], bounds[n, UPPER_TWO] = (
            max(two_axes, one_setting_g),
            min(two_axes + bloch, upper),
        )
        bounds[n, LOWER_THREE], bounds[n, UPPER] = three_axes, upper


def compute_inputs_and_bounds(a: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Return the network's inputs (n, INPUT_COUNT), and the norm and the closed-form bounds on g (n, 6)."""
    inputs, bounds = np.empty((len(a), INPUT_COUNT), np.float32), np.empty((len(a), 6))
    _fill_inputs_and_bounds(a, t, inputs, bounds)
    return inputs, bounds


def compute_targets(g: Floats, bounds: Floats) -> Floats:
    """Return the network outputs that `constrain_outputs` maps to this g (n, m)."""
    return np.asarray((g - bounds[:, [ONE_SETTING]]) / bounds[:, [SIZE]])


@kernel
def constrain_outputs(outputs: Floats, bounds: Floats, g: Floats) -> None:
    """Fill g (n, m) from the network's outputs: within the closed-form bounds, and non-decreasing in m."""
    for n in range(len(g)):
        lower, upper = bounds[n, LOWER_TWO], bounds[n, UPPER_TWO]
        for k in range(g.shape[1]):
            g[n, k] = min(max(bounds[n, ONE_SETTING] + outputs[n, k] * bounds[n, SIZE], lower), upper)
            lower, upper = max(g[n, k], bounds[n, LOWER_THREE]), bounds[n, UPPER]
