"""Round an inequality for print, so that its bound of 1 holds for the numbers as printed.

A reader may set the directions from their components or from the plate angles, and both are rounded.
"""

import math

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.cone_conditions import minimize_over_strategies
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.checker.plan import Plan
from eprsteer.experiment.waveplates import compute_plate_angles, compute_plate_directions

DIRECTION_DECIMALS, ANGLE_DECIMALS = 4, 2


def count_decimals(violation: float) -> int:
    """The number of decimals at which the rounding of a weight is small compared with `violation`."""
    return min(9, max(4, math.ceil(2 - math.log10(violation)))) if violation > 0 else 4


def _list_printed_directions(directions: Floats, retardance: int) -> list[Floats]:
    rounded = directions.round(DIRECTION_DECIMALS)
    quarter, half = (angles.round(ANGLE_DECIMALS) for angles in compute_plate_angles(directions, retardance))
    unit = rounded / np.linalg.norm(rounded, axis=1, keepdims=True)
    return [rounded, unit, compute_plate_directions(quarter, half, retardance)]


def round_weights(weights: Floats, directions: Floats, retardance: int, decimals: int) -> Floats:
    """Round a recipe's d and c (terms, 2), scaling them down just enough that the bound of 1 still holds.

    `directions` (terms, 3) are the trusted party's.
    """
    scale = 1.0
    while True:
        rounded = (scale * weights).round(decimals)
        terms = np.array(
            [
                np.hstack([rounded[:, :1], rounded[:, 1:] * b])
                for b in _list_printed_directions(directions, retardance)
            ]
        )
        excess = -minimize_over_strategies([1, 0, 0, 0] - terms[:, 0], terms[:, 1:]).min()
        if not excess > 0:
            return rounded
        scale /= 1 + excess + 0.3 / 10**decimals


def round_scores(plan: Plan, retardance: int, decimals: int) -> Floats:
    """A plan's scores for equal detectors, scaled and rounded down so that the bound of 1 still holds."""
    printed_cells = (
        plan.cells._replace(directions=b) for b in _list_printed_directions(plan.cells.directions, retardance)
    )
    scores, misalignment = plan.balanced_scores, plan.imperfections.misalignment
    bound = max(
        compute_local_bound(cells, plan.shares, scores[None], misalignment, 0.01 / 10**decimals)
        for cells in printed_cells
    )
    return np.asarray(np.floor(scores / bound * 10**decimals) / 10**decimals)
