"""Check a cover of all sets of m directions, which bounds their visibility from below. See docs/theory.md.

g is convex and even in each direction. A cell is one piece of a mesh for each setting, so on a cell g is at most its
largest value at the cell's corners, which are scaled outward. A cover is a tree of cells, and each corner of a leaf
needs a local model. The models are too many to store, so a solver recomputes them, and this module checks them.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import (
    EPSILON,
    States,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
    compute_norms,
)
from eprsteer.certificates.mesh import Mesh, build_mesh, get_mesh_containing
from eprsteer.results.pools import build_pool_variables, read_pool
from eprsteer.results.variables import read_array, read_floats

MAX_COVERED_SETTINGS = 5
LEAF = -1
# The corner counts of the settings that a symmetry of the state restricts. An isotropic state has its first setting at
# the pole and its second on an arc; an axial state has its first on an arc.
SYMMETRIES = {"isotropic": (1, 2), "axial": (2,), "none": ()}


class Cover(NamedTuple):
    frame: Floats  # (3, 3): its columns are the axes of the meshes, in the user's frame
    symmetry: str
    splits: Ints  # for each cell, level by level: the setting whose piece is split, or LEAF


def build_cover_variables(covers: dict[int, Cover], state_count: int) -> dict[str, Any]:
    """The result variables for `state_count` states. `covers` maps the index of a state to its cover, if it has one."""
    frames, symmetries = np.zeros((state_count, 3, 3)), np.full(state_count, "", object)
    for state, cover in covers.items():
        frames[state], symmetries[state] = cover.frame, cover.symmetry
    return {
        "cover_frame": (("state", "axis", "mesh_axis"), frames),
        "cover_symmetry": ("state", symmetries.astype(str)),
        **build_pool_variables(
            "cover", {state: (cover.splits,) for state, cover in covers.items()}, state_count
        ),
    }


def read_covers(result: xr.Dataset) -> dict[int, Cover]:
    """The inverse of `build_cover_variables`."""
    frames, symmetries = (
        read_floats(result, "cover_frame", "state", "axis", "mesh_axis"),
        read_array(result, "cover_symmetry", "state"),
    )
    return {n: Cover(frames[n], symmetries[n], splits) for n, (splits,) in read_pool(result, "cover").items()}


class IncompleteCoverError(ValueError):
    """The splits do not describe a complete tree."""


class Cells(NamedTuple):
    corner_counts: tuple[int, ...]  # of each setting's pieces
    pieces: Ints  # (cells, m)

    @classmethod
    def build_roots(cls, m: int, symmetry: str) -> Cells:
        """The root cells. The settings that range over the hemisphere are interchangeable, so one order is kept."""
        fixed = SYMMETRIES[symmetry][:m]
        free = combinations_with_replacement(range(build_mesh(3, 0).roots), m - len(fixed))
        rows = product(product(*(range(build_mesh(count, 0).roots) for count in fixed)), free)
        return cls(
            (*fixed, *[3] * (m - len(fixed))), np.array([[*first, *rest] for first, rest in rows], np.int32)
        )

    @property
    def size(self) -> int:
        return len(self.pieces)

    def select(self, indices: slice | Ints) -> Cells:
        return Cells(self.corner_counts, self.pieces[indices])

    def get_meshes(self) -> list[Mesh]:
        return list(map(get_mesh_containing, self.corner_counts, self.pieces.T, strict=True))

    def get_excess(self) -> Floats:
        """The `Mesh.excess` (cells, m) of each cell's pieces."""
        return np.column_stack(
            [mesh.excess[pieces] for mesh, pieces in zip(self.get_meshes(), self.pieces.T, strict=True)]
        )

    def build_children(self, splits: Ints) -> Cells:
        if len(splits) != self.size or not np.isin(splits, range(LEAF, len(self.corner_counts))).all():
            raise IncompleteCoverError
        parents = self.select(np.flatnonzero(splits != LEAF))
        split_settings = splits[splits != LEAF].astype(np.int64)
        if not parents.get_excess()[np.arange(len(split_settings)), split_settings].all():
            raise IncompleteCoverError
        first_children, sizes = np.empty(parents.size, np.int32), np.empty(parents.size, np.int64)
        for x, mesh in enumerate(parents.get_meshes()):
            mask = split_settings == x
            first_children[mask], sizes[mask] = mesh.get_first_child(parents.pieces[mask, x]), mesh.branching
        pieces, rows = np.repeat(parents.pieces, sizes, axis=0), np.arange(sizes.sum())
        pieces[rows, np.repeat(split_settings, sizes)] = rows + np.repeat(
            first_children - np.cumsum(sizes) + sizes, sizes
        )
        return Cells(self.corner_counts, pieces)

    def compute_corners(self) -> tuple[Floats, Ints]:
        """The distinct corners (corners, m, 3), and each cell's indices into them (cells, up to 3^m)."""
        index, vectors = np.zeros((self.size, 1), np.int64), np.empty((1, 0, 3))
        for mesh, pieces in zip(self.get_meshes(), self.pieces.T, strict=True):
            keys = index[:, :, None] * len(mesh.points) + mesh.corners[pieces][:, None]
            flat, unique_keys = pd.factorize(keys.ravel())
            prefix, point = np.divmod(unique_keys, len(mesh.points))
            vectors = np.concatenate([vectors[prefix], mesh.points[point, None]], axis=1)
            index = flat.reshape(self.size, -1)
        return vectors, index


def iterate_levels(cells: Cells, splits: Ints) -> Iterator[tuple[Cells, Ints]]:
    """The cells of each level of a tree that starts from `cells`, with their splits."""
    while cells.size:
        level_splits, splits = splits[: cells.size], splits[cells.size :]
        children = cells.build_children(level_splits)
        yield cells, level_splits
        cells = children
    if len(splits):
        raise IncompleteCoverError


def symmetrize_state(states: States, frame: Floats, symmetry: str, m: int) -> tuple[Floats, float]:
    """Return [a | diag t] of one filtered state, projected onto `symmetry` in `frame`, and the error in g.

    g is at most the sum over the settings of |a·n| + |Tᵀn|, and obeys the triangle inequality in a and T.
    """
    min_eigenvalue = float(compute_min_marginal_eigenvalue(states.theta[0]))
    if not (min_eigenvalue > 0 and np.isfinite(frame).all()):
        return np.zeros((3, 4)), math.inf
    left, _, right = np.linalg.svd(frame)
    actual = (left @ right).T @ states.theta[0, 1:] @ build_inverse_boost(states.theta[0, 0])
    left, singular, _ = np.linalg.svd(actual[:, 1:])
    actual[:, 1:] = left * singular @ left.T  # g is invariant under Bob's rotations and reflections
    a, t = actual[:, 0].copy(), actual.diagonal(1).copy()
    if equal_axis_count := {"isotropic": 3, "axial": 2, "none": 0}[symmetry]:
        a[:equal_axis_count], t[:equal_axis_count] = 0, t[:equal_axis_count].mean()
    symmetrized = np.column_stack([a, np.diag(t)])
    rounding = (64 * states.safety_factor * EPSILON + 8 * states.negativity[0]) / min_eigenvalue
    return symmetrized, float(m * (2 * np.linalg.norm(actual - symmetrized) + rounding))


def compute_model_g_bound(
    steered: Floats, efficiency: float, hidden_states: Floats, strategies: Ints
) -> Floats:
    """Upper bounds (n,) on g for c_x = `steered` (n, m, 4), from hidden states (n, strategies, 4) and strategies.

    The model's residual at each setting, and in the marginal, is canceled by additional hidden states that respond at
    random to the other settings.
    """
    probabilities = np.array([efficiency / 2, efficiency / 2, 1 - efficiency][: 2 + (efficiency < 1)])
    components = np.ascontiguousarray(hidden_states.T)  # each operation is then vectorized over the models
    components[0] = np.maximum(
        components[0], np.sqrt(np.einsum("isn,isn->sn", components[1:], components[1:]))
    )

    def compute_max_eigenvalue(vectors: Floats) -> Floats:
        return np.asarray(vectors[0] + np.sqrt(np.einsum("i...,i...->...", vectors[1:], vectors[1:])))

    corrections, total = np.zeros(steered.T.shape[1:]), compute_max_eigenvalue(components.sum(axis=1))
    for outcome, (probability, sign) in enumerate(zip(probabilities, (1, -1, 0), strict=False)):
        residual = ((outcome == strategies.T) / probability - 1) @ components - sign * steered.T
        corrections = np.maximum(corrections, compute_max_eigenvalue(residual))
    rounding = 4 * EPSILON * strategies.size / probabilities.min()
    return np.asarray(
        (total + corrections.sum(axis=0)) * (1 + rounding) + rounding * compute_norms(steered).sum(axis=1)
    )
