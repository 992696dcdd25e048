"""Reject matrices that are not states, and measure the numerical error of the others."""

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.compiled import inlined, kernel
from eprsteer.errors import StateError
from eprsteer.tolerances import ROUNDING, VALID_STATE


@inlined
def _is_positive_when_shifted(rho: Complexes, shift: float, work: Complexes) -> bool:
    """Whether Gaussian elimination of the Hermitian part of ρ + shift·I meets positive pivots only."""
    for i in range(4):
        for j in range(i + 1):
            work[i, j] = 0.5 * (rho[i, j] + rho[j, i].conjugate())
    for k in range(4):
        pivot = work[k, k].real + shift
        if not pivot > 0:
            return False
        for i in range(k + 1, 4):
            ratio = work[i, k] * (1 / pivot)
            for j in range(k + 1, i + 1):
                work[i, j] -= ratio * work[j, k].conjugate()
    return True


@kernel
def _find_invalid_state(rho: Complexes, work: Complexes, negativity: Floats) -> int:
    """Fill in the negativities and return the first row that is not a state, or −1."""
    for n in range(len(rho)):
        trace, asymmetry = 0.0, 0.0
        for i in range(4):
            trace += rho[n, i, i].real
            for j in range(i + 1):
                difference = rho[n, i, j] - rho[n, j, i].conjugate()
                asymmetry = max(asymmetry, abs(difference.real), abs(difference.imag))
        shift = 10 * ROUNDING  # elimination cannot resolve less
        negativity[n] = 0
        while not _is_positive_when_shifted(rho[n], shift, work) and shift < 2 * VALID_STATE:
            shift *= 2
            negativity[n] = shift
        if not (asymmetry <= VALID_STATE and abs(trace - 1) <= VALID_STATE and shift < 2 * VALID_STATE):
            return n
        if asymmetry > 10 * ROUNDING:
            negativity[n] = max(negativity[n], asymmetry)
    return -1


def _describe_invalid_state(rho: Complexes) -> str:
    asymmetry, trace = np.abs(rho - rho.conj().T).max(), np.trace(rho).real
    if asymmetry > VALID_STATE:
        return f"is not Hermitian (off by {asymmetry:.2g})"
    if abs(trace - 1) > VALID_STATE:
        return f"has trace {trace:.9g}, not 1"
    return f"is not positive: it has the negative eigenvalue {np.linalg.eigvalsh(rho)[0]:.2g}"


def validate_states(rho: Complexes, first_row: int = 0) -> Floats:
    """The numerical error (n,) of each state, as its negative eigenvalue or its asymmetry shows it.

    Raises if a matrix is not a state.
    """
    negativity = np.empty(len(rho))
    row = _find_invalid_state(
        np.require(rho, np.complex128, ["C", "W"]), np.empty((4, 4), np.complex128), negativity
    )
    if row >= 0:
        raise StateError(
            first_row + row, f"{_describe_invalid_state(rho[row])}; only `classify` repairs measured matrices"
        )
    return negativity
