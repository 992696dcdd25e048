"""Marginal sums over all the strategies that share one or two outcomes, accumulated one setting at a time.

A strategy's column is the number whose digits are its outcomes. The sums are formed in place: a column ends up with
the sum over all strategies that share its nonzero outcomes.
"""

from functools import cache

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined_subroutine
from eprsteer.conic.simd import load, store


def enumerate_strategies(m: int, k: int) -> Ints:
    """The outcomes (k^m, m) of every strategy."""
    return np.asarray(np.arange(k**m)[:, None] // k ** np.arange(m) % k, np.int8)


@cache
def list_summation_pairs(m: int, k: int, degree: int) -> Ints:
    """Pairs of columns that differ in one outcome, 0 in the first, for marginals of up to `degree` settings.

    They are in depth-first order, for cache locality.
    """
    if m == 0:
        return np.empty((0, 2), np.int64)
    size, inner = k ** (m - 1), list_summation_pairs(m - 1, k, degree)
    rows = np.flatnonzero(np.count_nonzero(enumerate_strategies(m - 1, k), axis=1) <= degree)
    last = [np.column_stack([rows, rows + outcome * size]) for outcome in range(1, k)]
    return np.concatenate([*(inner + outcome * size for outcome in range(k)), *last])


@inlined_subroutine
def add_rows(target: Floats, source: Floats, pairs: Ints, width: int) -> None:
    """For each pair (i, j), add source[j, :width] to target[i, :width]. A constant `width` unrolls the inner loop."""
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        for column in range(width):
            store(target, i, column, load(target, i, column) + load(source, j, column))
