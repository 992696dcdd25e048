"""Linear algebra for the checker. It deliberately shares no code with the solvers.

docs/certificates.md derives the multiples of EPSILON in this package.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.tolerances import VALID_STATE

EPSILON = float(np.finfo(np.float64).eps)
CLAIM_TOLERANCE = 1e-9  # the maximum difference between a stored number and its recomputed value

_SIGMA = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_PRODUCTS = np.einsum("iab,jcd->ijacbd", _SIGMA, _SIGMA).reshape(16, 16)
_METRIC = np.array([1.0, -1, -1, -1])


def compute_norms(vectors: Floats) -> Floats:
    """Euclidean norms along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def compute_pauli_matrix(rho: Complexes) -> Floats:
    """Θ_ij = Tr ρ σ_i⊗σ_j, shape (n, 4, 4)."""
    return np.asarray((rho.reshape(-1, 16) @ _PRODUCTS.conj().T).real.reshape(-1, 4, 4))


def compute_expectation(operator: Floats, theta: Floats) -> Floats:
    """Tr Wρ for the Pauli coefficients (n, 4, 4) of W."""
    return np.asarray(np.einsum("nij,nij->n", operator, theta))


@dataclass(frozen=True)
class States:
    """A batch of density matrices, with the steering party on the left. `states[indices]` selects a subset."""

    rho: Complexes  # (n, 4, 4), Hermitian
    theta: Floats
    negativity: (
        Floats  # ρ + negativity·I is positive semidefinite, and steering must be proved for that matrix
    )
    valid: Bools  # whether the input matrix is a state; if not, `rho` holds I/4
    safety_factor: float  # multiplies the bounds on rounding errors

    @classmethod
    def from_matrices(cls, rho: Complexes, safety_factor: float = 2) -> States:
        """Build a batch from matrices (n, 4, 4).

        Bounds are computed with `safety_factor` 2 and verified with 1, so that they also verify on a machine that
        rounds differently.
        """
        # NaN also fails the comparison.
        rho = np.where(np.abs(rho).max(axis=(1, 2), keepdims=True) < 2, rho, 0)
        hermitian = (rho + rho.conj().mT) / 2
        negativity = -np.linalg.eigvalsh(hermitian)[:, 0].clip(max=0)
        asymmetry, trace = np.abs(rho - hermitian).max(axis=(1, 2)), np.einsum("nii->n", hermitian).real
        valid = np.maximum.reduce([negativity, asymmetry, np.abs(trace - 1)]) <= 2 * VALID_STATE
        hermitian[~valid] = np.eye(4) / 4
        return cls(
            hermitian, compute_pauli_matrix(hermitian), negativity * valid + 2 * EPSILON, valid, safety_factor
        )

    def __len__(self) -> int:
        return len(self.rho)

    def __getitem__(self, indices: Any) -> States:
        return States(
            self.rho[indices],
            self.theta[indices],
            self.negativity[indices],
            self.valid[indices],
            self.safety_factor,
        )


def compute_min_marginal_eigenvalue(theta: Floats) -> Floats:
    """A lower bound on λ, the smaller eigenvalue of the steered party's state. It is 0 if that state may be pure."""
    return np.asarray(((theta[..., 0, 0] - compute_norms(theta[..., 0, 1:])) / 2 - 4 * EPSILON).clip(0))


def build_boost(marginal: Floats) -> Floats:
    """The scaled Lorentz maps (..., 4, 4) that map (1, 0, 0, 0) to the states `marginal` = (1, b)."""
    trace = marginal[..., :1, None]
    root = np.sqrt(np.maximum(trace**2 - compute_norms(marginal[..., None, None, 1:]) ** 2, 0))
    matrix = marginal[..., :, None] * marginal[..., None, :] / (trace + root) + root * np.eye(4)
    matrix[..., 0, :] = matrix[..., :, 0] = marginal
    return np.asarray(matrix)


def build_inverse_boost(marginal: Floats) -> Floats:
    """Bob's filter, which maps `marginal` to (1, 0, 0, 0)."""
    determinant = marginal[..., 0] ** 2 - compute_norms(marginal[..., 1:]) ** 2
    return np.asarray(build_boost(marginal * _METRIC) / determinant[..., None, None])
