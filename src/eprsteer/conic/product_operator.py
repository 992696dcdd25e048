"""The operator for all k^m strategies, by marginal sums, followed by the slack cones."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import subroutine
from eprsteer.conic import normal_equations
from eprsteer.conic.cone import count_block_entries
from eprsteer.conic.marginals import add_rows, list_summation_pairs
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.simd import allocate_lanes, load, load_vector, store, zeros_like
from eprsteer.conic.workspace import CENTERING, Workspace, get_block_width

solve_normal_equations = normal_equations.solve_normal_equations
finish_sum = finish_maximum = normal_equations.keep_lanes


class ProductOperator(NamedTuple):
    linear_pairs: Ints
    quadratic_pairs: Ints
    columns: Ints  # (rows, rows): the column of the marginal sum for two rows; −1 if no strategy is in both
    strides: Ints  # (rows,): the number of strategies of the settings before each row's
    slack_sign: float
    slack_rows: Ints  # pairs of a row and a slack cone in it
    slack_blocks: Ints  # pairs of a block and a slack cone in it
    blocks: Floats
    normal: normal_equations.NormalEquations


def create_product_operator(shape: ProgramShape) -> ProductOperator:
    m, k, rows = shape.settings, shape.outcomes, shape.rows
    outcomes = np.arange(k)[-len(shape.row_basis) :]  # 0 stands for any
    setting, outcome = (
        np.append(-1, np.repeat(np.arange(m), len(outcomes))),
        np.append(0, np.tile(outcomes, m)),
    )
    strides = k ** setting.clip(0)
    digits = outcome * strides
    same_setting = (setting[:, None] == setting) & (digits[:, None] * digits > 0)
    columns = np.where(
        same_setting, np.where(digits[:, None] == digits, digits, -1), digits[:, None] + digits
    )
    nonzero = shape.build_slack_columns().T != 0
    in_both = np.tril(nonzero[:, :, None] & nonzero[:, None]).reshape(len(nonzero), rows**2)
    normal = normal_equations.allocate_normal_equations(
        np.arange(rows**2).reshape(rows, rows), shape.dimension, get_block_width(shape)
    )
    return ProductOperator(
        list_summation_pairs(m, k, 1),
        list_summation_pairs(m, k, 2),
        columns,
        strides,
        float(shape.slack_sign),
        np.ascontiguousarray(np.argwhere(nonzero.T) + np.array([0, k**m])),
        np.ascontiguousarray(np.argwhere(in_both.T) + np.array([0, k**m])),
        allocate_lanes(rows**2, get_block_width(shape)),
        normal,
    )


@subroutine
def multiply(operator: ProductOperator, work: Workspace) -> None:
    cone, operands, products = work.cone, work.operands, work.products
    add_rows(operands, operands, operator.linear_pairs, len(cone.identity))
    for row in range(len(products)):
        noise = load(work.row_data, row, CENTERING) * load_vector(cone, operands, 0, 0)
        store(products, row, 0, load_vector(cone, operands, operator.columns[row, 0], 0) - noise)
    for pair in range(len(operator.slack_rows)):
        row, slack = (
            operator.slack_rows[pair, 0],
            load_vector(cone, operands, operator.slack_rows[pair, 1], 0),
        )
        store(products, row, 0, load_vector(cone, products, row, 0) + operator.slack_sign * slack)


@subroutine
def multiply_transpose(operator: ProductOperator, work: Workspace) -> None:
    cone, dw, dv = work.cone, work.dw, work.dv
    common = zeros_like(load_vector(cone, dw, 0, 0))
    for row in range(len(dw)):
        common += ((operator.columns[row, 0] == 0) - load(work.row_data, row, CENTERING)) * load_vector(
            cone, dw, row, 0
        )
    store(dv, 0, 0, common)
    for row in range(1, len(dw)):
        first = operator.columns[row, 0]
        for s in range(operator.strides[row] if first > 0 else 0):
            store(dv, first + s, 0, load_vector(cone, dv, s, 0) + load_vector(cone, dw, row, 0))
    for pair in range(len(operator.slack_rows)):
        store(dv, operator.slack_rows[pair, 1], 0, zeros_like(common))
    for pair in range(len(operator.slack_rows)):
        term, s = load_vector(cone, dw, operator.slack_rows[pair, 0], 0), operator.slack_rows[pair, 1]
        store(dv, s, 0, load_vector(cone, dv, s, 0) + operator.slack_sign * term)


@subroutine
def factorize_normal_matrix(operator: ProductOperator, work: Workspace) -> None:
    h, rows, width = work.blocks, len(operator.columns), count_block_entries(work.cone)
    add_rows(h, h, operator.quadratic_pairs, width)
    for r in range(rows):
        for s in range(r + 1):
            both, first, second = operator.columns[r, s], operator.columns[r, 0], operator.columns[s, 0]
            p, q = load(work.row_data, r, CENTERING), load(work.row_data, s, CENTERING)
            for i in range(width):
                block = p * (q * load(h, 0, i) - load(h, second, i)) - q * load(h, first, i)
                store(operator.blocks, r * rows + s, i, block + load(h, both, i) if both >= 0 else block)
    add_rows(operator.blocks, h, operator.slack_blocks, width)
    normal_equations.factorize_ldl(operator.normal, operator.blocks, work.fixed_count)
