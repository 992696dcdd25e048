"""Coordinates for Hermitian d×d matrices, which extend the Pauli 4-vectors of a qubit.

The basis B_i holds the identity and the generalized Gell-Mann matrices, scaled so that Tr B_i B_j = d δ_ij. A state σ
has the components Tr σB_i and an operator F has Tr FB_i/d, so Tr Fσ is their dot product.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats


@cache
def build_basis(size: int) -> Complexes:
    """(d², d, d): the identity, an X and a Y for each pair of levels, then the diagonal ones. For d = 2: I, X, Y, Z."""
    basis = np.zeros((size**2, size, size), np.complex128)
    basis[0] = np.eye(size)
    for index, (row, column) in enumerate(combinations(range(size), 2)):
        basis[2 * index + 1 : 2 * index + 3, row, column] = 1, -1j
        basis[2 * index + 1 : 2 * index + 3, column, row] = 1, 1j
    for level in range(1, size):
        basis[level - size, range(level + 1), range(level + 1)] = [1] * level + [-level]
    basis *= np.sqrt(size / (np.abs(basis) ** 2).sum(axis=(1, 2), keepdims=True))
    basis.flags.writeable = False
    return basis


def get_matrix_size(vectors: Floats) -> int:
    """d, for vectors (..., d²)."""
    return math.isqrt(vectors.shape[-1])


def to_components(matrices: Complexes) -> Floats:
    """Tr MB_i (..., d²) of the Hermitian parts of matrices (..., d, d)."""
    size = matrices.shape[-1]
    entries = np.ascontiguousarray(matrices, np.complex128).view(np.float64).reshape(-1, 2 * size**2)
    basis = build_basis(size).view(np.float64).reshape(size**2, -1)
    return np.asarray(entries @ basis.T).reshape(*matrices.shape[:-2], size**2)


def to_operators(vectors: Floats) -> Complexes:
    """Σ v_i B_i (..., d, d). For the components of a state, that is d times its matrix."""
    size = get_matrix_size(vectors)
    entries = vectors.reshape(-1, size**2) @ build_basis(size).view(np.float64).reshape(size**2, -1)
    return np.asarray(entries).view(np.complex128).reshape(*vectors.shape[:-1], size, size)


def build_sandwich_maps(left: Complexes, right: Complexes) -> Floats:
    """The matrices M (n, d², d²) for which x @ M has the components of the Hermitian part of `left` X `right`."""
    count, size, _ = left.shape
    columns = build_basis(size).transpose(1, 0, 2).reshape(size, -1)
    images = (left.reshape(-1, size) @ columns).reshape(count, size**3, size) @ (right / size)
    return to_components(images.reshape(count, size, size**2, size).swapaxes(1, 2))


def compute_correlations(rho: Complexes, dims: tuple[int, int]) -> Floats:
    """Θ_ij = Tr ρ B_i⊗B_j (n, d_A², d_B²) of the Hermitian parts of matrices (n, d_A d_B, d_A d_B)."""
    alice, bob = (build_basis(size).reshape(size**2, -1).conj() for size in dims)
    entries = rho.reshape(-1, *dims, *dims).transpose(1, 3, 0, 2, 4).reshape(len(alice), -1)
    products = (alice @ entries).reshape(-1, len(bob)) @ bob.T
    return np.ascontiguousarray(products.real.reshape(len(alice), -1, len(bob)).swapaxes(0, 1))


def transpose_second_party(matrices: Complexes, dims: tuple[int, int]) -> Complexes:
    """The partial transpose of matrices (..., d_A d_B, d_A d_B)."""
    return matrices.reshape(-1, *dims, *dims).swapaxes(2, 4).reshape(matrices.shape)


def swap_parties(matrices: Complexes, dims: tuple[int, int]) -> Complexes:
    """Exchange the tensor factors of matrices (..., d_A d_B, d_A d_B)."""
    return matrices.reshape(-1, *dims, *dims).transpose(0, 2, 1, 4, 3).reshape(matrices.shape)


@cache
def _build_entry_basis(size: int) -> Floats:
    """The matrix (d², d²) from components to entries: real parts on and below the diagonal, imaginary parts above."""
    basis = build_basis(size)
    return np.ascontiguousarray((np.tril(basis.real) + np.triu(basis.mT.imag)).reshape(size**2, -1).T)


def is_positive_definite(vectors: Floats) -> Bools:
    """Whether Gaussian elimination of Σ v_i B_i meets positive pivots only, for vectors (..., d²).

    Vectorized over the matrices, this is far faster than their eigenvalues. Like those, it is exact for a matrix that
    differs by at most about d² ε times the norm.
    """
    size, rows = get_matrix_size(vectors), vectors.reshape(-1, vectors.shape[-1])
    is_positive, chunk_size = np.ones(len(rows), bool), max(1024, 2**15 // size**2)  # for the L2 cache
    with np.errstate(all="ignore"):
        for first in range(0, len(rows), chunk_size):
            real = (_build_entry_basis(size) @ rows[first : first + chunk_size].T).reshape(size, size, -1)
            imag = real.swapaxes(0, 1)
            for c in range(size):
                is_positive[first : first + chunk_size] &= real[c, c] > 0
                for a in range(c + 1, size):
                    x, y, between = real[a, c] / real[c, c], imag[a, c] / real[c, c], slice(c + 1, a)
                    real[a, a] -= x * real[a, c] + y * imag[a, c]
                    real[a, between] -= x * real[between, c] + y * imag[between, c]
                    imag[a, between] -= y * real[between, c] - x * imag[between, c]
    return is_positive.reshape(vectors.shape[:-1])


def compute_matrix_negativity(matrices: Complexes) -> Floats:
    """A multiple (n,) of the identity that makes each finite Hermitian matrix of trace about 1 positive."""
    shift = matrices.shape[-1] * np.finfo(float).eps / 4
    try:
        np.linalg.cholesky(matrices + shift * np.eye(matrices.shape[-1]))  # five times as fast as eigenvalues
    except np.linalg.LinAlgError:
        return np.asarray(np.maximum(-np.linalg.eigvalsh(matrices)[:, 0], shift))
    return np.full(len(matrices), shift)
