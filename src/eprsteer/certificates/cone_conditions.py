"""The cone conditions of an inequality: offset + Σ_x F_λ(x)|x must lie in the Lorentz cone for every strategy λ.

The terms F are (..., m, k, 4). With two outcomes they may be given as rows w (..., m, 4), for F = ±w.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import (
    EPSILON,
    build_boost,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
    compute_norms,
)

PATCH_TOLERANCE = 1e-5  # the default tolerance of `minimize_slack_on_ball`
_FINE_TOLERANCE = 5e-8  # a tenth of BRACKET_WIDTH
_MAX_ENUMERATED_STRATEGIES = 2**16  # with more strategies, the slack is minimized on the ball
_BLOCK_SIZE = 1 << 17  # array elements per block
_MAX_PATCHES = 1 << 20  # bounds the memory; at this limit the lower bound is looser, but valid
_KEY_STRIDES = 2 ** np.array([0, 21, 42])  # pack a corner's three coordinates into one integer key
_SQUARE = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
# From the center of a patch to its corners, on each face.
_CORNER_OFFSETS = np.array([np.insert(_SQUARE, face, 0, axis=1) for face in range(3)])
_GRID = np.array(list(product(np.arange(-7, 8, 2) / 8, repeat=2)))
_INITIAL_CENTERS = np.vstack([np.insert(_GRID, face, side, axis=1) for face in range(3) for side in (1, -1)])
_INITIAL_FACES = np.arange(3).repeat(2 * len(_GRID))


@lru_cache(maxsize=16)
def _enumerate_strategies(m: int, outcome_count: int | None) -> Floats:
    """The coefficients (1 + terms, strategies) of the offset and terms. `outcome_count` is None for signed rows."""
    k = outcome_count or 2
    responses = np.arange(k**m) // k ** np.arange(m)[:, None] % k
    coefficients = responses[:, None] == np.arange(k)[:, None] if outcome_count else 1 - 2 * responses
    return np.vstack([np.ones(k**m), coefficients.reshape(-1, k**m)])


def minimize_over_strategies(offset: Floats, terms: Floats) -> Floats:
    """The smallest p − |r| over all strategies, for offsets (n, 4)."""
    strategies = _enumerate_strategies(terms.shape[1], terms.shape[2] if terms.ndim == 4 else None)
    size, count = strategies.shape
    components = np.concatenate([offset[:, None, :], terms.reshape(len(terms), size - 1, 4)], axis=1).mT
    min_slack, step = np.empty(len(terms)), max(1, _BLOCK_SIZE // (4 * count))
    for start in range(0, len(terms), step):
        sums = (components[start : start + step].reshape(-1, size) @ strategies).reshape(-1, 4, count)
        spatial = np.sqrt(np.einsum("nis,nis->ns", sums[:, 1:], sums[:, 1:]))
        min_slack[start : start + step] = (sums[:, 0] - spatial).min(axis=1)
    return min_slack


def _evaluate_slack(points: Floats, offset: Floats, terms: Floats) -> Floats:
    """f(u) = offset·(1, u) + Σ_x min_a F_a|x·(1, u) at points (..., 3)."""
    homogeneous = np.ones((points.size // 3, 4))
    homogeneous[:, 1:] = points.reshape(-1, 3)
    values, step = homogeneous @ offset, max(1, 4 * _BLOCK_SIZE // terms.size)
    for start in range(0, len(homogeneous), step):
        term_values = terms.reshape(-1, 4) @ homogeneous[start : start + step].T
        if terms.ndim == 2:
            values[start : start + step] -= np.ones(len(term_values)) @ np.abs(term_values, out=term_values)
        else:
            values[start : start + step] += term_values.reshape(*terms.shape[:2], -1).min(axis=1).sum(axis=0)
    return np.asarray(values.reshape(points.shape[:-1]))


def _evaluate_corner_slack(
    corners: Floats, normals: Floats, half_width: float, slack: Callable[[Floats], Floats]
) -> Floats:
    """f at the corners (k, 4, 3) of patches, each scaled to reach the tangent planes of all patches that share it."""
    keys = ((corners + 1) / (2 * half_width)).astype(np.int64) @ _KEY_STRIDES
    _, unique_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    scales = np.zeros(len(unique_indices))
    np.maximum.at(scales, inverse.ravel(), 1 / np.einsum("kci,ki->kc", corners, normals).ravel())
    return slack(corners.reshape(-1, 3)[unique_indices] * scales[:, None])[inverse]


def minimize_on_ball(slack: Callable[[Floats], Floats], sufficient_bound: float, tolerance: float) -> float:
    """A lower bound on the concave function `slack` over the unit ball, by branch and bound.

    The result is at least `sufficient_bound`, or within `tolerance` of the minimum. Square patches on a cube's faces
    divide the ball into sectors, and each sector lies in the pyramid bounded by its tangent plane. A concave function
    attains its minimum over a pyramid at one of the five vertices.
    """
    faces, centers, half_width = _INITIAL_FACES, _INITIAL_CENTERS, 1 / 8
    bound = best_value = slack(np.zeros((1, 3))).item()
    while len(faces):
        normals = centers / compute_norms(centers)[:, None]
        corners = centers[:, None, :] + half_width * _CORNER_OFFSETS[faces]
        sector_bounds = _evaluate_corner_slack(corners, normals, half_width, slack).min(axis=1)
        best_value = min(best_value, float(slack(normals[np.argsort(sector_bounds)[:64]]).min()))
        needs_split = (
            (sector_bounds < min(sufficient_bound, best_value - tolerance))
            & (len(faces) < _MAX_PATCHES)
            & (half_width > 1e-6)
        )
        bound = float(np.minimum(bound, sector_bounds.min(where=~needs_split, initial=np.inf)))
        half_width /= 2
        centers = (centers[needs_split, None, :] + half_width * _CORNER_OFFSETS[faces[needs_split]]).reshape(
            -1, 3
        )
        faces = np.repeat(faces[needs_split], 4)
    return bound


def minimize_slack_on_ball(
    offset: Floats, terms: Floats, sufficient_bound: float = np.inf, tolerance: float = PATCH_TOLERANCE
) -> float:
    """`minimize_on_ball` for f. The cone conditions say that f ≥ 0."""
    return minimize_on_ball(partial(_evaluate_slack, offset=offset, terms=terms), sufficient_bound, tolerance)


def compute_offset_correction(
    marginal: Floats, offset: Floats, terms: Floats, setting_counts: Ints, safety_factor: float
) -> Floats:
    """Vectors (n, 4) in the cone that make the conditions hold, if added to the offsets.

    Only the first `setting_counts` (n,) settings are used. The vectors are chosen to have a small expectation in the
    states `marginal` (n, 4).
    """
    correction = np.zeros((len(offset), 4))
    is_enumerable = setting_counts * np.log2(terms.shape[2] if terms.ndim == 4 else 2) <= np.log2(
        _MAX_ENUMERATED_STRATEGIES
    )
    for m in np.unique(setting_counts[is_enumerable]):
        group = setting_counts == m
        correction[group, 0] = -minimize_over_strategies(offset[group], terms[group, :m]).clip(max=0)
    for n in np.flatnonzero(~is_enumerable):
        correction[n] = np.nan
        if (min_eigenvalue := float(compute_min_marginal_eigenvalue(marginal[n, None]))) > 0:
            # Boost to the frame where ρ_B = I/2, in which uniform patches are efficient.
            boost = build_boost(marginal[n])
            center, components = boost @ offset[n], terms[n] @ boost
            # Because of rounding, `boost` is not exactly a Lorentz map.
            distortion = (
                4
                * safety_factor
                * EPSILON
                / min_eigenvalue
                * (compute_norms(center) + compute_norms(components).sum())
            )
            min_slack = minimize_slack_on_ball(
                center, components, 0, _FINE_TOLERANCE * min(1, abs(center[0]))
            )
            correction[n] = (distortion - min(min_slack, 0)) * build_inverse_boost(marginal[n])[0]
    return correction
