"""Separable states, which no measurements steer. For two qubits these have a positive partial transpose."""

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.certificates.algebra import EPSILON, States, compute_norms
from eprsteer.states.entanglement import compute_partial_transpose

# Separable states of low rank have eigenvalues at zero. An eigenvalue that is zero to rounding counts as zero
# if, after Bob's filter, rounding is this small: g is then at most 1 + 12 times this, within STEERING_MARGIN.
BOUNDARY_ROUNDING = 8e-11
# In units of the rounding error. Floating-point noise in a small entry stays below this threshold; the negativity of
# an entangled state that a diagonal filter has scaled down exceeds it.
_NEGATIVITY_THRESHOLD = 1e6
_MIN_PIVOT = 1e-100  # replaces a zero pivot


def compute_min_transposed_eigenvalue(rho: Complexes) -> Floats:
    """The smallest eigenvalue of the partial transpose of Hermitian matrices (n, 4, 4)."""
    return np.linalg.eigvalsh(np.einsum("najbk->nakbj", rho.reshape(-1, 2, 2, 2, 2)).reshape(-1, 4, 4))[:, 0]


def _apply_cholesky_filter(states: States) -> tuple[Complexes, Floats]:
    """The states after a filter that makes ρ_B = I/2, and a bound on the rounding error of their eigenvalues.

    The filter is the inverse of ρ_B's Cholesky factor, so small entries keep their relative precision.
    """
    rho = states.rho
    marginal = rho[:, :2, :2] + rho[:, 2:, 2:]
    first_pivot = marginal[:, 0, 0].real.clip(_MIN_PIVOT)
    ratio = marginal[:, 1, 0] / first_pivot
    second_pivot = (marginal[:, 1, 1] - ratio * marginal[:, 0, 1]).real.clip(_MIN_PIVOT)
    bob_filter = np.zeros_like(rho)
    for k in (0, 2):
        bob_filter[:, k, k], bob_filter[:, k + 1, k + 1] = (
            (2 * first_pivot) ** -0.5,
            (2 * second_pivot) ** -0.5,
        )
        bob_filter[:, k + 1, k] = -ratio * bob_filter[:, k + 1, k + 1]
    magnitude = (np.abs(bob_filter) @ np.abs(rho) @ np.abs(bob_filter).mT).sum(axis=2).max(axis=1)
    return bob_filter @ rho @ bob_filter.conj().mT, 16 * EPSILON * magnitude


def is_product(states: States) -> Bools:
    """Whether each state is a product state to within rounding error."""
    theta = states.theta
    product = theta[:, :, :1] * theta[:, :1] / theta[:, :1, :1]
    is_close = np.abs(theta - product).max(axis=(1, 2)) <= 8 * EPSILON
    filtered, error = _apply_cholesky_filter(states[is_close])
    is_close[is_close] = compute_min_transposed_eigenvalue(filtered) >= -_NEGATIVITY_THRESHOLD * error
    return np.asarray(is_close)


def has_residual_entanglement(states: States) -> Bools:
    """Whether the partial transpose has a nonzero entry in a row whose diagonal entry is exactly 0.

    Such a matrix is entangled however small that entry is, and a coherence that decays exponentially becomes
    arbitrarily small. The separability test would treat the entry as rounding error.
    """
    transposed = compute_partial_transpose(states.rho)
    return np.asarray(
        ((transposed.diagonal(0, 1, 2) == 0) & transposed.any(axis=2)).any(axis=1) & ~is_product(states)
    )


def compute_separable_g(states: States) -> Floats:
    """An upper bound on g: 1/η for the largest η at which ηρ + (1 − η) I/2⊗ρ_B is shown to be a separable state."""
    filtered, error = _apply_cholesky_filter(states)
    min_eigenvalue = np.minimum(
        compute_min_transposed_eigenvalue(filtered), np.linalg.eigvalsh(filtered)[:, 0].clip(0)
    )
    # Eigenvalues are linear in η, and 1/4 at η = 0.
    g = 1 - 4 * (min_eigenvalue - states.safety_factor * error)
    g[
        (min_eigenvalue >= -2 * error / states.safety_factor)
        & (states.safety_factor * error <= BOUNDARY_ROUNDING)
        & (g > 1)
    ] = 1
    bloch = compute_norms(states.theta[:, 1:, 0]) / states.theta[:, 0, 0]
    # All states are separable at η = 1/3.
    return np.where(is_product(states), bloch.clip(max=1), g.clip(max=3))
