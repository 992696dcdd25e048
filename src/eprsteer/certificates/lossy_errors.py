"""Check that the cap model holds for every state in a region of statistical errors.

It holds for Θ if (1, n/c)ᵀ Θ (1, u) ≥ 0 for all unit vectors n and u, where c is its visibility. The least value over
the region is concave in n, so the vertices of a polytope around the ball settle it. Each pair (n, u) is charged its own
error, which is smallest where the condition is tightest. That takes far fewer counts than a ball around the region.
"""

from functools import cache

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, compute_norms
from eprsteer.certificates.lossy_models import bound_quadratic_on_ball
from eprsteer.states.region import ENTRY_NORM, SIGMAS

_GRID_STEPS = 24  # along each edge of a cube


@cache
def _make_enclosing_vertices() -> Floats:
    """Vectors whose hull contains the unit ball.

    A grid of spacing h on a cube's faces projects to within the chord h/√2 of every unit vector, so the hull of its
    projection has an inradius of at least 1 − h²/4.
    """
    grid = np.indices((_GRID_STEPS + 1,) * 3).reshape(3, -1).T * 2 - _GRID_STEPS
    points = grid[np.abs(grid).max(axis=1) == _GRID_STEPS].astype(float)
    return np.asarray(points / compute_norms(points)[:, None] / (1 - _GRID_STEPS**-2.0))


def compute_cap_excess(theta: Floats, covariance: Floats, entry_error: float, visibility: float) -> float:
    """The Frobenius distance by which one state's region could grow, with the cap model still holding on all of it.

    It is negative if the model is not shown to hold. `theta` (4, 4) is the center, and `visibility` is c.
    """
    rows = np.insert(_make_enclosing_vertices() / visibility, 0, 1, axis=1)
    means = rows @ theta
    form = SIGMAS**2 * np.pad(covariance, (1, 0)).reshape(4, 4, 4, 4)
    variances = np.einsum("ni,nk,ijkl->njl", rows, rows, form, optimize=True)
    tightest = np.insert(-means[:, 1:] / compute_norms(means[:, 1:]).clip(1e-300)[:, None], 0, 1, axis=1)
    slack = np.full(len(rows), -np.inf)
    # Any t > 0 gives √x ≤ (x/t + t)/2, which leaves a quadratic in u. The first t is exact at the tightest u.
    for square in (np.vecdot(tightest, np.matvec(variances, tightest)), variances.trace(0, 1, 2)):
        t = np.sqrt(square.clip(CLAIM_TOLERANCE**2))
        quadratic = variances / (2 * t[:, None, None])
        largest = bound_quadratic_on_ball(quadratic[:, 1:, 1:], quadratic[:, 0, 1:] - means[:, 1:] / 2)
        rounding = CLAIM_TOLERANCE * (1 + np.abs(quadratic).sum(axis=(1, 2)))
        slack = np.fmax(slack, means[:, 0] - t / 2 - quadratic[:, 0, 0] - largest - rounding)
    # A Frobenius distance d moves Θ by 2d, and the condition by that times the length of (1, n/c)⊗(1, u).
    return float(slack.min() / (2 * np.sqrt(2 + 2 / visibility**2)) - ENTRY_NORM * entry_error)
