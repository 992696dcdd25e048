"""The partial transpose, which is negative exactly for the entangled states of two qubits."""

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.states.pauli import to_theta
from eprsteer.states.region import Region


def compute_partial_transpose(rho: Complexes) -> Complexes:
    """Transpose Bob's factor of matrices (n, 4, 4)."""
    return rho.reshape(-1, 2, 2, 2, 2).swapaxes(2, 4).reshape(-1, 4, 4)


def compute_partial_transpose_minimum(rho: Complexes) -> Floats:
    """The smallest eigenvalue of the partial transpose."""
    return np.linalg.eigvalsh(compute_partial_transpose(rho))[:, 0]


def is_entangled_within(rho: Complexes, region: Region, share: float = 1.0) -> Bools:
    """Whether each matrix stays entangled within this share of its region."""
    spectrum, vectors = np.linalg.eigh(compute_partial_transpose(rho + rho.conj().mT) / 2)
    witness = to_theta(compute_partial_transpose(vectors[:, :, :1] @ vectors[:, :, :1].conj().mT)) / 4
    return np.asarray(-spectrum[:, 0] > share * region.compute_max_error(witness))
