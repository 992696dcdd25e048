"""Apply a local filter, and check that a result's state is the filtered one."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, EPSILON, States
from eprsteer.certificates.given_measurements import Checks
from eprsteer.results.variables import read_floats, read_matrices
from eprsteer.states.batch import orient_states


def apply_filters(rho: Complexes, filters: Complexes, steerer: str) -> tuple[Complexes, Floats]:
    """The normalized states after `filters` (n, 2, 2) on the qubit of `steerer`, and the success probabilities."""
    operators = orient_states(np.kron(filters, np.eye(2, dtype=complex)), steerer)
    filtered = operators @ rho @ operators.conj().mT
    probability = np.einsum("nii->n", filtered).real
    return filtered / probability[:, None, None], probability


def compute_filter_error(probability: Floats) -> Floats:
    """The rounding error per entry that the normalization adds to that of any computed state."""
    return np.asarray((8 * EPSILON * (1 / probability - 2.01)).clip(0))


def check_filter(result: xr.Dataset, steerer: str) -> Checks:
    """Check the part `filter`. The claims about the filtered state, `measured`, are checked as for `classify`."""
    parts = read_floats(result, "filter", "state", "filter_row", "filter_column", "complex")
    is_bounded = (np.abs(parts) < 2).all(axis=(1, 2, 3)) & (parts.shape[1:3] == (2, 2))
    if not is_bounded.all():
        return {"filter": np.zeros_like(is_bounded)}
    filters, unfiltered = parts[..., 0] + 1j * parts[..., 1], read_matrices(result, "unfiltered")
    filtered, probability = apply_filters(unfiltered, filters, steerer)
    error = read_floats(result, "stated_error", "state")
    deviation = np.abs(filtered - read_matrices(result, "measured")).max(axis=(1, 2))
    return {
        "unfiltered": States.from_matrices(unfiltered).valid,
        "filter": np.abs(np.linalg.norm(filters, 2, axis=(1, 2)) - 1) <= CLAIM_TOLERANCE,
        "success_probability": np.isclose(
            read_floats(result, "success_probability", "state"), probability, CLAIM_TOLERANCE, 0
        )
        & (probability >= float(result.attrs["min_probability"]) * (1 - CLAIM_TOLERANCE)),
        "the filtered state": (deviation <= error + 16 * EPSILON)
        & (error >= compute_filter_error(2 * probability)),
    }
