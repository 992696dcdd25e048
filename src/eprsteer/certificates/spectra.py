"""Bounds on the eigenvalues of Σ v_i B_i for vectors (..., d²), in the basis of `states/hermitian.py`.

A qubit has closed forms. Each bound is exact for a matrix that differs by at most about d² ε times the norm, which the
callers add. A vector that is not finite gives NaN or infinity.
"""

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import EPSILON, compute_norms
from eprsteer.states.hermitian import get_matrix_size, is_positive_definite, to_operators

_NEGLIGIBLE_NORM = 1e-10  # of a traceless part, whose largest eigenvalue may then be overestimated


def make_identity(like: Floats) -> Floats:
    """(1, d²): I/d as a state, and I as an operator."""
    return np.eye(1, like.shape[-1])


def _compute_eigenvalues(vectors: Floats) -> Floats:
    is_finite = np.isfinite(vectors).all(axis=-1, keepdims=True)
    return np.where(is_finite, np.linalg.eigvalsh(to_operators(np.where(is_finite, vectors, 0))), np.nan)


def compute_max_eigenvalue(vectors: Floats) -> Floats:
    size, norms = get_matrix_size(vectors), compute_norms(vectors[..., 1:])
    bounds = np.asarray(vectors[..., 0] + (size - 1) ** 0.5 * norms)
    if size > 2 and (is_loose := norms > _NEGLIGIBLE_NORM).any():
        bounds[is_loose] = _compute_eigenvalues(vectors[is_loose])[:, -1]
    return bounds


def is_positive(vectors: Floats) -> Bools:
    if get_matrix_size(vectors) == 2:
        return np.asarray(compute_norms(vectors[..., 1:]) <= vectors[..., 0])
    return is_positive_definite(vectors)


def compute_negativity(vectors: Floats) -> Floats:
    """A multiple of the identity that makes each vector positive: the least, up to rounding."""
    if get_matrix_size(vectors) == 2:
        return np.asarray((compute_norms(vectors[..., 1:]) - vectors[..., 0]).clip(0))
    negativity = np.zeros(vectors.shape[:-1])
    if (is_doubtful := ~is_positive_definite(vectors)).any():
        shifted = vectors[is_doubtful]
        shifts = shifted.shape[1] * EPSILON * np.abs(shifted[:, 0]) + 1e-300  # enough for a singular matrix
        shifted[:, 0] += shifts
        is_negative = ~is_positive_definite(shifted)
        shifts[is_negative] -= _compute_eigenvalues(shifted[is_negative])[:, 0].clip(max=0)
        negativity[is_doubtful] = shifts
    return negativity
