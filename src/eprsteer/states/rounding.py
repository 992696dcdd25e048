"""Infer the error per entry of a matrix that states none: its rounding, or the error of a fit."""

import math

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats, Ints
from eprsteer.states.entanglement import compute_partial_transpose_minimum, is_entangled_within
from eprsteer.states.region import Region

# The least error per entry of a fit to data, whose digits do not show its errors. Maximum-likelihood fits of a nearly
# pure separable state are often steerable; with this error they stop being so from about 300 counts a basis.
FIT_ERROR = 0.01

_MAX_DECIMALS = 12  # beyond, a double lies on the grid by chance
_ARITHMETIC_TOLERANCE = 4e-16  # the error of a few operations in double precision on a number below 1
# The error of a number up to 1 in single and in half precision.
_FLOAT_ERRORS = {np.float32: 2.0**-24, np.float16: 2.0**-11}
# Halves to 64ths, thirds to 36ths and fifths to 40ths. Rounding to two decimals gives fiftieths and hundredths.
_SIMPLE_DENOMINATORS = (25, 36, 40, 64)
_CHUNK_SIZE = 8192  # matrices; the temporary arrays then stay in the CPU cache
_ZERO_EIGENVALUE = 1e-12  # of a matrix of such fractions; any other is far larger


def _split_complex(values: Complexes) -> Floats:
    """Real and imaginary parts (n, k). Anything huge is refused later, and must not overflow here."""
    return np.ascontiguousarray(values, np.complex128).view(np.float64).reshape(len(values), -1).clip(-10, 10)


def _compute_float_error(parts: Floats) -> Floats:
    """The error (n,) of the shortest floating-point type that holds each row exactly."""
    error = np.zeros(len(parts))
    for dtype, size in _FLOAT_ERRORS.items():
        error[(parts.astype(dtype) == parts).all(axis=1)] = size
    return error


def _is_on_grid(parts: Floats, grid: Floats | int, float_error: Floats) -> Bools:
    noise = _ARITHMETIC_TOLERANCE + 2 * float_error[:, None] * np.abs(parts)
    return np.asarray((np.abs(np.rint(parts * grid) / grid - parts) <= noise).all(axis=1))


def compute_last_digit_error(values: Complexes) -> Floats:
    """Half a unit in the last digit of each array in a batch, or 0 if it has the digits of a double.

    Entries with a fixed number of significant digits count as having that many decimals.
    """
    parts = _split_complex(values)
    float_error = _compute_float_error(parts)
    error = float_error.copy()
    leading_zeros = np.ceil(-np.log10(np.abs(parts).clip(1e-99)) - 1 - 1e-6).clip(0)
    for min_digits, zeros in ((1, 0 * leading_zeros), (2, leading_zeros)):
        scale, rows = 10.0**zeros, np.arange(len(parts))
        for digits in range(_MAX_DECIMALS, min_digits - 1, -1):
            rows = rows[_is_on_grid(parts[rows], scale[rows] * 10.0**digits, float_error[rows])]
            error[rows] = np.maximum(error[rows], 0.5 / 10**digits)
    return error


def _is_textbook(fractions: Complexes, error: Floats) -> Bools:
    """Whether each is exactly a state, and not an entangled one that rounding a separable state could give."""
    exact = (
        (fractions == fractions.conj().mT).all(axis=(1, 2))
        & (np.abs(np.trace(fractions, axis1=1, axis2=2) - 1) < _ZERO_EIGENVALUE)
        & (np.linalg.eigvalsh(fractions)[:, 0] > -_ZERO_EIGENVALUE)
    )
    separable = compute_partial_transpose_minimum(fractions) > -_ZERO_EIGENVALUE
    beyond_rounding = is_entangled_within(
        fractions, Region.from_errors(len(error), rounding=error + _ZERO_EIGENVALUE)
    )
    return np.asarray(exact & (separable | beyond_rounding))


def _find_textbook_matrices(rho: Complexes, error: Floats) -> tuple[Ints, Floats]:
    """The indices of the textbook matrices among those with rounding errors `error`, and their remaining errors."""
    parts = _split_complex(rho)
    # A half-precision number is close to some fraction by chance.
    float_error = _compute_float_error(parts).clip(max=_FLOAT_ERRORS[np.float32])
    distances = np.full(len(rho), np.nan)
    for denominator in _SIMPLE_DENOMINATORS:
        rows = np.flatnonzero(_is_on_grid(parts, denominator, float_error))
        fractions = np.rint(parts[rows] * denominator) / denominator
        textbook = _is_textbook(fractions.view(np.complex128).reshape(-1, 4, 4), error[rows])
        distances[rows[textbook]] = np.abs(fractions - parts[rows]).max(axis=1)[textbook]
    indices = np.flatnonzero(~np.isnan(distances))
    return indices, np.where(distances > _ARITHMETIC_TOLERANCE, distances, 0)[indices]


def compute_rounding_error(rho: Complexes, error: Floats | None = None) -> Floats:
    """How far each entry of matrices (n, 4, 4) may be off: by `error`, or else by half its last digit.

    A textbook matrix, such as a Bell state, is only as far off as it is from its fractions.
    """
    error = compute_last_digit_error(rho) if error is None else error.copy()
    if len(rows := np.flatnonzero(error)):
        indices, distances = _find_textbook_matrices(rho[rows], error[rows])
        error[rows[indices]] = distances
    return error


def _find_near_grid(rho: Complexes, start: int, grid: int) -> Ints:
    """The indices, in one chunk, of the matrices whose first entry is near a multiple of 1/grid or 2⁻¹⁴."""
    entries = rho[start : start + _CHUNK_SIZE, 0, 0].real.astype(np.float64).clip(-10, 10)
    scaled, binary = entries * grid, entries * 2**14
    return start + np.flatnonzero((abs(scaled - np.rint(scaled)) < 0.002) | (binary == np.rint(binary)))


def compute_file_entry_error(rho: Complexes, rounding: Floats | None = None) -> Floats:
    """The error per entry (n,) of matrices from a file that states none: their rounding, and at least FIT_ERROR.

    Textbook matrices are exempt. `rounding` is given where the digits do not show it.
    """
    error = np.full(len(rho), FIT_ERROR) if rounding is None else rounding.clip(FIT_ERROR)
    # Only a matrix of simple fractions has another error. Its first entry is near their grid or has half
    # precision, and testing that alone keeps large files fast.
    grid = math.lcm(*_SIMPLE_DENOMINATORS)
    rows = np.concatenate(
        [_find_near_grid(rho, start, grid) for start in range(0, len(rho) + 1, _CHUNK_SIZE)]
    )
    parts = _split_complex(rho[rows]) if len(rows) else np.empty((0, 32))
    if len(rows := rows[_is_on_grid(parts, grid, _compute_float_error(parts))]):
        rounding = compute_last_digit_error(rho[rows]) if rounding is None else rounding[rows]
        error[rows] = rounding.clip(FIT_ERROR)
        indices, distances = _find_textbook_matrices(rho[rows], rounding)
        error[rows[indices]] = distances
    return error
