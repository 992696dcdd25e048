"""Closed-form measures of entanglement and nonlocality."""

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.states.pauli import PAULI, to_theta


def compute_concurrence(rho: Complexes) -> Floats:
    """Wootters' concurrence of states (n, 4, 4)."""
    weights, vectors = np.linalg.eigh(rho)
    root = vectors * np.sqrt(weights.clip(0))[:, None, :]
    spectrum = np.linalg.svd(root.mT @ np.kron(PAULI[2], PAULI[2]) @ root, compute_uv=False)
    return np.asarray(np.maximum(0, spectrum[:, 0] - spectrum[:, 1:].sum(axis=1)))


def compute_chsh(rho: Complexes) -> Floats:
    """The largest CHSH value over projective measurements (Horodecki); above 2 is a violation."""
    singular = np.linalg.svd(to_theta(rho)[:, 1:, 1:], compute_uv=False)
    return np.asarray(2 * np.hypot(singular[:, 0], singular[:, 1]))
