"""The operator for all 2^m strings of signs, by partial Walsh-Hadamard transforms. Bit x is set where s_x = −1."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Ints
from eprsteer.compiled import inlined_subroutine
from eprsteer.conic import normal_equations
from eprsteer.conic.cone import count_block_entries
from eprsteer.conic.marginals import add_rows, list_summation_pairs
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.simd import load, load_vector, store
from eprsteer.conic.workspace import Workspace, get_block_width

solve_normal_equations = normal_equations.solve_normal_equations
finish_sum = finish_maximum = normal_equations.keep_lanes


class WalshOperator(NamedTuple):
    linear_pairs: Ints
    quadratic_pairs: Ints
    normal: normal_equations.NormalEquations


def create_walsh_operator(shape: ProgramShape) -> WalshOperator:
    m, bits = shape.settings, 1 << np.arange(shape.rows) >> 1
    normal = normal_equations.allocate_normal_equations(
        bits[:, None] ^ bits, shape.dimension, get_block_width(shape)
    )
    return WalshOperator(list_summation_pairs(m, 2, 1), list_summation_pairs(m, 2, 2), normal)


@inlined_subroutine
def multiply(operator: WalshOperator, work: Workspace) -> None:
    add_rows(work.operands, work.operands, operator.linear_pairs, len(work.cone.identity))
    total = load_vector(work.cone, work.operands, 0, 0)
    store(work.products, 0, 0, total)
    for x in range(1, len(work.products)):
        store(work.products, x, 0, total - 2.0 * load_vector(work.cone, work.operands, 1 << (x - 1), 0))


@inlined_subroutine
def multiply_transpose(operator: WalshOperator, work: Workspace) -> None:
    total = load_vector(work.cone, work.dw, 0, 0)
    for x in range(1, len(work.dw)):
        total += load_vector(work.cone, work.dw, x, 0)
    store(work.dv, 0, 0, total)
    for x in range(1, len(work.dw)):
        half, flip = 1 << (x - 1), 2.0 * load_vector(work.cone, work.dw, x, 0)
        for s in range(half):
            store(work.dv, half + s, 0, load_vector(work.cone, work.dv, s, 0) - flip)


@inlined_subroutine
def factorize_normal_matrix(operator: WalshOperator, work: Workspace) -> None:
    """Block (x, x') is Σ_s s_x s_x' H_s, a Walsh coefficient."""
    h, width = work.blocks, count_block_entries(work.cone)
    add_rows(h, h, operator.quadratic_pairs, width)
    for x in range(len(work.w) - 1):
        for other in range(x):
            one, both = 1 << other, 1 << other | 1 << x
            for i in range(width):  # `one` already holds its coefficient
                store(h, both, i, load(h, one, i) + 4.0 * load(h, both, i) - 2.0 * load(h, 1 << x, i))
        for i in range(width):
            store(h, 1 << x, i, load(h, 0, i) - 2.0 * load(h, 1 << x, i))
    normal_equations.factorize_ldl(operator.normal, h, work.fixed_count)
