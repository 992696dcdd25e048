"""The bound on g = 1/R from the uniform ensemble of hidden states (Bowles et al., PRA 93, 022121).

After Bob's filter, a state is unsteerable if (a·x)² + 2|xᵀT| ≤ 1 for all unit x. Since 2y ≤ s + y²/s for s > 0,
g² ≤ λ_max(aaᵀ + TTᵀ/s)/(1 − s) for every s in (0, 1), and the best s is equivalent to that criterion. Unlike the check
of a stored ensemble, this resolves the small margins of states in which the steering party is nearly pure.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON, build_inverse_boost, compute_min_marginal_eigenvalue

_LOG_RANGE = (-18.0, np.log(0.6))  # of s; the best s is at most 1/2
_STEP_COUNT = 46  # of the golden-section search, which ends with an interval of 5·10⁻⁹
_GOLDEN_FRACTION = (3 - 5**0.5) / 2
_SEARCH_ERROR = 1e-8  # covers the eigenvalue's rounding, and a search that ends elsewhere in that interval
_MIN_MARGINAL_EIGENVALUE = 1e-12  # below it, the rounding error of the filter is not small


def _minimize_bound(outer: Floats, squares: Floats) -> Floats:
    """The least bound on g², for aaᵀ and TTᵀ (n, 3, 3)."""

    def evaluate_bound(log_s: Floats) -> Floats:
        s = np.exp(log_s)
        return np.asarray(np.linalg.eigvalsh(outer + squares / s[:, None, None])[:, -1] / (1 - s))

    # `best` lies between `near` and `far`, and the next trial point is on the side of `far`.
    near, far = (np.full(len(outer), end) for end in _LOG_RANGE)
    best = near + _GOLDEN_FRACTION * (far - near)
    bound = evaluate_bound(best)
    for _ in range(_STEP_COUNT):
        trial = best + _GOLDEN_FRACTION * (far - best)
        trial_bound = evaluate_bound(trial)
        near, far, best = np.where(trial_bound < bound, (best, far, trial), (trial, near, best))
        bound = np.minimum(bound, trial_bound)
    return bound


def compute_uniform_g(theta: Floats, safety_factor: float) -> Floats:
    """An upper bound on g for states Θ (n, 4, 4). It is infinite where a singular value of T rules out g ≤ 1."""
    g, min_eigenvalue = np.full(len(theta), np.inf), compute_min_marginal_eigenvalue(theta)
    rows = np.flatnonzero(min_eigenvalue > _MIN_MARGINAL_EIGENVALUE)
    filtered = theta[rows, 1:] @ build_inverse_boost(theta[rows, 0])
    a, squares = filtered[..., :1], filtered[..., 1:] @ filtered[..., 1:].mT
    is_feasible = np.linalg.eigvalsh(squares)[:, -1] <= 0.25
    if len(rows := rows[is_feasible]):
        bound = np.sqrt(_minimize_bound((a * a.mT)[is_feasible], squares[is_feasible]))
        g[rows] = bound + safety_factor * (_SEARCH_ERROR + 64 * EPSILON / min_eigenvalue[rows])
    return g
