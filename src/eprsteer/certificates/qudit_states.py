"""The checker's view of two qudits' density matrices, and of the assemblages that measurements on them give."""

from dataclasses import dataclass

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.certificates.algebra import EPSILON
from eprsteer.certificates.assemblages import Assemblages, compute_violations
from eprsteer.certificates.spectra import make_identity
from eprsteer.states.hermitian import compute_correlations, compute_matrix_negativity
from eprsteer.tolerances import VALID_STATE


@dataclass(frozen=True)
class QuditStates:
    """As `States`, with the steering party on the left."""

    rho: Complexes  # (n, N, N), Hermitian
    dims: tuple[int, int]
    negativity: Floats
    valid: Bools
    safety_factor: float
    deviation: Floats  # a bound on how far the input is from Hermitian, from trace 1 and from positive

    @classmethod
    def from_matrices(cls, rho: Complexes, dims: tuple[int, int], safety_factor: float = 2) -> QuditStates:
        size, hermitian = rho.shape[-1], np.conjugate(rho.mT, order="C")
        hermitian += rho
        hermitian.view(np.float64)[:] *= 0.5
        asymmetry = np.abs((rho - hermitian).view(np.float64)).reshape(len(rho), -1).max(axis=1)
        deviation = np.maximum(2 * asymmetry, np.abs(np.einsum("nii->n", hermitian).real - 1))
        hermitian[~(deviation <= 2 * VALID_STATE)] = np.eye(size) / size
        negativity = compute_matrix_negativity(hermitian) + size * EPSILON
        deviation = np.maximum(deviation, negativity)
        return cls(hermitian, dims, negativity, deviation <= 2 * VALID_STATE, safety_factor, deviation)

    def measure(self, effects: Floats) -> Assemblages:
        """The assemblages for effects (n or 1, m, k, d_A²)."""
        (_, m, k, dimension), n, size = effects.shape, len(self.rho), self.rho.shape[-1]
        violations, theta = (
            compute_violations(effects, make_identity(effects)),
            compute_correlations(self.rho, self.dims),
        )
        return Assemblages(
            sigma=(effects.reshape(-1, m * k, dimension) @ theta).reshape(n, m, k, -1),
            marginal=theta[:, 0],
            noise_probabilities=np.broadcast_to(effects[..., 0].clip(0), (n, m, k)),
            imprecision=self.dims[1] * violations
            + size * (self.negativity + 2 * self.safety_factor * EPSILON),
            valid=self.valid & (violations <= 10 * self.dims[0] * VALID_STATE),
            safety_factor=self.safety_factor,
        )
