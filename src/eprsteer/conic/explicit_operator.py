"""The operator for a stored list of columns. The SIMD lanes hold one program: eight of its cones, or a row repeated.

A column may be restricted to an extreme ray r of the cone, for facial reduction. Its variable z then enters A as
z_0 r, so its dual slack is (r·v) times the identity and its block is H_00 r rᵀ.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined, subroutine
from eprsteer.conic.cholesky import factorize_cholesky, solve_lower_triangular, solve_upper_triangular
from eprsteer.conic.cone import count_block_entries
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.simd import (
    LANES,
    Lanes,
    allocate_lanes,
    allreduce_sum,
    broadcast,
    load,
    load4,
    load_vector,
    reduce_max,
    reduce_sum,
    store,
    sum_components,
    zeros_like,
)
from eprsteer.conic.workspace import BLOCK_TILE, Workspace

_TILE_GROUPS = 56  # groups of cones whose tile of block entries fits the L1 cache

finish_sum = allreduce_sum


class ExplicitStrategyOperator(NamedTuple):
    columns: Floats  # (rows, cones / LANES, LANES)
    rays: Floats  # (cones / LANES, D, LANES): with r_0 = 1 for a restricted column, and zero for any other
    positions: Ints  # (block entries, 2): the row and column of each entry of a packed block
    lower: Floats  # the normal matrix, then its Cholesky factor; padded with zeros to a multiple of 4
    unknowns: Floats
    damping: Floats  # (1,): added to the diagonal of the normal matrix


def create_explicit_operator(shape: ProgramShape, cone_count: int) -> ExplicitStrategyOperator:
    size = -(-shape.dimension * shape.rows // 4) * 4
    return ExplicitStrategyOperator(
        allocate_lanes(shape.rows, cone_count // LANES),
        allocate_lanes(cone_count // LANES, shape.dimension),
        np.column_stack(np.triu_indices(shape.dimension)),
        np.zeros((size, size)),
        np.zeros(size),
        np.zeros(1),
    )


@inlined
def finish_maximum(value: Lanes) -> Lanes:
    return broadcast(reduce_max(value), value)


@subroutine
def multiply(operator: ExplicitStrategyOperator, work: Workspace) -> None:
    for group in range(len(work.operands)):
        x, ray = (
            load_vector(work.cone, work.operands, group, 0),
            load_vector(work.cone, operator.rays, group, 0),
        )
        store(work.operands, group, 0, (1.0 - ray[0]) * x + x[0] * ray)
    for row in range(len(work.products)):
        total = zeros_like(load_vector(work.cone, work.products, row, 0))
        for group in range(len(work.operands)):
            total += load(operator.columns, row, group) * load_vector(work.cone, work.operands, group, 0)
        store(work.products, row, 0, allreduce_sum(total))


@subroutine
def multiply_transpose(operator: ExplicitStrategyOperator, work: Workspace) -> None:
    for group in range(len(work.dv)):
        ray = load_vector(work.cone, operator.rays, group, 0)
        total = zeros_like(ray)
        for row in range(len(work.dw)):
            total += load(operator.columns, row, group) * load_vector(work.cone, work.dw, row, 0)
        store(work.dv, group, 0, (1.0 - ray[0]) * total)
        store(work.dv, group, 0, (1.0 - ray[0]) * total[0] + sum_components(ray * total))


@subroutine
def _accumulate_normal_matrix(
    operator: ExplicitStrategyOperator, work: Workspace, first: int, end: int
) -> None:
    """Add the groups of cones first..end − 1, five block entries at a time, which fit 16 vector registers."""
    h, columns, lower, dimension = work.blocks, operator.columns, operator.lower, len(work.cone.identity)
    for entry in range(0, count_block_entries(work.cone), BLOCK_TILE):
        for r in range(len(columns)):
            for s in range(r + 1):
                four, fifth = zeros_like(load4(h, 0, 0)), broadcast(0.0, h)
                for group in range(first, end):
                    weight = load(columns, r, group) * load(columns, s, group)
                    four += weight * load4(h, group, entry)
                    fifth += weight * load(h, group, entry + 4)
                sums = (
                    reduce_sum(four[0]),
                    reduce_sum(four[1]),
                    reduce_sum(four[2]),
                    reduce_sum(four[3]),
                    reduce_sum(fifth),
                )
                for k in range(min(BLOCK_TILE, count_block_entries(work.cone) - entry)):
                    i, j = operator.positions[entry + k, 0], operator.positions[entry + k, 1]
                    total = sums[k] + (lower[dimension * r + i, dimension * s + j] if first else 0.0)
                    lower[dimension * r + i, dimension * s + j] = lower[
                        dimension * r + j, dimension * s + i
                    ] = total


@subroutine
def factorize_normal_matrix(operator: ExplicitStrategyOperator, work: Workspace) -> None:
    h, rays, dimension = work.blocks, operator.rays, len(work.cone.identity)
    for group in range(len(h)):
        for k in range(1, count_block_entries(work.cone)):
            outer = load(rays, group, operator.positions[k, 0]) * load(rays, group, operator.positions[k, 1])
            store(h, group, k, (1.0 - load(rays, group, 0)) * load(h, group, k) + load(h, group, 0) * outer)
    for first in range(0, len(h), _TILE_GROUPS):
        _accumulate_normal_matrix(operator, work, first, min(first + _TILE_GROUPS, len(h)))
    for j in range(dimension, dimension * len(work.w)):
        operator.lower[j, j] += operator.damping[0]
    factorize_cholesky(operator.lower, work.fixed_count)


@subroutine
def solve_normal_equations(operator: ExplicitStrategyOperator, work: Workspace) -> None:
    unknowns, dimension = operator.unknowns, len(work.cone.identity)
    for j in range(dimension * len(work.dw)):
        unknowns[j] = work.dw[j // dimension, j % dimension, 0]
    solve_lower_triangular(operator.lower, unknowns)
    solve_upper_triangular(operator.lower, unknowns)
    for j in range(dimension * len(work.dw)):
        store(work.dw, 0, j, broadcast(unknowns[j], work.dw))
