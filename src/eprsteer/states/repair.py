"""Move a measured matrix to the nearest state, or refuse it."""

from dataclasses import replace

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.errors import StateError
from eprsteer.states.batch import to_matrices
from eprsteer.states.estimate import Estimate

# Faults beyond these limits, and beyond the uncertainty, suggest that the matrix is something else.
MAX_ASYMMETRY = 0.02
MAX_TRACE_ERROR = 0.03
MAX_NEGATIVITY = 0.15  # published tomography goes down to −0.085

_MAX_ROUNDING_ALLOWANCE = 0.005  # that excuses a fault: with one decimal, anything would pass
_VALIDITY_TOLERANCE = 1e-15  # a fault this small is left alone


def _validate_limit(deviations: Floats, limits: Floats, reported_values: Floats, message: str) -> None:
    for index in np.flatnonzero(~(deviations <= limits))[:1]:
        raise StateError(
            int(index),
            f"is too far from a density matrix to repair: {message.format(reported_values[index])}",
        )


def compute_nearest_states(
    rho: Complexes, stated: Floats, rounding: Floats, is_statistical: Bools
) -> Complexes:
    """The nearest states in the Frobenius norm, for finite matrices (n, N, N) with these errors per entry.

    A statistical estimate is never refused for its eigenvalues: few shots make them anything.
    """
    size, largest = rho.shape[-1], np.abs(rho).max(axis=(1, 2))
    _validate_limit(largest, np.array(1e6), largest, "it has an entry of size {:.3g}")
    hermitian = (rho + rho.conj().mT) / 2
    spectrum, vectors = np.linalg.eigh(hermitian)
    asymmetry = np.abs(rho - rho.conj().mT).max(axis=(1, 2))
    trace = np.trace(rho, axis1=1, axis2=2).real

    error = stated + rounding.clip(max=_MAX_ROUNDING_ALLOWANCE)
    _validate_limit(asymmetry, MAX_ASYMMETRY + 3 * error, asymmetry, "it is not Hermitian (off by {:.2g})")
    _validate_limit(np.abs(trace - 1), MAX_TRACE_ERROR + size * error, trace, "its trace is {:.4g}, not 1")
    lowest = spectrum[:, 0] * ~is_statistical
    _validate_limit(
        -lowest, MAX_NEGATIVITY + 1.5 * size * error, lowest, "it has the negative eigenvalue {:.2g}"
    )

    # The nearest point of the simplex lowers all eigenvalues by one amount, stopping at zero.
    shift = ((np.cumsum(spectrum[:, ::-1], axis=1) - 1) / np.arange(1, size + 1)).max(axis=1, keepdims=True)
    nearest = (vectors * (spectrum - shift).clip(0)[:, None, :]) @ vectors.conj().mT
    valid = np.maximum.reduce([asymmetry, np.abs(trace - 1), -spectrum[:, 0]]) <= _VALIDITY_TOLERANCE
    return np.where(valid[:, None, None], rho, (nearest + nearest.conj().mT) / 2)


def repair_estimate[AnyEstimate: Estimate](estimate: AnyEstimate) -> AnyEstimate:
    """The estimate with its region, and with the nearest states as its `fit` if it has none."""
    rho, region = to_matrices(estimate.rho), estimate.region
    states = compute_nearest_states(rho, region.stated, region.rounding, region.mean_error != 0)
    return replace(
        estimate, rho=rho, uncertainty=region, fit=states if estimate.fit is None else estimate.fit
    )
