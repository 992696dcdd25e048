"""The Pauli form Θ_ij = Tr ρ σ_i⊗σ_j = [[1, bᵀ], [a, T]]."""

import numpy as np

from eprsteer.arrays import Complexes, Floats

PAULI = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])

# Row 4i + j holds σ_i⊗σ_j as interleaved real and imaginary parts.
_PRODUCTS = np.array([np.kron(left, right) for left in PAULI for right in PAULI]).reshape(16, 16).view(float)


def to_theta(rho: Complexes) -> Floats:
    """Θ (..., 4, 4) of the Hermitian part of each matrix."""
    parts = np.ascontiguousarray(rho, dtype=np.complex128).view(np.float64).reshape(-1, 32)
    return np.reshape(parts @ _PRODUCTS.T, np.shape(rho))


def from_theta(theta: Floats) -> Complexes:
    """ρ = Σ Θ_ij σ_i⊗σ_j / 4."""
    parts = np.reshape(theta, (-1, 16)) @ (_PRODUCTS / 4)
    return np.reshape(parts.view(np.complex128), np.shape(theta))


def build_diagonal_states(a: Floats, t: Floats) -> Complexes:
    """The states (n, 4, 4) with Alice's Bloch vector a, b = 0 and T = diag(t)."""
    theta = np.zeros((len(t), 4, 4))
    theta[:, 0, 0] = 1
    theta[:, 1:, 0] = a
    theta[:, [1, 2, 3], [1, 2, 3]] = t
    return from_theta(theta)
