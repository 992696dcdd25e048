"""The canonical form: b = 0 and T = diag(t), in a gauge that gives equivalent states the same six numbers.

The gauge is t1 ≥ t2 ≥ |t3|, sign t3 = sign det T, every a_i ≥ 0, and where singular values coincide, a lies
along the first axis of their block. The kernel rotates the rows of the 3×7 matrix [a | T | I], Alice's frame.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.compiled import inlined, kernel
from eprsteer.parallel import map_chunks
from eprsteer.states.filter import filter_states
from eprsteer.tolerances import DEGENERACY_TOLERANCE

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class CanonicalForm:
    """diag(1, alice)ᵀ Θ bob = [[1, 0], [a, diag(t)]]. A state with a pure ρ_B gets t = 0.

    In the user's frame, a canonical direction n is `alice @ n` and a canonical witness row w is `bob @ w`.
    """

    a: Floats  # (n, 3)
    t: Floats  # (n, 3)
    alice: Floats  # (n, 3, 3), orthogonal
    bob: Floats  # (n, 4, 4), maps the Lorentz cone into itself
    slack: Floats  # (n,), the rounding uncertainty of 1/visibility

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, rows: Any) -> CanonicalForm:
        return CanonicalForm(self.a[rows], self.t[rows], self.alice[rows], self.bob[rows], self.slack[rows])

    @property
    def correlations(self) -> Floats:
        """[a | diag(t)], shape (n, 3, 4)."""
        return np.concatenate([self.a[:, :, None], self.t[:, :, None] * np.eye(3)], axis=2)


@inlined
def _get_t_row(rows: Floats, i: int) -> Vector:
    return rows[i, 1], rows[i, 2], rows[i, 3]


@inlined
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inlined
def _cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@inlined
def _normalize(v: Vector, otherwise: Vector) -> Vector:
    chosen = v if _dot(v, v) > 1e-60 else otherwise
    scale = 1 / math.sqrt(_dot(chosen, chosen))
    return chosen[0] * scale, chosen[1] * scale, chosen[2] * scale


@inlined
def _rotate_rows(rows: Floats, i: int, j: int, x: float, y: float) -> None:
    """Rotate rows i and j by the angle of the point (x, y)."""
    if x * x + y * y > 1e-200:
        scale = 1 / math.sqrt(x * x + y * y)
        cos, sin = x * scale, y * scale
        for k in range(7):
            rows[i, k], rows[j, k] = cos * rows[i, k] + sin * rows[j, k], cos * rows[j, k] - sin * rows[i, k]


@inlined
def _orthogonalize_rows(rows: Floats) -> None:
    """One-sided Jacobi sweeps, until the rows of T are orthogonal and the longer comes first."""
    for _ in range(30):
        settled = True
        for i, j in ((0, 1), (0, 2), (1, 2)):
            u, v = _get_t_row(rows, i), _get_t_row(rows, j)
            excess, overlap = _dot(u, u) - _dot(v, v), 2 * _dot(u, v)
            if excess < 0 or overlap**2 > 1e-30 * _dot(u, u) * (_dot(v, v) + 1e-30):
                settled = False
                spread = math.sqrt(excess**2 + overlap**2) + abs(excess)
                x, y = (spread, overlap) if excess >= 0 else (overlap, spread)
                _rotate_rows(rows, i, j, x, y)
        if settled:
            return


@inlined
def _fix_gauge(rows: Floats, slack: float) -> tuple[float, float]:
    """Returns the determinant of Alice's frame and how far from diagonal T has become."""
    handedness, error = 1.0, 0.0
    for i, j in ((1, 2), (0, 1)):
        u, v = _get_t_row(rows, i), _get_t_row(rows, j)
        gap = abs(math.sqrt(_dot(u, u)) - math.sqrt(_dot(v, v)))
        if gap < DEGENERACY_TOLERANCE + slack:
            _rotate_rows(rows, i, j, rows[i, 0], rows[j, 0])
            error += 2 * gap
    for i in range(3):
        if rows[i, 0] < 0:
            handedness = -handedness
            for k in range(7):
                rows[i, k] = -rows[i, k]
    return handedness, error


@inlined
def _compute_bob_axes(rows: Floats, handedness: float) -> tuple[Vector, Vector, Vector]:
    """Orthonormal axes along the rows of T, completed where T is singular."""
    first = _normalize(_get_t_row(rows, 0), (1.0, 0.0, 0.0))
    spare = (1.0, 0.0, 0.0) if abs(first[0]) < 0.5 else (0.0, 1.0, 0.0)
    normal = _normalize(_cross(first, _get_t_row(rows, 1)), _cross(first, spare))
    second = _normalize(_cross(normal, first), spare)
    x, y, z = _cross(first, second)
    return first, second, (handedness * x, handedness * y, handedness * z)


@kernel
def _diagonalize_correlations(
    correlations: Floats, rows: Floats, a: Floats, t: Floats, alice: Floats, bob: Floats, slack: Floats
) -> None:
    for n in range(len(correlations)):
        for i in range(3):
            for k in range(7):
                rows[i, k] = correlations[n, i, k] if k < 4 else 1.0 * (k - 4 == i)
        _orthogonalize_rows(rows)
        handedness, error = _fix_gauge(rows, slack[n])
        slack[n] += error
        axes = _compute_bob_axes(rows, handedness)
        for i in range(3):
            a[n, i], t[n, i] = rows[i, 0], _dot(_get_t_row(rows, i), axes[i])
            for k in range(3):
                alice[n, k, i] = rows[i, 4 + k]
        for k in range(4):
            spatial = bob[n, k, 1], bob[n, k, 2], bob[n, k, 3]
            for i in range(3):
                bob[n, k, 1 + i] = _dot(spatial, axes[i])


def compute_canonical_form(rho: Complexes, first_row: int = 0) -> CanonicalForm:
    """The canonical form of states (n, 4, 4). Raises if a matrix is not a state, counting from `first_row`."""
    n = len(rho)
    form = CanonicalForm(
        np.empty((n, 3)), np.empty((n, 3)), np.empty((n, 3, 3)), np.empty((n, 4, 4)), np.empty(n)
    )

    def fill(chunk: slice) -> None:
        part = form[chunk]
        correlations, part.bob[:], part.slack[:] = filter_states(rho[chunk], first_row + chunk.start)
        _diagonalize_correlations(
            correlations, np.empty((3, 7)), part.a, part.t, part.alice, part.bob, part.slack
        )

    map_chunks(fill, n, 4096)
    return form
