"""Dense Cholesky factorization for kernels. The size is a multiple of 4, and the diagonal of L holds reciprocals."""

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined_subroutine, subroutine, vectorized

PIVOT_TOLERANCE = 1e-15  # a smaller pivot, relative to its diagonal entry, is rounding noise and is dropped


@vectorized
def dot_prefix(u: Floats, v: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += u[i] * v[i]
    return total


@vectorized
def _dot_four_rows(rows: Floats, first: int, v: Floats, count: int) -> tuple[float, float, float, float]:
    """Four rows at a time, since a single dot product is limited by memory bandwidth."""
    r0, r1, r2, r3 = rows[first], rows[first + 1], rows[first + 2], rows[first + 3]
    t0 = t1 = t2 = t3 = 0.0
    for i in range(count):
        t0, t1, t2, t3 = t0 + r0[i] * v[i], t1 + r1[i] * v[i], t2 + r2[i] * v[i], t3 + r3[i] * v[i]
    return t0, t1, t2, t3


@subroutine
def factorize_cholesky(lower: Floats, fixed_count: int) -> None:
    """Factorize in place. The first `fixed_count` unknowns, and those with a dropped pivot, solve to zero."""
    for first in range(0, len(lower), 4):
        for j in range(first + 4):
            dots = _dot_four_rows(lower, first, lower[j], j)
            if j >= first:
                pivot = lower[j, j] - dots[j - first]
                lower[j, j] = (
                    pivot**-0.5 if j >= fixed_count and pivot > PIVOT_TOLERANCE * lower[j, j] else 0.0
                )
            for i in range(max(0, j + 1 - first), 4):
                lower[first + i, j] = (lower[first + i, j] - dots[i]) * lower[j, j]


@inlined_subroutine
def solve_lower_triangular(lower: Floats, x: Floats) -> None:
    """Overwrite x with L⁻¹ x."""
    for j in range(len(lower)):
        x[j] = (x[j] - dot_prefix(lower[j], x, j)) * lower[j, j]


@inlined_subroutine
def solve_upper_triangular(lower: Floats, x: Floats) -> None:
    """Overwrite x with L⁻ᵀ x."""
    for j in range(len(lower) - 1, -1, -1):
        value, row = x[j] * lower[j, j], lower[j]
        for i in range(j):
            x[i] -= value * row[i]
        x[j] = value
