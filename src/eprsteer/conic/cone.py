"""The cone interface: all that the solver knows about the set of Bob's unnormalized states.

A cone is one module. It defines a named tuple that satisfies `Cone`, and the compiled functions of `ConeKernels`,
which kernels reach through `compiled.get_module`. Kernels are specialized by the type of that tuple, so dispatch costs
nothing at run time, and no kernel is compiled for a cone until a program uses it. `lorentz.py` is the example to copy.

The cone must be symmetric: the squares of a Euclidean Jordan algebra, such as Hermitian matrices with X∘Y =
(XY + YX)/2. Its coordinates are orthonormal, with the identity as the first basis vector. The inner product is then
the dot product, and each cone adds μ to the duality gap on the central path.
"""

from typing import Protocol

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined
from eprsteer.conic.simd import Lanes, Vector


class Cone(Protocol):
    """A cone's constants, and the NumPy operations that column generation needs."""

    @property
    def identity(self) -> tuple[float, ...]:
        """The tuple's first field, (1, 0, ...). Its length is the dimension, which is thus part of the type."""

    @property
    def cache_size(self) -> int:
        """The number of scalars for each cone that `update_scaling` caches for the rest of a step."""

    def compute_min_eigenvalues(self, vectors: Floats) -> Floats:
        """For vectors (..., dimension). The result is negative outside the cone."""

    def invert(self, vectors: Floats) -> Floats:
        """The Jordan inverses of interior vectors (count, dimension)."""

    def sample_extreme_rays(self, count: int) -> Floats:
        """Evenly spread pure states (count, dimension), each with the first coordinate 1."""

    def price_strategies(self, offset: Floats, terms: Floats) -> tuple[Floats, Ints]:
        """The smallest eigenvalues of offset + Σ_x terms[x, λ(x)], and the strategies λ, for a set with the minimum.

        Strategies that are not violated may be omitted.
        """


class ConeKernels(Protocol):
    """The compiled functions of a cone's module. Each acts on one cone in every SIMD lane."""

    def update_scaling(self, z: Vector, v: Vector, cache: Floats, blocks: Floats, index: int) -> None:
        """Fill cache[index], and blocks[index] with the row-major upper triangle of H: dv ↦ {z dv v⁻¹}."""

    def invert_dual(self, v: Vector, cache: Floats, index: int) -> Vector:
        """v⁻¹, for the v of the last `update_scaling`."""

    def compute_triple_product(self, x: Vector, y: Vector, z: Vector) -> Vector:
        """{x y z}, the matrix (XYZ + ZYX)/2."""

    def compute_inverse_step(
        self, x: Vector, dx: Vector, floor: Lanes, cache: Floats, index: int, side: int
    ) -> Lanes:
        """At least `floor`, and 1/α for the α at which x + α dx leaves the cone. x is z if `side` is 0, and v if 1."""

    def compute_margin(self, x: Vector) -> Lanes:
        """A value that is positive exactly in the interior of the cone, and NaN if any component of x is."""


@inlined
def count_block_entries(cone: Cone) -> int:
    """The size of the packed upper triangle of a normal block."""
    return len(cone.identity) * (len(cone.identity) + 1) // 2
