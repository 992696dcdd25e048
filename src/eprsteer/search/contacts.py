"""Measurements for a state that Alice can steer to a pure one, as she can every state of rank 2.

Near such a contact point, Bob's state moves in first order and leaves the Bloch sphere in second. A local model then
needs a fixed weight of hidden states at every scale, whose sum diverges (Zhang and Chen, arXiv:2605.21245). So the
directions approach the contacts geometrically. The violation falls with the square of the last scale.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.program import StoppingCriteria
from eprsteer.conic.solver import solve_once
from eprsteer.conic.sphere import GOLDEN_ANGLE, make_fibonacci_sphere
from eprsteer.search.multistart import SearchResult, align_directions

# The tangents of the first and the last angle. A smaller one would gain less than the checker's tolerance.
_SCALES = 4.0, 1e-3
_CRITERIA = StoppingCriteria(width=1e-8, above=1 + 1e-5, below=1 + 1e-8)
_POWER_ITERATIONS = 2000  # convergence is slow near a double contact


def _normalize_rows(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-300))


def _find_contacts(correlations: Floats) -> Floats:
    """Alice's directions (2, 3) at the local maxima of |a + Tu|, of which there are at most two."""
    a, t, directions = correlations[:, 0], correlations[:, 1:], make_fibonacci_sphere(12)
    for _ in range(_POWER_ITERATIONS):
        directions = _normalize_rows(a + _normalize_rows(directions @ t) @ t.T)
    best = directions[(directions @ a + np.linalg.norm(directions @ t, axis=1)).argmax()]
    return np.array([best, directions[(directions @ best).argmin()]])


def search_around_contacts(correlations: Floats, m: int) -> SearchResult:
    """The result for an even number m of settings on spirals around the contacts, for one state's [a | T]."""
    contacts, indices = _find_contacts(correlations), np.arange(m - 2)
    centers = contacts[indices % 2]
    tangents = np.linalg.svd(centers[:, None])[2][:, 1:]
    angles = GOLDEN_ANGLE * indices / 2
    offsets = np.cos(angles)[:, None] * tangents[:, 0] + np.sin(angles)[:, None] * tangents[:, 1]
    directions = np.vstack(
        [contacts, _normalize_rows(centers + np.geomspace(*_SCALES, m - 2)[:, None] * offsets)]
    )
    formulation = ProjectiveFormulation(m)
    return align_directions(
        formulation,
        correlations[None],
        solve_once(*formulation.build_programs(correlations[None], directions[None]), _CRITERIA).dual,
    )
