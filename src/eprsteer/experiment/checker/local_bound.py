"""The highest mean score of a local-hidden-state model, with Bob's directions misaligned in its favor.

Scores (nodes, cells, k, 2) hold one inequality for each of several detector imbalances. The bound holds for every
choice of a node on each axis, and so for every interpolation between nodes.
"""

import math
from functools import partial

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON, compute_norms
from eprsteer.certificates.cone_conditions import minimize_on_ball
from eprsteer.experiment.cells import Cells, make_membership

MIN_TOLERANCE = 1e-10
_BLOCK_ELEMENTS = 2**19


def _compute_max_overlaps(points: Floats, directions: Floats, radians: float) -> Floats:
    """The largest u·b' (2, cells, points) over unit vectors b' within the angle of b, and then of −b.

    As a maximum of linear functions it is convex in u.
    """
    along = np.multiply.outer([1, -1], directions @ points.T)
    if not radians:
        return along
    across, radius = compute_norms(np.cross(directions[:, None], points)), compute_norms(points)
    tilted = along * math.cos(radians) + across * math.sin(radians)
    return np.where(along >= radius * math.cos(radians), radius, tilted)


def _compute_negated_best_scores(
    points: Floats, cells: Cells, weighted: Floats, memberships: tuple[Floats, Floats], radians: float
) -> Floats:
    """Minus the best mean score for each hidden state (points, 3)."""
    means, contrasts = weighted.mean(axis=3).mT[..., None], (weighted @ [0.5, -0.5]).mT[..., None]
    best, step = [], max(1, _BLOCK_ELEMENTS // means.size)
    for start in range(0, len(points), step):
        along, against = _compute_max_overlaps(points[start : start + step], cells.directions, radians)
        by_cell = means + np.maximum(contrasts * along, -contrasts * against)  # (nodes, k, cells, points)
        by_setting = memberships[1] @ (memberships[0] @ by_cell).max(axis=0)
        best.append(by_setting.max(axis=0).sum(axis=0))
    return -np.concatenate(best)


def compute_local_bound(
    cells: Cells,
    shares: Floats,
    scores: Floats,
    misalignment: float,
    tolerance: float = MIN_TOLERANCE,
    sufficient: float = -math.inf,
) -> float:
    """An upper bound, at least 1, that is within `tolerance` of the best mean score or at most `sufficient`."""
    if not np.isfinite(scores).all():
        return math.nan
    # The cells of one setting on one axis share a node. Across settings that is relaxed, which keeps the bound valid.
    pairs, pair = np.unique(np.column_stack([cells.setting, cells.axis]), axis=0, return_inverse=True)
    weighted = shares[:, None, None] * scores
    slack = partial(
        _compute_negated_best_scores,
        cells=cells,
        weighted=weighted,
        memberships=(make_membership(pair), make_membership(pairs[:, 0])),
        radians=math.radians(misalignment),
    )
    highest = -minimize_on_ball(slack, -max(1, sufficient), max(tolerance, MIN_TOLERANCE))
    return max(1, highest) + (32 + len(shares)) * EPSILON * float(np.abs(weighted).sum())
