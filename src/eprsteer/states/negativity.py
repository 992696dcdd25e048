"""Whether a statistical estimate has a negative eigenvalue that its errors cannot explain."""

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.states.estimate import Estimate
from eprsteer.states.pauli import to_theta

# Slightly misaligned optics make published tomography negative, by up to 0.085 and up to 17 σ.
_SLIGHT_NEGATIVITY, _GROSS_NEGATIVITY = 0.02, 0.1
_GROSS_ERROR_MULTIPLE = 4  # of the region, which is 25 σ


def compute_negativity(estimate: Estimate) -> tuple[Floats, Floats]:
    """Minus the lowest eigenvalue (0 without statistical errors), and its largest error within the region."""
    if estimate.region.covariance is None:
        return np.zeros(len(estimate)), np.zeros(len(estimate))
    spectrum, vectors = np.linalg.eigh((estimate.rho + estimate.rho.conj().mT) / 2)
    error = estimate.region.compute_max_error(to_theta(vectors[:, :, :1] @ vectors[:, :, :1].conj().mT) / 4)
    return -spectrum[:, 0] * (estimate.region.mean_error > 0), error


def detect_unphysical(estimate: Estimate) -> tuple[Bools, Bools]:
    """Whether each estimate is negative beyond its errors; and whether by more than misaligned optics explain."""
    negativity, error = compute_negativity(estimate)
    is_certain = (negativity > _GROSS_ERROR_MULTIPLE * error) & (negativity > _SLIGHT_NEGATIVITY)
    return negativity > error, is_certain | (negativity > error + _GROSS_NEGATIVITY)
