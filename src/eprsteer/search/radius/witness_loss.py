"""The loss of a witness: max_u (Σ_x |w_x·(1, u)| − y·u) / Σ_x |M w_x|, which is 1/g.

Over a small tile of points u most w_x·(1, u) keep their sign, so those rows act as one. Only the rows whose circles
cross the tile are taken point by point.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined_subroutine, subroutine
from eprsteer.conic.lorentz import dot, make_zero_vector
from eprsteer.conic.simd import (
    SINGLE_LANES,
    absolute,
    allocate_lanes,
    allreduce_sum,
    copysign,
    load,
    load4,
    reduce_max,
    reduce_sum,
    select_greater,
    store,
)
from eprsteer.search.radius.soft_maximum import compute_soft_maximum
from eprsteer.search.radius.tiles import GROUPS, Tiles, make_tiles


class WitnessLoss(NamedTuple):
    """Its unknowns (m + 1, 4) are the rows w_x, and (0, y) last."""

    correlations: Floats  # M = [a | T]
    directions: Floats  # (m, 3) if they are given, and then |M w_x| stands for −n_x·M w_x; else (0, 3)
    sharpness: float
    tiles: Tiles
    rows: Floats  # (m, 4), in single precision
    # (m / lanes, 9, lanes): the rows, their vectors' lengths, and their gradients on whole tiles
    packed_rows: Floats
    gradients: Floats  # (m, 4, lanes): on the tiles that they cross
    signs: Floats  # (tiles, m / lanes, lanes): of each row on each tile; 0 if it crosses
    crossing: Ints  # (tiles, m + 1): which rows cross, and last how many
    values: Floats  # for `soft_maximum`


def create_witness_loss(
    correlations: Floats, m: int, points: int, sharpness: float, directions: Floats | None = None
) -> WitnessLoss:
    tiles, groups = make_tiles(points), -(-m // SINGLE_LANES)
    return WitnessLoss(
        np.array(correlations, order="C"),
        np.empty((0, 3)) if directions is None else np.array(directions, order="C"),
        sharpness,
        tiles,
        rows=np.empty((m, 4), np.float32),
        packed_rows=allocate_lanes(groups, 9, single=True),
        gradients=allocate_lanes(m, 4, single=True),
        signs=allocate_lanes(len(tiles.radii), groups, single=True),
        crossing=np.empty((len(tiles.radii), m + 1), np.uint16),
        values=allocate_lanes(len(tiles.points), 2, single=True),
    )


@inlined_subroutine
def _load_rows(loss: WitnessLoss, x: Floats) -> None:
    for row in range(len(loss.rows)):
        group, lane = divmod(row, SINGLE_LANES)
        for i in range(4):
            loss.rows[row, i] = loss.packed_rows[group, i, lane] = x[row, i]
        loss.packed_rows[group, 4, lane] = math.sqrt(x[row, 1] ** 2 + x[row, 2] ** 2 + x[row, 3] ** 2)
        store(loss.gradients, row, 0, make_zero_vector(loss.gradients))
    for group in range(len(loss.packed_rows)):
        store(loss.packed_rows, group, 5, make_zero_vector(loss.packed_rows))


@inlined_subroutine
def _evaluate_tile(loss: WitnessLoss, tile: int, y: Floats) -> None:
    """Set the numerator at the tile's points."""
    fixed_sum, crossing, m = make_zero_vector(loss.packed_rows), loss.crossing[tile], len(loss.rows)
    for group in range(len(loss.packed_rows)):
        rows = load4(loss.packed_rows, group, 0)
        at_center, variation = (
            dot(rows, loss.tiles.centers[tile]),
            load(loss.packed_rows, group, 4) * loss.tiles.radii[tile],
        )
        signs = select_greater(absolute(at_center), variation, copysign(1.0, at_center), 0.0)
        store(loss.signs, tile, group, signs)
        fixed_sum += signs * rows
    count = np.uint32(0)
    for row in range(m):
        crossing[count] = row
        count += np.uint32(loss.signs[tile, row >> 4, row & 15] == 0)
    crossing[m] = count
    fixed_sum = allreduce_sum(fixed_sum)
    for group in range(GROUPS * tile, GROUPS * (tile + 1)):
        points = load4(loss.tiles.points, group, 0)
        total = dot(points, fixed_sum) - dot(points, y)
        for index in range(count):
            total += absolute(dot(points, loss.rows[crossing[index]]))
        store(loss.values, group, 0, total)


@inlined_subroutine
def _accumulate_gradients(loss: WitnessLoss, tile: int, y_gradient: Floats) -> None:
    crossing, moment = loss.crossing[tile], make_zero_vector(loss.packed_rows)
    for group in range(GROUPS * tile, GROUPS * (tile + 1)):
        moment += load(loss.values, group, 1) * load4(loss.tiles.points, group, 0)
    if reduce_max(moment[0]) == 0:
        return
    for index in range(crossing[-1]):
        row = crossing[index]
        row_gradient = load4(loss.gradients, row, 0)
        for group in range(GROUPS * tile, GROUPS * (tile + 1)):
            points = load4(loss.tiles.points, group, 0)
            row_gradient += copysign(load(loss.values, group, 1), dot(points, loss.rows[row])) * points
        store(loss.gradients, row, 0, row_gradient)
    for i, part in enumerate((moment[1], moment[2], moment[3])):
        y_gradient[i + 1] -= reduce_sum(part)
    moment = allreduce_sum(moment)
    for group in range(len(loss.packed_rows)):
        store(
            loss.packed_rows,
            group,
            5,
            load4(loss.packed_rows, group, 5) + load(loss.signs, tile, group) * moment,
        )


@inlined_subroutine
def _compute_violation(loss: WitnessLoss, x: Floats, gradients: Floats) -> float:
    """Σ_x |M w_x|, with its gradient."""
    total, matrix = 0.0, loss.correlations
    for row in range(len(loss.rows)):
        if len(loss.directions):
            first, second, third = (
                -loss.directions[row, 0],
                -loss.directions[row, 1],
                -loss.directions[row, 2],
            )
        else:
            first, second, third = dot(matrix[0], x[row]), dot(matrix[1], x[row]), dot(matrix[2], x[row])
        length = math.sqrt(first**2 + second**2 + third**2 + 1e-300)
        for i in range(4):
            gradients[row, i] = (first * matrix[0, i] + second * matrix[1, i] + third * matrix[2, i]) / length
        total += dot(gradients[row], x[row])
    return total


@subroutine
def evaluate_loss(loss: WitnessLoss, x: Floats, gradient: Floats) -> float:
    """Return the loss at x, and write its gradient to `gradient`."""
    _load_rows(loss, x)
    for tile in range(len(loss.signs)):
        _evaluate_tile(loss, tile, x[-1])
    bound, violation = (
        compute_soft_maximum(loss.values, loss.sharpness),
        _compute_violation(loss, x, gradient),
    )
    gradient[-1] = 0
    for tile in range(len(loss.signs)):
        _accumulate_gradients(loss, tile, gradient[-1])
    for i in range(4):
        gradient[-1, i] /= violation
        for row in range(len(loss.rows)):
            row_gradient = (
                reduce_sum(load(loss.gradients, row, i)) + loss.packed_rows[row >> 4, 5 + i, row & 15]
            )
            gradient[row, i] = (row_gradient - bound / violation * gradient[row, i]) / violation
    return bound / violation if violation > 0 else math.inf
