"""Bob's filter ρ_B^(−1/2), a Lorentz boost of Θ that makes b = 0 and keeps every visibility."""

import math

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.compiled import kernel
from eprsteer.states.pauli import to_theta
from eprsteer.states.validity import validate_states
from eprsteer.tolerances import PURE_MARGINAL, ROUNDING


@kernel
def _apply_boost(
    theta: Floats, negativity: Floats, correlations: Floats, boost: Floats, slack: Floats
) -> None:
    for n in range(len(theta)):
        trace = theta[n, 0, 0]
        length = math.sqrt(theta[n, 0, 1] ** 2 + theta[n, 0, 2] ** 2 + theta[n, 0, 3] ** 2)
        smallest = (trace - length) / 2
        if smallest < PURE_MARGINAL + 4 * negativity[n]:  # a product state: only Alice's vector counts
            boost[n, 0, 0] = 1 / trace
            slack[n] = 4 * max(ROUNDING, negativity[n])
        else:
            determinant = 2 * smallest * (trace + length)
            root = math.sqrt(determinant)
            scale = 1 / determinant
            along = scale / (trace + root)
            boost[n, 0, 0] = trace * scale
            for i in range(1, 4):
                boost[n, 0, i] = boost[n, i, 0] = -theta[n, 0, i] * scale
                for j in range(1, 4):
                    boost[n, i, j] = theta[n, 0, i] * theta[n, 0, j] * along
                boost[n, i, i] += root * scale
            slack[n] = 4 * max(ROUNDING, negativity[n]) / smallest
        for i in range(3):
            for j in range(4):
                total = 0.0
                for k in range(4):
                    total += theta[n, i + 1, k] * boost[n, k, j]
                correlations[n, i, j] = total


def compute_marginal_filters(marginal: Floats) -> Floats:
    """The maps B (n, 4, 4) that take these ρ_B (n, 4) to (1, 0, 0, 0). For a pure one, B keeps only the trace."""
    n = len(marginal)
    theta, boost = np.zeros((n, 4, 4)), np.zeros((n, 4, 4))
    theta[:, 0] = marginal
    _apply_boost(theta, np.zeros(n), np.empty((n, 3, 4)), boost, np.empty(n))
    return boost


def filter_states(rho: Complexes, first_row: int = 0) -> tuple[Floats, Floats, Floats]:
    """Filter states (n, 4, 4); errors count rows from `first_row`.

    Returns the filtered [a | T] (n, 3, 4), the map B (n, 4, 4) with Θ B = [[1, 0], [a, T]],
    and the slack (n,): how far the input's rounding, magnified by the filter, can move 1/visibility.
    """
    negativity = validate_states(rho, first_row)
    correlations, boost, slack = np.empty((len(rho), 3, 4)), np.zeros((len(rho), 4, 4)), np.empty(len(rho))
    _apply_boost(to_theta(rho), negativity, correlations, boost, slack)
    return correlations, boost, slack
