"""A cone is one module. This one defines the positive diagonal 3×3 matrices, whose programs are linear.

Its dimension is odd and its blocks have six entries, so the solver cannot rely on the sizes of the Lorentz cone.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import linprog

from eprsteer.compiled import inlined
from eprsteer.conic.formulations import build_programs
from eprsteer.conic.program import ProgramShape, StoppingCriteria
from eprsteer.conic.simd import make_vector, maximum, minimum, store, sum_components
from eprsteer.conic.solver import solve_programs
from eprsteer.kernel_cache import KernelCache

# The diagonals of the basis matrices, which are orthonormal under Tr(XY)/3.
BASIS = np.array([[1, 1, 1], [1.5**0.5, -(1.5**0.5), 0], [0.5**0.5, 0.5**0.5, -(2**0.5)]])


class DiagonalCone(NamedTuple):
    identity: tuple = (1.0, 0.0, 0.0)
    cache_size: int = 0

    def compute_min_eigenvalues(self, vectors):
        return (vectors @ BASIS).min(axis=-1)

    def invert(self, vectors):
        return 1 / (vectors @ BASIS) @ BASIS.T / 3

    def sample_extreme_rays(self, count):
        return BASIS.T[np.arange(count) % 3]

    def price_strategies(self, offset, terms):
        return offset @ BASIS + (terms @ BASIS).min(axis=1).sum(axis=0), (terms @ BASIS).argmin(
            axis=1
        ).T.astype(np.int8)


@inlined
def multiply_row(matrix, i, x):
    return matrix[i, 0] * x[0] + matrix[i, 1] * x[1] + matrix[i, 2] * x[2]


@inlined
def transform(matrix, x):
    return make_vector(multiply_row(matrix, 0, x), multiply_row(matrix, 1, x), multiply_row(matrix, 2, x))


TO_DIAGONAL, FROM_DIAGONAL = BASIS.T.copy(), BASIS / 3
TO_BLOCK = np.array([BASIS[i] * BASIS[j] / 3 for i, j in zip(*np.triu_indices(3), strict=True)])


@inlined
def update_scaling(z, v, cache, blocks, index):
    ratios = transform(TO_DIAGONAL, z) / transform(TO_DIAGONAL, v)
    for entry in range(6):
        store(blocks, index, entry, multiply_row(TO_BLOCK, entry, ratios))


@inlined
def invert_dual(v, cache, index):
    return transform(FROM_DIAGONAL, 1.0 / transform(TO_DIAGONAL, v))


@inlined
def compute_triple_product(x, y, z):
    return transform(
        FROM_DIAGONAL, transform(TO_DIAGONAL, x) * transform(TO_DIAGONAL, y) * transform(TO_DIAGONAL, z)
    )


@inlined
def compute_inverse_step(x, dx, floor, cache, index, side):
    rates = 0.0 - transform(TO_DIAGONAL, dx) / transform(TO_DIAGONAL, x)
    return maximum(maximum(maximum(rates[0], rates[1]), rates[2]), floor)


@inlined
def compute_margin(x):
    diagonal = transform(TO_DIAGONAL, x)
    return minimum(minimum(diagonal[0], diagonal[1]), diagonal[2]) + 0.0 * sum_components(x)


def solve_weight_lp(members):
    """The largest Tr Z with Z ≤ members (m, k, 3), which separates into one linear program for each diagonal entry."""
    m, k, _ = members.shape
    columns = (np.array(list(product(range(k), repeat=m)))[..., None] == np.arange(k)).reshape(k**m, -1).T
    return (
        sum(-linprog(-np.ones(k**m), columns, bounds.ravel()).fun for bounds in members.transpose(2, 0, 1))
        / 3
    )


@pytest.mark.parametrize("max_enumerated", [8192, 1], ids=["all strategies", "column generation"])
def test_the_solver_takes_a_new_cone(max_enumerated, monkeypatch):
    monkeypatch.setattr(KernelCache, "save_overload", lambda *_: None)  # its key does not cover this file
    monkeypatch.setattr("eprsteer.conic.solver._MAX_ENUMERATED", max_enumerated)
    members = np.random.default_rng(0).uniform(0.05, 0.6, (10, 4, 3, 3))
    shape, probabilities = ProgramShape(4, 3, slack_sign=1, cone=DiagonalCone()), np.full((1, 4, 3), 1 / 3)
    batch = build_programs(shape, probabilities, members @ BASIS.T / 3, -np.eye(1, 3), 30 * probabilities, 2)
    solution = solve_programs(shape, batch, StoppingCriteria(1e-7))
    expected = [-solve_weight_lp(each) for each in members]
    np.testing.assert_allclose([solution.g_lower, solution.g_upper], [expected] * 2, atol=2e-7)
