"""The Lorentz (second-order) cone L = {(p, r): |r| ≤ p}, which holds the positive 2×2 matrices X = p + r·σ.

With J = diag(1, −1, −1, −1), the Pauli algebra gives each operation of `cone.py` in closed form:

- The eigenvalues are p ± |r|, so det x = x·Jx, and x is interior if p and det x are positive.
- The adjugate is p − r·σ, so x⁻¹ = Jx / det x.
- {x y z} = (x·y) z + (z·y) x − (x·Jz) Jy.
- Put u = v⁻¹ in it, so that z·Ju = z·v / det v. The HKM scaling dv ↦ {z dv u} is H = z uᵀ + u zᵀ − (z·v / det v) J.
- x + α dx leaves the cone at the first root of det x + 2α x·Jdx + α² det dx. With b = x·Jdx / det x, that root has
  1/α = √(b² − det dx / det x) − b, which is at most 0 if the ray never leaves.

The cache holds 1/det z and 1/det v.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined
from eprsteer.conic.pricing import price_strategies
from eprsteer.conic.simd import Lanes, Vector, broadcast, load, make_vector, maximum, minimum, sqrt, store
from eprsteer.conic.sphere import make_fibonacci_sphere


class LorentzCone(NamedTuple):
    identity: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    cache_size: int = 2

    def compute_min_eigenvalues(self, vectors: Floats) -> Floats:
        return np.asarray(
            vectors[..., 0] - np.sqrt(np.einsum("...i,...i", vectors[..., 1:], vectors[..., 1:]))
        )

    def invert(self, vectors: Floats) -> Floats:
        smallest = self.compute_min_eigenvalues(vectors)
        return np.asarray(vectors * [1, -1, -1, -1] / (smallest * (2 * vectors[:, 0] - smallest))[:, None])

    def sample_extreme_rays(self, count: int) -> Floats:
        return np.insert(make_fibonacci_sphere(count), 0, 1, axis=1)

    def price_strategies(self, offset: Floats, terms: Floats) -> tuple[Floats, Ints]:
        return price_strategies(offset, terms)


@inlined
def make_zero_vector(like: Floats) -> Vector:
    return make_vector(broadcast(0.0, like), 0.0, 0.0, 0.0)


@inlined
def dot(x: Vector, y: Vector) -> Lanes:
    """x·y, for SIMD vectors or rows of an array."""
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3]


@inlined
def dot_minkowski(x: Vector, y: Vector) -> Lanes:
    """x·Jy."""
    return x[0] * y[0] - x[1] * y[1] - x[2] * y[2] - x[3] * y[3]


@inlined
def _reflect(x: Vector, factor: Lanes) -> Vector:
    """factor · Jx."""
    opposite = 0.0 - factor
    return make_vector(factor * x[0], opposite * x[1], opposite * x[2], opposite * x[3])


@inlined
def update_scaling(z: Vector, v: Vector, cache: Floats, blocks: Floats, index: int) -> None:
    inverse_determinant = 1.0 / dot_minkowski(v, v)
    store(cache, index, 0, 1.0 / dot_minkowski(z, z))
    store(cache, index, 1, inverse_determinant)
    u, shift = _reflect(v, inverse_determinant), dot(z, v) * inverse_determinant
    store(blocks, index, 0, z[0] * u + u[0] * z - make_vector(shift, 0.0, 0.0, 0.0))
    store(blocks, index, 4, 2.0 * z[1] * u[1] + shift)
    store(blocks, index, 5, z[1] * u[2] + u[1] * z[2])
    store(blocks, index, 6, z[1] * u[3] + u[1] * z[3])
    store(blocks, index, 7, 2.0 * z[2] * u[2] + shift)
    store(blocks, index, 8, z[2] * u[3] + u[2] * z[3])
    store(blocks, index, 9, 2.0 * z[3] * u[3] + shift)


@inlined
def invert_dual(v: Vector, cache: Floats, index: int) -> Vector:
    return _reflect(v, load(cache, index, 1))


@inlined
def compute_triple_product(x: Vector, y: Vector, z: Vector) -> Vector:
    return dot(x, y) * z + dot(z, y) * x - _reflect(y, dot_minkowski(x, z))


@inlined
def compute_inverse_step(x: Vector, dx: Vector, floor: Lanes, cache: Floats, index: int, side: int) -> Lanes:
    inverse_determinant = load(cache, index, side)
    b = dot_minkowski(x, dx) * inverse_determinant
    return maximum(sqrt(maximum(b * b - dot_minkowski(dx, dx) * inverse_determinant, 0.0)) - b, floor)


@inlined
def compute_margin(x: Vector) -> Lanes:
    return minimum(x[0], dot_minkowski(x, x))
