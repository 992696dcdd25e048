"""The operator for a stored list of columns on BLAS and LAPACK, for `interpreter.py`. A lane holds one cone.

A cone may enter A through a symmetric linear map, such as the partial transpose or the projection on a face.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from eprsteer.arrays import Floats
from eprsteer.conic.workspace import Workspace

_REGULARIZATIONS = np.geomspace(1e-16, 1e-6, 6)  # of the diagonal, relative; tried in turn if a pivot is lost


class DenseOperator(NamedTuple):
    columns: Floats  # (rows, cones)
    maps: Floats  # (count, D, D), for the last `count` cones
    factor: Floats  # the Cholesky factor of the normal matrix, without the fixed unknowns; in Fortran order


def create_dense_operator(columns: Floats, maps: Floats, fixed_count: int) -> DenseOperator:
    size = len(columns) * maps.shape[1] - fixed_count
    return DenseOperator(columns, maps, np.empty((size, size), order="F"))


def apply_maps(operator: DenseOperator, vectors: Floats) -> Floats:
    """Apply each cone's map to its vector in (cones, D), in place."""
    mapped = vectors[len(vectors) - len(operator.maps) :]
    mapped[:] = np.matvec(operator.maps, mapped)
    return vectors


def multiply(operator: DenseOperator, work: Workspace) -> None:
    work.products[..., 0] = operator.columns @ apply_maps(operator, work.operands[0].T)


def multiply_transpose(operator: DenseOperator, work: Workspace) -> None:
    work.dv[0] = apply_maps(operator, operator.columns.T @ work.dw[..., 0]).T


def factorize_normal_matrix(operator: DenseOperator, work: Workspace) -> None:
    columns, maps, factor = operator
    rows, dimension, blocks = len(columns), maps.shape[1], work.blocks[0].T
    mapped = blocks[len(blocks) - len(maps) :]
    mapped[:] = (maps @ mapped.reshape(maps.shape) @ maps).reshape(mapped.shape)
    normal = np.zeros((rows, dimension, rows, dimension))
    for row in range(rows):
        cones = (
            np.flatnonzero(columns[row]) if np.count_nonzero(columns[row]) < len(blocks) / 2 else slice(None)
        )
        sums = (columns[row:, cones] * columns[row, cones]) @ blocks[cones]
        normal[row, :, row:] = sums.reshape(-1, dimension, dimension).swapaxes(0, 1)
    lower = normal.reshape(rows * dimension, -1).T[work.fixed_count :, work.fixed_count :]
    # A projection leaves some unknowns with only rounding noise, so the scale is that of the whole row of A.
    scales = np.einsum("riri->ri", normal).max(axis=1).repeat(dimension)[work.fixed_count :] + 1e-100
    for regularization in _REGULARIZATIONS:
        factor[:] = lower
        np.fill_diagonal(factor, lower.diagonal() + regularization * scales)
        if lapack.dpotrf(factor, lower=True, clean=False, overwrite_a=True)[1] == 0:
            return
    raise np.linalg.LinAlgError("the normal matrix is not positive definite")


def solve_normal_equations(operator: DenseOperator, work: Workspace) -> None:
    unknowns = work.dw[..., 0].flatten()
    unknowns[: work.fixed_count] = 0
    unknowns[work.fixed_count :] = lapack.dpotrs(operator.factor, unknowns[work.fixed_count :], lower=True)[0]
    work.dw[..., 0] = unknowns.reshape(work.dw.shape[:2])


def finish_sum(value: Floats) -> Floats:
    return np.asarray(value.sum(keepdims=True))


def finish_maximum(value: Floats) -> Floats:
    return np.asarray(value.max(keepdims=True))
