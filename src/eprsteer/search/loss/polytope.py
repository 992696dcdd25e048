"""A polytope of measurements that have a local model, refined until it contains a ball.

A vertex is an axis times its visibility. Every point of the hull is a mixture of these measurements, so a ball of
radius r within it gives a model for every axis at the visibility r.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from eprsteer.arrays import Floats
from eprsteer.parallel import stop_if_cancelled
from eprsteer.search.loss.responses import LossyEnsemble, normalize_correlations, solve_responses
from eprsteer.states.solids import PLATONIC

_HEMISPHERE = np.array([1, 0.1234, 0.0171])  # a generic pole: of n and −n, the one nearer to it is kept
_TOLERANCE, _MAX_ITERATIONS = 5e-5, 30  # of the responses; the checker charges up to four times the residual
_MIN_SCALE = 1e-4  # relative to the largest: an axis with weaker correlations is left out
_MAX_ROUNDS = 8


class Polytope(NamedTuple):
    vertices: Floats  # (M, 3)
    scores: Floats  # (M, 2, 4)
    facets: NDArray[np.int16]  # (F, 3), indices into the vertices followed by their opposites
    inradius: float


@cache
def make_geodesic_axes(frequency: int) -> Floats:
    """The 5 `frequency`² + 1 axes of an icosahedron whose edges are divided into `frequency` equal arcs."""
    corners = np.vstack([PLATONIC[6], -PLATONIC[6]])
    steps = np.array(
        [(i, j, frequency - i - j) for i in range(frequency + 1) for j in range(frequency + 1 - i)]
    )
    points = (np.sin(steps / frequency * np.arctan(2)) @ corners[ConvexHull(corners).simplices]).reshape(
        -1, 3
    )
    points = points[points @ _HEMISPHERE > 0]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points[np.unique(points.round(7) + 0.0, axis=0, return_index=True)[1]])


def select_correlated_axes(axes: Floats, correlations: Floats) -> Floats:
    """The axes that [a | T] does not map to zero. The others lie within the hull of their neighbors."""
    scales = normalize_correlations(axes @ correlations)[1]
    return np.asarray(axes[scales > _MIN_SCALE * scales.max()])


def _solve_vertices(
    ensemble: LossyEnsemble, correlations: Floats, axes: Floats, scores: Floats
) -> tuple[Floats, Floats]:
    """The vertices and scores of the axes whose responses converge."""
    normalized, scales = normalize_correlations(axes @ correlations)
    responses = solve_responses(ensemble, normalized, scores, _TOLERANCE, _MAX_ITERATIONS)
    is_converged = (responses.residual <= _TOLERANCE) & (responses.visibility > 0)
    return ((responses.visibility / scales)[:, None] * axes)[is_converged], responses.scores[is_converged]


def build_polytope(
    ensemble: LossyEnsemble,
    correlations: Floats,
    axes: Floats,
    scores: Floats,
    target: float,
    max_vertices: int,
) -> Polytope | None:
    """Add a vertex beyond each facet that is nearer than `target`, the nearest first, up to `max_vertices`.

    `scores` are the start for `axes`. The result is None if too few of them converge.
    """
    vertices, scores = _solve_vertices(ensemble, correlations, axes, scores)
    if 2 * len(vertices) < len(axes):
        return None
    for remaining_rounds in reversed(range(_MAX_ROUNDS)):
        stop_if_cancelled()
        hull = ConvexHull(np.vstack([vertices, -vertices]))
        normals, heights = hull.equations[:, :3], -hull.equations[:, 3]
        # No number of vertices takes the ball beyond the nearest of them.
        reachable = min(target, np.linalg.norm(vertices, axis=1).min() * (1 - 0.8 / max_vertices))
        facets = np.flatnonzero((heights < reachable) & (normals @ _HEMISPHERE > 0))
        facets = facets[np.argsort(heights[facets])[: max_vertices - len(vertices)]]
        if not (len(facets) and remaining_rounds):
            break
        # The new axis points to the facet's nearest point, and its scores are interpolated there.
        corners = hull.points[hull.simplices[facets]]
        shares = np.linalg.solve(corners.mT, normals[facets, :, None])[..., 0].clip(0)
        corner_scores = np.vstack([scores, scores[:, ::-1]])[hull.simplices[facets]]
        new_axes = np.vecmat(shares, corners)
        new_vertices, new_scores = _solve_vertices(
            ensemble,
            correlations,
            new_axes / np.linalg.norm(new_axes, axis=1, keepdims=True),
            np.einsum("fk,fkaj->faj", shares, corner_scores),
        )
        vertices, scores = np.vstack([vertices, new_vertices]), np.vstack([scores, new_scores])
    return Polytope(vertices, scores, hull.simplices.astype(np.int16), float(heights.min()))
