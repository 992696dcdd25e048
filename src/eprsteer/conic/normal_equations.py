"""The normal equations A H Aᵀ d = r of operators with one program in each SIMD lane.

With the cone's dimension D, unknown D x + i is component i of row x.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined, inlined_subroutine, subroutine
from eprsteer.conic.cholesky import PIVOT_TOLERANCE
from eprsteer.conic.operators import Operator
from eprsteer.conic.simd import (
    Lanes,
    allocate_lanes,
    broadcast,
    load,
    load4,
    make_vector,
    select_greater,
    store,
)
from eprsteer.conic.workspace import Workspace


class NormalEquations(NamedTuple):
    """The size is padded to a multiple of 4. A tile of 4×4 entries fits the registers."""

    size: int  # before padding
    entry_indices: Ints  # (size, size / 4, 4): where each column's entries are in the flattened blocks
    factors: Floats  # row j is column j of L times pivot j
    inverse_pivots: Floats
    panel: Floats  # (size, 4): four rows of L, contiguous for the L1 cache
    unknowns: Floats


def allocate_normal_equations(block_indices: Ints, dimension: int, block_width: int) -> NormalEquations:
    """`block_indices` (rows, rows) has the index of each block, a packed upper triangle in a row of `block_width`."""
    low, high = np.sort(np.indices((dimension, dimension)), axis=0)
    in_block, size = low * dimension - low * (low + 1) // 2 + high, dimension * len(block_indices)
    indices = np.zeros((padded := size + -size % 4, padded), np.int64)
    indices[:size, :size] = (block_width * block_indices.T[:, None, :, None] + in_block[:, None]).reshape(
        size, size
    )
    return NormalEquations(
        size,
        indices.reshape(padded, -1, 4),
        allocate_lanes(padded, padded),
        allocate_lanes(1, padded),
        allocate_lanes(padded, 4),
        allocate_lanes(1, padded),
    )


@inlined_subroutine
def _invert_pivot(normal: NormalEquations, blocks: Floats, j: int, pivot: Lanes, fixed_count: int) -> Lanes:
    inverse = broadcast(0.0, pivot)
    if fixed_count <= j < normal.size:
        diagonal = load(blocks, 0, normal.entry_indices[j, j >> 2, j & 3])
        inverse = select_greater(pivot, PIVOT_TOLERANCE * diagonal, 1.0 / pivot, 0.0)
    store(normal.inverse_pivots, 0, j, inverse)
    return inverse


@subroutine
def factorize_ldl(normal: NormalEquations, blocks: Floats, fixed_count: int) -> None:
    """Factorize as LDLᵀ. The first `fixed_count` unknowns, and those with a dropped pivot, solve to zero."""
    _, indices, factors, pivots, panel, _ = normal
    l0 = l1 = l2 = load4(panel, 0, 0)  # the columns of L's diagonal tile
    for j in range(fixed_count & -4, len(factors), 4):
        for k in range(fixed_count, j):
            store(panel, k, 0, load4(factors, k, j) * load(pivots, 0, k))
        for i in range(j, len(factors), 4):
            c0, c1 = load4(blocks, 0, indices[j, i >> 2]), load4(blocks, 0, indices[j + 1, i >> 2])
            c2, c3 = load4(blocks, 0, indices[j + 2, i >> 2]), load4(blocks, 0, indices[j + 3, i >> 2])
            for k in range(fixed_count, j):
                x, y = load4(factors, k, i), load4(panel, k, 0)
                c0, c1, c2, c3 = c0 - x * y[0], c1 - x * y[1], c2 - x * y[2], c3 - x * y[3]
            if i == j:
                l0 = c0 * _invert_pivot(normal, blocks, j, c0[0], fixed_count)
            c1 -= c0 * l0[1]
            if i == j:
                l1 = c1 * _invert_pivot(normal, blocks, j + 1, c1[1], fixed_count)
            c2 = c2 - c0 * l0[2] - c1 * l1[2]
            if i == j:
                l2 = c2 * _invert_pivot(normal, blocks, j + 2, c2[2], fixed_count)
            c3 = c3 - c0 * l0[3] - c1 * l1[3] - c2 * l2[3]
            if i == j:
                _invert_pivot(normal, blocks, j + 3, c3[3], fixed_count)
            store(factors, j, i, c0)
            store(factors, j + 1, i, c1)
            store(factors, j + 2, i, c2)
            store(factors, j + 3, i, c3)


@subroutine
def _solve_ldl(normal: NormalEquations, values: Floats, fixed_count: int) -> None:
    """Forward and back substitution, in place. Four unknowns at a time hide the latency of each sum."""
    size, _, factors, pivots, _, x = normal
    for j in range(size):
        store(x, 0, j, load(values, 0, j) if j >= fixed_count else broadcast(0.0, x))
    for j in range(size, len(factors)):  # the previous program may have left NaN
        store(x, 0, j, broadcast(0.0, x))
    for j in range(fixed_count & -4, len(factors), 4):
        rest, scale = load4(x, 0, j), load4(pivots, 0, j)
        for k in range(fixed_count, j):
            rest -= load4(factors, k, j) * load(x, 0, k)
        f0, f1, x0 = load4(factors, j, j), load4(factors, j + 1, j), rest[0] * scale[0]
        x1 = (rest[1] - f0[1] * x0) * scale[1]
        x2 = (rest[2] - f0[2] * x0 - f1[2] * x1) * scale[2]
        x3 = (rest[3] - f0[3] * x0 - f1[3] * x1 - load(factors, j + 2, j + 3) * x2) * scale[3]
        store(x, 0, j, make_vector(x0, x1, x2, x3))
    for j in range(len(factors) - 4, (fixed_count & -4) - 1, -4):
        t0 = t1 = t2 = t3 = broadcast(0.0, x)
        for k in range(size - 1, j + 3, -1):
            value = load(x, 0, k)
            t0, t1 = t0 + load(factors, j, k) * value, t1 + load(factors, j + 1, k) * value
            t2, t3 = t2 + load(factors, j + 2, k) * value, t3 + load(factors, j + 3, k) * value
        f0, f1, rest, scale = (
            load4(factors, j, j),
            load4(factors, j + 1, j),
            load4(x, 0, j),
            load4(pivots, 0, j),
        )
        x3 = rest[3] - t3 * scale[3]
        x2 = rest[2] - (t2 + load(factors, j + 2, j + 3) * x3) * scale[2]
        x1 = rest[1] - (t1 + f1[3] * x3 + f1[2] * x2) * scale[1]
        x0 = rest[0] - (t0 + f0[3] * x3 + f0[2] * x2 + f0[1] * x1) * scale[0]
        store(x, 0, j, make_vector(x0, x1, x2, x3))
    for j in range(size):
        store(values, 0, j, load(x, 0, j))


@inlined_subroutine
def solve_normal_equations(operator: Operator, work: Workspace) -> None:
    """For an operator whose last field is its `NormalEquations`."""
    _solve_ldl(operator[-1], work.dw, work.fixed_count)


@inlined
def keep_lanes(value: Lanes) -> Lanes:
    """A lane holds all the cones of its program, so a lane-wise sum or maximum is already complete."""
    return value
