"""The kernels of the positive semidefinite cone on BLAS and LAPACK, for `interpreter.py`. A lane holds one cone.

`semidefinite.py` has the formulas. The cache holds V⁻¹, and a block holds all d⁴ entries of H.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.states.hermitian import build_sandwich_maps, is_positive_definite, to_components, to_operators

_SAMPLE_STRIDE = 13


class DenseCone(NamedTuple):
    identity: tuple[float, ...]


def update_scaling(z: Floats, v: Floats, cache: Floats, blocks: Floats, index: int) -> None:
    inverses = np.linalg.inv(to_operators(v.T))
    cache[index] = to_components(inverses).T / inverses.shape[-1]
    maps = build_sandwich_maps(to_operators(z.T), to_operators(cache[index].T))
    blocks[index] = maps.reshape(len(maps), -1).T


def invert_dual(v: Floats, cache: Floats, index: int) -> Floats:
    return np.asarray(cache[index])


def compute_triple_product(x: Floats, y: Floats, z: Floats) -> Floats:
    products = to_operators(x.T) @ to_operators(y.T) @ to_operators(z.T)
    return np.asarray(to_components(products).T / products.shape[-1])


def _compute_max_rate(x: Floats, dx: Floats) -> float:
    """The largest eigenvalue of −L⁻¹ dX L⁻† over all lanes, or 0."""
    factors = np.linalg.inv(np.linalg.cholesky(to_operators(x.T)))
    return -float(np.linalg.eigvalsh(factors @ to_operators(dx.T) @ factors.conj().mT).min(initial=0))


def compute_inverse_step(
    x: Floats, dx: Floats, floor: Floats, cache: Floats, index: int, side: int
) -> Floats:
    """The maximum over the lanes, in each. A sample of the cones rules out most of the others."""
    bound = max(float(floor.max()), _compute_max_rate(x[:, ::_SAMPLE_STRIDE], dx[:, ::_SAMPLE_STRIDE]))
    is_limiting = ~is_positive_definite((bound * x + dx).T)
    return np.full_like(floor, max(bound, _compute_max_rate(x[:, is_limiting], dx[:, is_limiting])))


def compute_margin(x: Floats) -> Floats:
    return np.where(is_positive_definite(x.T), 1.0, -1.0)
