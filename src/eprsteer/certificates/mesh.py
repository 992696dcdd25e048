"""Nested meshes of the directions that one setting can take: a hemisphere, a quarter circle, or the pole.

A mesh's pieces are triangles, arcs or that point. They are numbered level by level, as in a heap. Each corner is scaled
outward until the flat piece between the corners lies outside the unit ball.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import compute_norms
from eprsteer.states.solids import PLATONIC

MAX_DEPTH = 8  # at this depth, the norm of a corner exceeds 1 by 4·10⁻⁶
_OVERLAP = 1e-10  # far larger than the rounding error of the pieces' edges and planes
# By corner count: a piece's children, as indices into its corners followed by the midpoints of its edges.
_CHILDREN = {1: [[0]], 2: [[0, 2], [2, 1]], 3: [[0, 3, 4], [1, 3, 5], [2, 4, 5], [3, 4, 5]]}


class Mesh(NamedTuple):
    points: Floats  # (points, 3), scaled outward
    corners: Ints  # (pieces, 1 to 3)
    excess: Floats  # (pieces,), the largest corner norm minus 1; 0 if the piece cannot be split
    roots: int  # the number of pieces at depth 0

    @property
    def branching(self) -> int:
        return len(_CHILDREN[self.corners.shape[1]])

    def get_first_child(self, pieces: Ints) -> Ints:
        return self.roots + self.branching * pieces


def _build_icosahedron() -> tuple[Floats, Ints]:
    """One of each pair of opposite faces, since n and −n are the same measurement."""
    points = np.vstack([PLATONIC[6], -PLATONIC[6]])
    triples = np.array(list(combinations(range(12), 3)))
    centers = points[triples].mean(axis=1)
    return points, triples[(compute_norms(centers) > 0.75) & (centers @ [1, 10, 100] > 0)]


@cache
def _get_level(corner_count: int, depth: int) -> tuple[Floats, Ints]:
    """The unit vectors at `depth`, and the pieces (pieces, corner_count) as indices into them."""
    if depth == 0:
        arc = np.array([[0, 0, 1], [0.5**0.5, 0, 0.5**0.5], [1, 0, 0]])
        return (
            _build_icosahedron()
            if corner_count == 3
            else (arc, np.array([[0, 1], [1, 2]] if corner_count == 2 else [[0]]))
        )
    points, pieces = _get_level(corner_count, depth - 1)
    endpoints = np.sort(pieces[:, list(combinations(range(corner_count), 2))], axis=2)
    edges, edge = np.unique(endpoints[..., 0] * len(points) + endpoints[..., 1], return_inverse=True)
    midpoints = points[edges // len(points)] + points[edges % len(points)]
    children = np.hstack([pieces, len(points) + edge])[:, _CHILDREN[corner_count]]
    return np.vstack([points, midpoints / compute_norms(midpoints)[:, None]]), children.reshape(
        -1, corner_count
    )


def _compute_plane_distances(corners: Floats) -> Floats:
    if corners.shape[1] < 3:
        return compute_norms(corners.mean(axis=1))
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.asarray(np.abs((normals * corners[:, 0]).sum(axis=1)) / compute_norms(normals))


@cache
def build_mesh(corner_count: int, depth: int) -> Mesh:
    """The mesh with all levels from 0 to `depth`."""
    points, pieces = _get_level(corner_count, depth)
    scales = np.ones(len(points))  # one scale per point: adjacent pieces share corners, and so their solves
    np.maximum.at(scales, pieces, 1 / _compute_plane_distances(points[pieces])[:, None])
    excess = (scales[pieces].max(axis=1) - 1) * (depth < MAX_DEPTH)
    level = Mesh(points * (scales + _OVERLAP)[:, None], pieces, excess, len(pieces))
    if depth == 0:
        return level
    coarser = build_mesh(corner_count, depth - 1)
    all_pieces = np.vstack([coarser.corners, pieces + len(coarser.points)])
    return Mesh(
        np.vstack([coarser.points, level.points]),
        all_pieces,
        np.append(coarser.excess, excess),
        coarser.roots,
    )


def get_mesh_containing(corner_count: int, pieces: Ints) -> Mesh:
    """The shallowest mesh that contains the indices `pieces`."""
    max_index = pieces.max(initial=0)
    return next(
        mesh
        for depth in range(MAX_DEPTH + 1)
        if len((mesh := build_mesh(corner_count, depth)).corners) > max_index
    )
