"""Check the states and measurements that users pass for parties of any dimension, and the size of the problem."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError, StateError
from eprsteer.states import batch
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.hermitian import compute_matrix_negativity, swap_parties
from eprsteer.tolerances import VALID_STATE

MAX_DIMENSION = 8
MAX_OUTCOMES = MAX_DIMENSION**2 + 1
NULL_EIGENVALUE = 1e-13  # a smaller eigenvalue of a qudit's ρ_B is treated as zero
MAX_UNKNOWNS = 4096  # of the normal equations, whose factorization then takes about a second
# The base 2 logarithm of the number of strategies, by the steered party's dimension. Branch and bound sets it.
_MAX_STRATEGY_BITS = {3: 32, 4: 24, 5: 20, 6: 20, 7: 20, 8: 20}


class QuditMeasurements(NamedTuple):
    """Matrices (n, N, N) in the order given, and what the steering party measures on them."""

    rho: Complexes
    dims: tuple[int, int]  # the steering party's, then the steered party's
    steerer: str
    measured: MeasurementBatch  # its effects have one set for all states, or one for each

    def orient(self, rows: slice) -> Complexes:
        return orient_states(self.rho[rows], self.dims, self.steerer)

    def build_effects(self, rows: slice) -> Floats:
        """(1 or n, m, k, d²), with no click as the last outcome if there is loss."""
        measured = self.measured.select(rows if len(self.measured.efficiency) > 1 else slice(1))
        return build_effects(measured, bool((measured.efficiency < 1).any()))


def orient_states(rho: Complexes, dims: tuple[int, int], steerer: str) -> Complexes:
    """The matrices with the steering party, whose dimension is dims[0], as the left tensor factor."""
    return swap_parties(rho, (dims[1], dims[0])) if batch.validate_steerer(steerer) == "bob" else rho


def validate_dimension(size: int, subject: str) -> int:
    if not 2 <= size <= MAX_DIMENSION:
        raise InputError(f"{subject} has dimension {size}, beyond the limit: it must be 2 to {MAX_DIMENSION}")
    return size


def validate_program_size(settings: int, outcomes: int, steered_dimension: int) -> None:
    """For a steered party that is not a qubit."""
    unknowns = (1 + settings * (outcomes - 1)) * steered_dimension**2
    bits = _MAX_STRATEGY_BITS[validate_dimension(steered_dimension, "the steered party")]
    if outcomes > MAX_OUTCOMES or unknowns > MAX_UNKNOWNS or settings * math.log2(outcomes) > bits:
        raise InputError(
            f"{settings} settings of {outcomes} outcomes, no click included, are beyond the limit for a steered party "
            f"of dimension {steered_dimension}: they have {outcomes}^{settings} strategies and {unknowns} unknowns, "
            f"and the limits are 2^{bits} strategies, {MAX_UNKNOWNS} unknowns and {MAX_OUTCOMES} outcomes"
        )


def is_qubit_pair(dims: Any) -> bool:
    return np.shape(dims) == (2,) and tuple(dims) == (2, 2)


def holds_qubit_pairs(rho: Complexes, dims: Any) -> bool:
    """Whether `rho` is to be read as two qubits. So is anything too small for a qutrit, whose error then says 4×4."""
    return batch.get_state_size(rho) < 6 if dims is None else is_qubit_pair(dims)


def parse_dims(dims: Any, size: int) -> tuple[int, int]:
    """Alice's and Bob's dimensions, for matrices of this size. Without `dims`, only a square of a prime is clear."""
    if dims is None:
        pairs = [
            (a, size // a)
            for a in range(2, MAX_DIMENSION + 1)
            if size % a == 0 and 1 < size // a <= MAX_DIMENSION
        ]
        if not pairs:
            raise InputError(
                f"a {size}×{size} matrix is no state of two parties of dimensions 2 to {MAX_DIMENSION}"
            )
        if len(pairs) > 1 or pairs[0][0] != pairs[0][1] or math.isqrt(size) in (6, 8):
            choices = " or ".join(map(str, pairs))
            raise InputError(
                f"the dimensions of a {size}×{size} matrix are ambiguous: state dims, as {choices}"
            )
        return pairs[0]
    if np.shape(dims) != (2,) or not all(isinstance(each, numbers.Integral) for each in dims):
        raise InputError(f"dims must be two integers, Alice's dimension and Bob's, got {dims!r}")
    alice, bob = validate_dimension(int(dims[0]), "Alice"), validate_dimension(int(dims[1]), "Bob")
    if alice * bob != size:
        raise InputError(f"dims={(alice, bob)} needs matrices of size {alice * bob}, but rho has size {size}")
    return alice, bob


def validate_states(rho: Complexes, first_row: int = 0) -> None:
    """Raise unless each finite matrix (n, N, N) is a state."""
    asymmetry = np.abs((rho - rho.conj().mT).view(np.float64)).reshape(len(rho), -1).max(axis=1)
    traces = np.einsum("nii->n", rho).real
    for row in np.flatnonzero(asymmetry > VALID_STATE)[:1].tolist():
        raise StateError(first_row + row, f"is not Hermitian (off by {asymmetry[row]:.2g})")
    for row in np.flatnonzero(np.abs(traces - 1) > VALID_STATE)[:1].tolist():
        raise StateError(first_row + row, f"has trace {traces[row]:.9g}, not 1")
    negativity = compute_matrix_negativity(rho)
    for row in np.flatnonzero(negativity > VALID_STATE)[:1].tolist():
        raise StateError(
            first_row + row, f"is not positive: it has the negative eigenvalue {-negativity[row]:.2g}"
        )


def parse_matrices(rho: Any, size: int) -> tuple[Complexes, tuple[int, ...]]:
    """Finite matrices (n, size, size) from matrices or kets, and the shape of their batch."""
    if size > MAX_DIMENSION**2:
        raise InputError(
            f"rho has size {size}, beyond the limit: each party's dimension is at most {MAX_DIMENSION}"
        )
    array = batch.to_array(rho, size)
    return batch.to_matrices(array, size), array.shape[:-2]


def parse_states(rho: Any, size: int) -> tuple[Complexes, tuple[int, ...]]:
    """`parse_matrices` for valid states."""
    matrices, shape = parse_matrices(rho, size)
    validate_states(matrices)
    return matrices, shape
