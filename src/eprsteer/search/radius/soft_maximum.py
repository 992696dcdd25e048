"""A smooth approximation of the maximum of many positive values: their p-norm, for a large p."""

import math

from eprsteer.arrays import Floats
from eprsteer.compiled import subroutine
from eprsteer.conic.simd import broadcast, load, maximum, reduce_max, reduce_sum, select_greater, store

_NEGLIGIBLE = -12.0  # the logarithm of the weight at which a value is dropped


@subroutine
def compute_soft_maximum(values: Floats, sharpness: float) -> float:
    """Of column 0 of `values` (groups, 2, lanes), with p near `sharpness`. Its gradient goes to column 1."""
    squarings = round(math.log2(sharpness))
    lane_maxima = total = broadcast(0.0, values)
    for group in range(len(values)):
        lane_maxima = maximum(load(values, group, 0), lane_maxima)
    largest = reduce_max(lane_maxima)
    cutoff = math.exp(_NEGLIGIBLE / 2**squarings)
    for group in range(len(values)):
        ratio = load(values, group, 0) * (1 / largest)
        weight = select_greater(ratio, cutoff, ratio, 0.0)
        for _ in range(squarings):
            weight = weight * weight
        total += weight
        store(values, group, 1, weight / maximum(ratio, cutoff))
    norm: float = float(reduce_sum(total)) ** (0.5**squarings)
    for group in range(len(values)):
        store(values, group, 1, load(values, group, 1) * (norm / reduce_sum(total)))
    return float(largest * norm)
