"""The loss of a witness at the efficiency ε, which is 1/g:

    max_u (Σ_x max(0, Z_+|x·(1, u), Z_−|x·(1, u)) − y·u − ε Σ Z_0/2) / (ε Σ_x |M (Z_+|x − Z_−|x)|/2).

A row Z is positive on a cap of the sphere. Its unknowns are its vector v and its maximum h = Z_0 + |v|, so that a small
cap can move without changing its size. Each tile of points u takes only the settings whose caps may reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined_subroutine, subroutine
from eprsteer.conic.lorentz import dot, make_zero_vector
from eprsteer.conic.simd import (
    allocate_lanes,
    load,
    load4,
    maximum,
    reduce_max,
    reduce_sum,
    select_greater,
    store,
)
from eprsteer.search.radius.soft_maximum import compute_soft_maximum
from eprsteer.search.radius.tiles import GROUPS, Tiles, make_tiles


class LossyWitnessLoss(NamedTuple):
    """Its unknowns (2m + 1, 4) are (h, v) for + and − of each setting, and (0, y) last."""

    correlations: Floats  # M = [a | T]
    efficiency: float
    sharpness: float
    tiles: Tiles
    rows: Floats  # (2m, 5), in single precision: Z, and |v|
    gradients: Floats  # (2m + 1, 4, lanes): of the numerator, with respect to Z and y
    active: Ints  # (tiles, m + 1): the settings that reach each tile, and last how many
    values: Floats  # for `compute_soft_maximum`


def create_lossy_witness_loss(
    correlations: Floats, efficiency: float, m: int, points: int
) -> LossyWitnessLoss:
    tiles = make_tiles(points)
    return LossyWitnessLoss(
        np.array(correlations, order="C"),
        float(efficiency),
        0.0,
        tiles,
        rows=np.empty((2 * m, 5), np.float32),
        gradients=allocate_lanes(2 * m + 1, 4, single=True),
        active=np.empty((len(tiles.radii), m + 1), np.uint16),
        values=allocate_lanes(len(tiles.points), 2, single=True),
    )


@inlined_subroutine
def _load_rows(loss: LossyWitnessLoss, x: Floats) -> float:
    """Set the rows Z, and return ε Σ Z_0/2."""
    total = 0.0
    for row in range(len(loss.rows)):
        length = math.sqrt(x[row, 1] ** 2 + x[row, 2] ** 2 + x[row, 3] ** 2 + 1e-30)
        for i in range(1, 4):
            loss.rows[row, i] = x[row, i]
        loss.rows[row, 0], loss.rows[row, 4] = x[row, 0] - length, length
        total += x[row, 0] - length
    for row in range(len(loss.gradients)):
        store(loss.gradients, row, 0, make_zero_vector(loss.gradients))
    return loss.efficiency / 2 * total


@inlined_subroutine
def _evaluate_tile(loss: LossyWitnessLoss, tile: int, y: Floats, constant: float) -> None:
    """Set the numerator at the tile's points."""
    active, center, radius = loss.active[tile], loss.tiles.centers[tile], loss.tiles.radii[tile]
    count = np.uint32(0)
    for setting in range(len(active) - 1):
        plus, minus = loss.rows[2 * setting], loss.rows[2 * setting + 1]
        active[count] = setting
        count += np.uint32(
            max(dot(plus, center) + radius * plus[4], dot(minus, center) + radius * minus[4]) > 0
        )
    active[-1] = count
    for group in range(GROUPS * tile, GROUPS * (tile + 1)):
        points = load4(loss.tiles.points, group, 0)
        total = dot(points, y) * -1.0 - constant
        for index in range(count):
            row = 2 * active[index]
            total += maximum(maximum(dot(points, loss.rows[row]), dot(points, loss.rows[row + 1])), 0.0)
        store(loss.values, group, 0, total)


@inlined_subroutine
def _accumulate_gradients(loss: LossyWitnessLoss, tile: int) -> None:
    active, moment, last = loss.active[tile], make_zero_vector(loss.gradients), len(loss.rows)
    for group in range(GROUPS * tile, GROUPS * (tile + 1)):
        moment += load(loss.values, group, 1) * load4(loss.tiles.points, group, 0)
    if reduce_max(moment[0]) == 0:
        return
    store(loss.gradients, last, 0, load4(loss.gradients, last, 0) + moment)
    for index in range(active[-1]):
        row = 2 * active[index]
        plus_gradient, minus_gradient = load4(loss.gradients, row, 0), load4(loss.gradients, row + 1, 0)
        for group in range(GROUPS * tile, GROUPS * (tile + 1)):
            points, weight = load4(loss.tiles.points, group, 0), load(loss.values, group, 1)
            plus, minus = dot(points, loss.rows[row]), dot(points, loss.rows[row + 1])
            plus_gradient += select_greater(plus, maximum(minus, 0.0), weight, 0.0) * points
            minus_gradient += select_greater(minus, maximum(plus, 0.0), weight, 0.0) * points
        store(loss.gradients, row, 0, plus_gradient)
        store(loss.gradients, row + 1, 0, minus_gradient)


@inlined_subroutine
def _compute_violation(loss: LossyWitnessLoss, gradients: Floats) -> float:
    """The denominator, with its gradient with respect to Z."""
    total, matrix = 0.0, loss.correlations
    for row in range(0, len(loss.rows), 2):
        plus, minus = loss.rows[row], loss.rows[row + 1]
        first = dot(matrix[0], plus) - dot(matrix[0], minus)
        second = dot(matrix[1], plus) - dot(matrix[1], minus)
        third = dot(matrix[2], plus) - dot(matrix[2], minus)
        length = math.sqrt(first**2 + second**2 + third**2 + 1e-300)
        for i in range(4):
            slope = (first * matrix[0, i] + second * matrix[1, i] + third * matrix[2, i]) / length
            gradients[row, i], gradients[row + 1, i] = (
                loss.efficiency / 2 * slope,
                -loss.efficiency / 2 * slope,
            )
        total += length
    return loss.efficiency / 2 * total


@subroutine
def evaluate_loss(loss: LossyWitnessLoss, x: Floats, gradient: Floats) -> float:
    """Return the loss at x, and write its gradient to `gradient`."""
    constant, last = _load_rows(loss, x), len(loss.rows)
    for tile in range(len(loss.active)):
        _evaluate_tile(loss, tile, x[last], constant)
    bound, violation = compute_soft_maximum(loss.values, loss.sharpness), _compute_violation(loss, gradient)
    for tile in range(len(loss.active)):
        _accumulate_gradients(loss, tile)
    constant_slope = loss.efficiency / 2 * reduce_sum(load(loss.gradients, last, 0))
    for row in range(last):
        for i in range(4):
            slope = reduce_sum(load(loss.gradients, row, i)) - constant_slope * (i == 0)
            gradient[row, i] = (slope - bound / violation * gradient[row, i]) / violation
        for i in range(1, 4):
            gradient[row, i] -= gradient[row, 0] * x[row, i] / loss.rows[row, 4]
    for i in range(4):
        gradient[last, i] = -reduce_sum(load(loss.gradients, last, i)) / violation * (i > 0)
    return bound / violation if violation > 0 else math.inf
