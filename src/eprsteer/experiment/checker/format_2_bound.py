"""The local bound of a `steering_test` of format 2, which that format did not store for each split."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON
from eprsteer.certificates.cone_conditions import compute_offset_correction
from eprsteer.experiment.cells import Cells

_UNIT = np.array([[1.0, 0, 0, 0]])


def compute_format_2_bound(cells: Cells, shares: Floats, scores: Floats, degrees: float) -> float:
    """It enclosed the directions within δ of b in the ball of radius sin δ/sin θ around b sin(θ − δ)/sin θ."""
    weighted, radians = shares[:, None, None] * scores, np.radians(degrees)
    terms, contrasts = (
        cells.sum_by_setting(weighted @ cells.projectors),
        cells.sum_by_setting(np.abs(weighted @ [0.5, -0.5])),
    )
    excesses = []
    for angle in np.radians([90, 55, 35][: 1 if degrees < 0.01 else None]):
        center, radius = np.sin([angle - radians, radians]) / np.sin(angle)
        enclosing = terms * [1, center, center, center] + radius * contrasts[..., None] * _UNIT
        excesses.append(
            compute_offset_correction(_UNIT, _UNIT, -enclosing[None], np.array([len(terms)]), 1)[0, 0]
        )
    return float(1 + np.min(excesses) + (16 + len(shares)) * EPSILON * np.abs(terms).sum())
