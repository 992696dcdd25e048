"""Matrices of two qudits with their errors: the input of a verdict."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.states.hermitian import transpose_second_party
from eprsteer.states.repair import compute_nearest_states
from eprsteer.states.rounding import FIT_ERROR, compute_last_digit_error

_DENOMINATORS = (25, 36, 40, 49, 54, 64)  # of the entries of a textbook matrix
_FRACTION_TOLERANCE = 4e-16
_ZERO_EIGENVALUE = 1e-12


class QuditEstimate(NamedTuple):
    measured: Complexes  # (n, N, N), with Alice on the left
    dims: tuple[int, int]  # Alice's and Bob's
    stated: Floats  # (n,): a bound on the error of each entry's real and imaginary part
    rounding: Floats  # the same, as inferred where none is stated

    def repair(self) -> Complexes:
        """The nearest states."""
        return compute_nearest_states(
            self.measured, self.stated, self.rounding, np.zeros(len(self.stated), bool)
        )


def compute_entry_weight(operators: Complexes) -> Floats:
    """The largest change of Tr Wρ (n,) from an error of 1 in the real and imaginary part of every entry."""
    return np.asarray((np.abs(operators.real) + np.abs(operators.imag)).sum(axis=(1, 2)))


def _is_textbook(rho: Complexes, dims: tuple[int, int], rounding: Floats) -> Bools:
    """Whether each is exactly a state of simple fractions, whose partial transpose rounding has not made negative."""
    parts = rho.view(np.float64).reshape(len(rho), -1).clip(-10, 10)
    distances = [np.abs(np.rint(parts * each) / each - parts).max(axis=1) for each in _DENOMINATORS]
    is_textbook = np.min(distances, axis=0) <= _FRACTION_TOLERANCE
    fractions = rho[is_textbook]
    values, vectors = np.linalg.eigh(transpose_second_party(fractions, dims))
    weights = compute_entry_weight(vectors[..., :1] @ vectors[..., :1].conj().mT)
    is_textbook[is_textbook] = (
        (np.abs(fractions - fractions.conj().mT).max(axis=(1, 2), initial=0) <= 2 * _FRACTION_TOLERANCE)
        & (np.abs(np.trace(fractions, axis1=1, axis2=2) - 1) < _ZERO_EIGENVALUE)
        & (np.linalg.eigvalsh(fractions)[:, 0] > -_ZERO_EIGENVALUE)
        & ((values[:, 0] > -_ZERO_EIGENVALUE) | (-values[:, 0] > weights * rounding[is_textbook]))
    )
    return np.asarray(is_textbook)


def infer_entry_error(rho: Complexes, dims: tuple[int, int], kets: Complexes | None, is_fit: bool) -> Floats:
    """Half a unit in the last digit of matrices or of their `kets`, and at least FIT_ERROR for a fit to data."""
    rounding = compute_last_digit_error(rho) if kets is None else 3 * compute_last_digit_error(kets)
    return np.where(_is_textbook(rho, dims, rounding), 0, rounding.clip(FIT_ERROR * is_fit))
