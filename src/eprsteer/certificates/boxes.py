"""Check that h(c) > |Tc| on all planes c, for a batch of ensembles. h is convex and positively homogeneous.

c and −c are the same plane, so four faces of the cube [−1, 1]⁴ contain all planes. The faces are subdivided into boxes.
With v a subgradient of h at a box's center, h(c) ≥ v·c everywhere, and v·c − |Tc| is concave. So the inequality holds
on a box if v·c > |Tc| at its corners. Any other box is split into eight.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints

_BLOCK_SIZE = 1 << 20  # array elements per block
_ELEMENTS_PER_BOX = 64  # approximate array elements per box, in addition to one per row
_MAX_BOXES = 1 << 25  # bounds the work; an ensemble that needs more is rejected
_GROUP_SIZE = 4  # boxes of one face whose children share a matrix product
_CORNERS = np.array(list(itertools.product([0.0], *[[-1.0, 1.0]] * 3)))  # from the center, on the face c0 = 1
_OCTANT_CENTERS = np.eye(1, 4) + _CORNERS / 2


class _Groups(NamedTuple):
    """The boxes that remain to be split, in groups of `_GROUP_SIZE` on one face."""

    faces: Ints  # (groups,)
    centers: Floats  # (groups, 4, _GROUP_SIZE)
    is_used: Bools  # (groups, _GROUP_SIZE): false for padding
    half_width: float  # half the edge length of each box

    def select(self, indices: slice) -> _Groups:
        return _Groups(self.faces[indices], self.centers[indices], self.is_used[indices], self.half_width)


def _build_groups(faces: Ints, centers: Floats, half_width: float) -> _Groups:
    """Group boxes that are sorted by their faces."""
    ranks = np.arange(len(faces)) - np.searchsorted(faces, faces)
    starts = np.flatnonzero(ranks % _GROUP_SIZE == 0)
    boxes, ends = starts[:, None] + np.arange(_GROUP_SIZE), np.append(starts[1:], len(faces))[:, None]
    return _Groups(faces[starts], centers[np.minimum(boxes, ends - 1)].mT, boxes < ends, half_width)


def _expand_faces(matrices: Floats) -> Floats:
    """Each matrix (n, k, 4) four times, with its columns permuted cyclically so that each face becomes c0 = 1."""
    permutations = (np.arange(4)[:, None] + np.arange(4)) % 4
    return matrices[:, :, permutations].swapaxes(1, 2).reshape(-1, *matrices.shape[1:])


def holds_on_all_planes(
    compute_gradients: Callable[[Floats, Floats], Floats], rows: Floats, targets: Floats, errors: Floats
) -> Bools:
    """Whether h(c) > |Tc| + error on the four faces, for each ensemble's `rows` (n, N, 4) and T (n, 3, 4).

    `compute_gradients(rows, planes)` returns v (n, 4, K) at planes (n, 4, K).
    """
    rows, targets = _expand_faces(rows), _expand_faces(targets)
    face_count = len(rows)
    groups_per_block = max(1, _BLOCK_SIZE // (8 * _GROUP_SIZE * (rows.shape[1] + _ELEMENTS_PER_BOX)))
    holds, box_counts = np.ones(len(errors), bool), np.zeros(len(errors), np.int64)
    pending = (
        [_build_groups(np.arange(face_count).repeat(8), np.tile(_OCTANT_CENTERS, (face_count, 1)), 0.5)]
        if face_count
        else []
    )
    while pending:
        groups = pending.pop()
        if len(groups.faces) > groups_per_block:
            pending.append(groups.select(slice(groups_per_block, None)))
            groups = groups.select(slice(groups_per_block))
        faces, ensembles, steps = groups.faces, groups.faces // 4, groups.half_width / 2 * _CORNERS
        c = np.tile(groups.centers, 8) + steps.T.repeat(_GROUP_SIZE, axis=1)
        v, target = compute_gradients(rows[faces], c), targets[faces]
        h, image = np.einsum("gik,gik->gk", v, c) - errors[ensembles, None], target @ c
        images = image[:, :, None] + (target @ steps.T)[..., None]
        is_proved = (h[:, None] + steps @ v > np.sqrt(np.einsum("gijk,gijk->gjk", images, images))).all(
            axis=1
        )

        np.add.at(box_counts, ensembles, c.shape[2])
        fails = ~(h > np.sqrt(np.einsum("gik,gik->gk", image, image))).all(axis=1)
        holds[ensembles[fails | (box_counts[ensembles] > _MAX_BOXES)]] = False
        group, box = np.nonzero(~is_proved & np.tile(groups.is_used, 8) & holds[ensembles, None])
        if len(group):
            pending.append(_build_groups(faces[group], c[group, :, box], groups.half_width / 2))
    return holds
