"""The cone of positive semidefinite d×d matrices, in the coordinates of `states/hermitian.py`.

Its kernels are straight-line SIMD code, for d = 3 and 4. Larger matrices use those of `dense_cone.py`.

- The HKM scaling has the entries H_ij = Re Tr(B_i Z B_j V⁻¹)/d.
- X + α dX leaves the cone at 1/α = λ_max(−L⁻¹ dX L⁻†), with X = LL†. Laguerre's iteration approaches that root of the
  characteristic polynomial from above. Few cones limit the step, so a cheap test of tX + dX > 0 comes first.
- X is interior if Gaussian elimination meets positive pivots only.

The cache holds V⁻¹. A traced matrix is X/√(d/2), whose entries off the diagonal are components of x.
"""

import math
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined
from eprsteer.conic.branch_and_bound import price_strategies
from eprsteer.conic.simd import Lanes, Vector, load_like, maximum, reduce_max, select_greater, store
from eprsteer.conic.tracing import Complex, sum_products, trace_function
from eprsteer.states.hermitian import build_basis, to_components, to_operators

MAX_COMPILED_SIZE = 4  # the code grows as d⁴, and the normal matrix outgrows the cache
_LAGUERRE_STEPS = 2

type Components = list[Any]  # of `Traced` values
type Matrix = dict[tuple[int, int], Complex]


class SemidefiniteCone(NamedTuple):
    identity: tuple[float, ...]
    cache_size: int

    def compute_min_eigenvalues(self, vectors: Floats) -> Floats:
        return np.asarray(np.linalg.eigvalsh(to_operators(vectors))[..., 0])

    def invert(self, vectors: Floats) -> Floats:
        inverses = np.linalg.inv(to_operators(vectors))
        return np.asarray(to_components(inverses) / inverses.shape[-1])

    def sample_extreme_rays(self, count: int) -> Floats:
        shape = count, math.isqrt(len(self.identity)), 2
        kets = np.random.default_rng(0).normal(size=shape).view(np.complex128)
        rays = to_components(kets @ kets.conj().mT)
        return rays / rays[:, :1]

    def price_strategies(self, offset: Floats, terms: Floats) -> tuple[Floats, Ints]:
        return price_strategies(self, offset, terms)


def create_semidefinite_cone(dimension: int) -> SemidefiniteCone:
    """For vectors of this dimension, d²."""
    return SemidefiniteCone((1.0, *(0.0,) * (dimension - 1)), dimension)


@cache
def _list_diagonals(size: int) -> dict[int, list[float]]:
    """The diagonal of each diagonal basis matrix over √(d/2), by its index."""
    diagonals = build_basis(size).diagonal(axis1=1, axis2=2).real / math.sqrt(size / 2)
    return {index: row.tolist() for index, row in enumerate(diagonals) if row.any()}


def _to_matrix(x: Components) -> tuple[Matrix, range]:
    """The matrix, and the range of its indices."""
    levels = range(math.isqrt(len(x)))
    diagonals = _list_diagonals(len(levels)).items()
    matrix = {(a, a): Complex(sum(x[i] * diagonal[a] for i, diagonal in diagonals)) for a in levels}
    for index, (a, b) in enumerate(combinations(levels, 2)):
        matrix[b, a] = Complex(x[2 * index + 1], x[2 * index + 2])
        matrix[a, b] = matrix[b, a].conjugate()
    return matrix, levels


def _to_components(matrix: Matrix, levels: range, factor: float) -> Components:
    """The inverse of `_to_matrix`, times `factor`. It reads the lower triangle."""
    x = {
        i: sum(matrix[a, a].real * (factor * diagonal[a] / 2) for a in levels)
        for i, diagonal in _list_diagonals(len(levels)).items()
    }
    for index, (a, b) in enumerate(combinations(levels, 2)):
        x[2 * index + 1], x[2 * index + 2] = matrix[b, a].scale(factor)
    return [x[i] for i in range(len(x))]


def _multiply(x: Matrix, y: Matrix, levels: range) -> Matrix:
    """Missing entries are zero."""
    return {
        (a, b): sum_products((x[a, c], y[c, b]) for c in levels if (a, c) in x and (c, b) in y)
        for a, b in product(levels, levels)
    }


def _transpose_conjugate(x: Matrix) -> Matrix:
    return {(b, a): entry.conjugate() for (a, b), entry in x.items()}


def _invert_cholesky_factor(x: Matrix, levels: range) -> Matrix:
    """L⁻¹, for X = LL†."""
    lower: Matrix = {}
    inverse: Matrix = {}
    for b in levels:
        for a in levels[b:]:
            known = ((lower[a, c].scale(-1), lower[b, c].conjugate()) for c in range(b))
            entry = sum_products([(x[a, b], Complex(1.0)), *known])
            if a == b:
                inverse[b, b] = Complex(1.0 / entry.real.sqrt())
            else:
                lower[a, b] = entry.scale(inverse[b, b].real)
        for c in range(b):
            row = sum_products((lower[b, e], inverse[e, c]) for e in range(c, b))
            inverse[b, c] = row.scale(-inverse[b, b].real)
    return inverse


def _trace_inverse(x: Components) -> Components:
    matrix, levels = _to_matrix(x)
    factor = _invert_cholesky_factor(matrix, levels)
    return _to_components(_multiply(_transpose_conjugate(factor), factor, levels), levels, 2 / len(levels))


def _trace_triple_product(x: Components, y: Components, z: Components) -> Components:
    (left, levels), (middle, _), (right, _) = map(_to_matrix, (x, y, z))
    full = _multiply(_multiply(left, middle, levels), right, levels)
    doubled = {
        (a, b): Complex(entry.real + full[b, a].real, entry.imag - full[b, a].imag)
        for (a, b), entry in full.items()
    }
    return _to_components(doubled, levels, len(levels) / 4)


def _trace_block(z: Components, u: Components) -> Components:
    """The upper triangle of H, first between matrices with one or two entries, then between those of the basis."""
    (left, levels), (right, _) = _to_matrix(z), _to_matrix(u)
    left = {index: entry.scale(len(levels) / 4) for index, entry in left.items()}
    units = [[(a, a, 1 + 0j)] for a in levels]
    for a, b in combinations(levels, 2):
        units += [[(a, b, 1), (b, a, 1)], [(a, b, -1j), (b, a, 1j)]]
    expansions = [{i + len(levels) - 1: 1.0} for i in range(len(z))]
    for i, diagonal in _list_diagonals(len(levels)).items():
        expansions[i] = dict(enumerate(diagonal))

    @cache
    def pair_units(i: int, j: int) -> Any:
        phases = ((p * q, left[b, c], right[e, a]) for (a, b, p), (c, e, q) in product(units[i], units[j]))
        return sum_products((sum_products([(Complex(p.real, p.imag), x)]), y) for p, x, y in phases).real

    @cache
    def pair_with_basis(i: int, j: int) -> Any:
        return sum(weight * pair_units(*sorted((i, unit))) for unit, weight in expansions[j].items())

    return [
        sum(weight * pair_with_basis(unit, j) for unit, weight in expansions[i].items())
        for i in range(len(z))
        for j in range(i, len(z))
    ]


def _trace_margin(x: Components) -> Components:
    matrix, levels = _to_matrix(x)
    margin = matrix[0, 0].real
    for c in levels[:-1]:
        # Without a division, each step squares the scale of the entries.
        scale, ratio = (matrix[c, c].real, 1.0) if len(levels) <= 4 else (1.0, 1.0 / matrix[c, c].real)
        for a, b in product(levels[c + 1 :], repeat=2):
            if a >= b:
                pairs = (Complex(scale), matrix[a, b]), (matrix[a, c].scale(-ratio), matrix[b, c].conjugate())
                entry = sum_products(pairs)
                matrix[a, b] = entry if a > b else Complex(entry.real)
        pivot = matrix[c + 1, c + 1].real
        margin = pivot.select_greater(margin, margin, pivot)
    return [margin]


def _trace_inverse_step(x: Components, dx: Components) -> Components:
    (matrix, levels), (change, _) = _to_matrix(x), _to_matrix(dx)
    size, factor = len(levels), _invert_cholesky_factor(matrix, levels)
    rates = _multiply(_multiply(factor, change, levels), _transpose_conjugate(factor), levels)
    mean = sum(rates[a, a].real for a in levels) * (1 / size)
    # The traceless part of −rates, its power sums, and by Newton's identities its characteristic polynomial.
    centered = {(a, a): Complex(mean - rates[a, a].real) for a in levels}
    for a, b in combinations(levels, 2):
        centered[b, a], centered[a, b] = rates[b, a].scale(-1), rates[b, a].scale(-1).conjugate()
    square = _multiply(centered, centered, levels)

    def compute_trace_product(first: Matrix, second: Matrix) -> Any:
        below = sum_products((first[b, a], second[b, a].conjugate()) for a, b in combinations(levels, 2))
        return sum(first[a, a].real * second[a, a].real for a in levels) + 2.0 * below.real

    second: Any = sum(square[a, a].real for a in levels)
    coefficients = [1.0, 0.0, -0.5 * second, compute_trace_product(square, centered) * (-1 / 3)]
    if size == 4:
        coefficients.append(0.125 * second * second - 0.25 * compute_trace_product(square, square))
    root = (second * (1 - 1 / size)).sqrt()  # no eigenvalue is larger (Wolkowicz and Styan)
    for _ in range(_LAGUERRE_STEPS):
        value = slope = half_curvature = 0.0 * root
        for coefficient in coefficients:
            value, slope, half_curvature = (
                value * root + coefficient,
                slope * root + value,
                half_curvature * root + slope,
            )
        radicand = (size - 1) ** 2 * slope * slope - 2 * size * (size - 1) * value * half_curvature
        step = size * value / (slope + radicand.sqrt())
        root = step.select_greater(0.0, root - step, root)
    return [root - mean]


_invert = trace_function(_trace_inverse)
_compute_block = trace_function(_trace_block, lambda count: count * (count + 1) // 2)
_compute_inverse_step = trace_function(_trace_inverse_step, lambda _: 1)
compute_triple_product = trace_function(_trace_triple_product)
compute_margin = trace_function(_trace_margin, lambda _: 1)


@inlined
def update_scaling(z: Vector, v: Vector, cache: Floats, blocks: Floats, index: int) -> None:
    u = _invert(v)
    store(cache, index, 0, u)
    store(blocks, index, 0, _compute_block(z, u))


@inlined
def invert_dual(v: Vector, cache: Floats, index: int) -> Vector:
    return load_like(v, cache, index, 0)


@inlined
def compute_inverse_step(x: Vector, dx: Vector, floor: Lanes, cache: Floats, index: int, side: int) -> Lanes:
    margin = compute_margin(floor * x + dx)
    if reduce_max(0.0 - margin) < 0:
        return floor
    # The selection keeps each lane's result independent of the other lanes.
    return select_greater(margin, 0.0, floor, maximum(_compute_inverse_step(x, dx), floor))
