"""Branch and bound for an ensemble's bound g ≤ max_c |Mc| / h(c).

The planes c fill four faces of the cube [−1, 1]⁴, divided into boxes. With v the gradient of h at a box's center,
h(c) ≥ v·c everywhere, and |Mc| / v·c is largest at one of the box's corners.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined, kernel, subroutine
from eprsteer.conic.cholesky import factorize_cholesky, solve_upper_triangular
from eprsteer.conic.lorentz import dot, dot_minkowski, make_zero_vector
from eprsteer.conic.simd import (
    SINGLE_LANES,
    Lanes,
    Vector,
    absolute,
    broadcast,
    load,
    load4,
    make_vector,
    maximum,
    pack_lanes,
    reduce_max,
    select_greater,
    sqrt,
    store,
)
from eprsteer.search.radius.clouds import evaluate_support

_MAX_BOXES = 1 << 19  # at one depth; beyond it the bound stays looser than asked
_MAX_DEPTH = 48  # halvings; single precision has no smaller boxes
_FACE, _RATIO, _BOUND = 4, 5, 6  # the columns of a box, after its center
_SAMPLED_DEPTHS = 20  # the capacity for planes, as a multiple of the samples from one depth


class _WhitenedEnsemble(NamedTuple):
    """An ensemble in a frame that makes h roughly isotropic, however flat the ensemble is."""

    frame: Floats  # takes a plane of this frame to the canonical one
    members: Floats
    cone_form: Floats  # the quadratic form |c⃗|² − c0²
    matrix: Floats  # M, and a row of zeros


@inlined
def _multiply_matrix(matrix: Floats, c: Vector) -> Vector:
    return make_vector(dot(c, matrix[0]), dot(c, matrix[1]), dot(c, matrix[2]), dot(c, matrix[3]))


@inlined
def _compute_support_gradient(ensemble: _WhitenedEnsemble, c: Vector) -> Vector:
    form, v, spread_total = (
        _multiply_matrix(ensemble.cone_form, c),
        make_zero_vector(ensemble.members),
        broadcast(0.0, c),
    )
    cone_form = maximum(dot(form, c), 0.0)
    for n in range(len(ensemble.members)):
        member = ensemble.members[n]
        _, derivative, spread_derivative = evaluate_support(dot(c, member), member[4], cone_form)
        v += make_vector(
            derivative * member[0], derivative * member[1], derivative * member[2], derivative * member[3]
        )
        spread_total += spread_derivative * member[4]
    return v + spread_total * form


@inlined
def _get_axis(face: Lanes, offset: int) -> Vector:
    """The unit vector of the coordinate that is `offset` positions after the face's own."""
    axis = select_greater(face + offset, 3.5, face + (offset - 4), face + offset)
    return maximum(1.0 - absolute(make_vector(axis, axis - 1.0, axis - 2.0, axis - 3.0)), 0.0)


@subroutine
def _bound_boxes(ensemble: _WhitenedEnsemble, boxes: Floats, half_widths: Floats) -> float:
    """Fill in each box's ratio and bound, and return the largest ratio."""
    estimate = broadcast(0.0, boxes)
    for group in range(len(boxes)):
        c, face = load4(boxes, group, 0), load(boxes, group, _FACE)
        v, image = _compute_support_gradient(ensemble, c), _multiply_matrix(ensemble.matrix, c)
        ratio = sqrt(dot(image, image)) / maximum(dot(v, c), 1e-30)
        edges = (
            half_widths[0] * _get_axis(face, 1),
            half_widths[1] * _get_axis(face, 2),
            half_widths[2] * _get_axis(face, 3),
        )
        h, h_steps = dot(v, c), (dot(v, edges[0]), dot(v, edges[1]), dot(v, edges[2]))
        image_steps = (
            _multiply_matrix(ensemble.matrix, edges[0]),
            _multiply_matrix(ensemble.matrix, edges[1]),
            _multiply_matrix(ensemble.matrix, edges[2]),
        )
        largest = broadcast(0.0, c)
        for corner in range(8):
            i, j, k = (corner & 1) * 2 - 1, (corner & 2) - 1, (corner & 4) // 2 - 1
            corner_image = image + i * image_steps[0] + j * image_steps[1] + k * image_steps[2]
            corner_h = h + i * h_steps[0] + j * h_steps[1] + k * h_steps[2]
            largest = maximum(
                select_greater(
                    corner_h, 1e-5, dot(corner_image, corner_image) / (corner_h * corner_h), math.inf
                ),
                largest,
            )
        store(boxes, group, _RATIO, ratio)
        store(boxes, group, _BOUND, sqrt(largest))
        estimate = maximum(ratio, estimate)
    return float(reduce_max(estimate))


@inlined
def _get_box(boxes: Floats, n: int) -> Floats:
    return boxes[n >> 4, :, n & 15]


@inlined
def _fill_lanes(boxes: Floats, count: int) -> Floats:
    """The groups that hold `count` rows, with the last row repeated in the lanes left over."""
    groups = -(-count // SINGLE_LANES)
    for n in range(count, groups * SINGLE_LANES):
        for i in range(boxes.shape[1]):
            _get_box(boxes, n)[i] = _get_box(boxes, count - 1)[i]
    return boxes[:groups]


@subroutine
def _store_plane(ensemble: _WhitenedEnsemble, box: Floats, plane: Floats) -> None:
    """Store a box's center in the format of `EnsembleLoss`."""
    scale = 1 / math.sqrt(
        dot(ensemble.matrix[0], box) ** 2
        + dot(ensemble.matrix[1], box) ** 2
        + dot(ensemble.matrix[2], box) ** 2
    )
    for i in range(4):
        plane[i] = scale * dot(ensemble.frame[i], box)
    plane[4] = max(0.0, plane[1] ** 2 + plane[2] ** 2 + plane[3] ** 2 - plane[0] ** 2)


@inlined
def _whiten_ensemble(members: Floats, matrix: Floats) -> _WhitenedEnsemble:
    """A cloud's second moments count as those of its mean, and a third of s² along each axis."""
    moments, frame = np.zeros((4, 4)), np.eye(4)
    for i in range(4):
        for member in members:
            for j in range(i + 1):
                moments[i, j] += (member[i] * member[j] + (i == j > 0) * member[4] / 3) / member[0]
        moments[i, i] += 1e-14  # a flat ensemble keeps its fourth axis
    factorize_cholesky(moments, 0)
    for axis in frame:
        solve_upper_triangular(moments, axis)
    whitened = members.astype(np.float32)
    cone_form, images = np.zeros((4, 4), np.float32), np.zeros((4, 4), np.float32)
    for j in range(4):
        for n in range(len(members)):
            whitened[n, j] = dot(members[n], frame[j])
        for i in range(4):
            cone_form[i, j] = -dot_minkowski(frame[i], frame[j])
        for i in range(3):
            images[i, j] = dot(matrix[i], frame[j])
    return _WhitenedEnsemble(frame.T, whitened, cone_form, images)


@kernel
def _run_branch_and_bound(
    members: Floats, matrix: Floats, root_boxes: Floats, tolerance: float, sample_count: int
) -> tuple[float, float, Floats]:
    """Halve boxes until each is bounded within the tolerance of the largest ratio seen at a center."""
    ensemble, boxes = _whiten_ensemble(members, matrix), root_boxes.copy()
    planes = np.empty((_SAMPLED_DEPTHS * sample_count // SINGLE_LANES + 1, 5, SINGLE_LANES), np.float32)
    half_widths, count, kept, estimate, bound = np.full(3, 0.25), len(boxes) * SINGLE_LANES, 0, 0.0, 0.0
    for depth in range(_MAX_DEPTH + 1):
        estimate = max(estimate, _bound_boxes(ensemble, boxes, half_widths))
        level = estimate * (1 + tolerance) if depth < _MAX_DEPTH and count < _MAX_BOXES else np.inf
        half_widths[depth % 3] /= 2
        children, child_count, sample_credit = np.empty((2 * len(boxes), 7, SINGLE_LANES), np.float32), 0, 0.0
        for n in range(count):
            box = _get_box(boxes, n)
            if box[_BOUND] > level:
                for side in (-1, 1):
                    for i in range(5):
                        _get_box(children, child_count)[i] = box[i]
                    _get_box(children, child_count)[(int(box[_FACE]) + 1 + depth % 3) & 3] += (
                        side * half_widths[depth % 3]
                    )
                    child_count += 1
                continue
            bound, sample_credit = max(bound, box[_BOUND]), sample_credit + sample_count / count
            if sample_credit >= 1 and box[_RATIO] > estimate / 2 and kept < _SAMPLED_DEPTHS * sample_count:
                _store_plane(ensemble, box, _get_box(planes, kept))
                kept, sample_credit = kept + 1, (sample_credit - 1) % 1
        boxes, count = _fill_lanes(children, child_count), child_count
        if count == 0:
            break
    return estimate, bound, _fill_lanes(planes, kept)


def _create_root_boxes() -> Floats:
    grid = np.stack(np.meshgrid([1.0], *[[-0.75, -0.25, 0.25, 0.75]] * 3), axis=-1).reshape(-1, 4)
    faces = [np.c_[np.roll(grid, face, axis=1), np.tile([face, 0, 0], (len(grid), 1))] for face in range(4)]
    return pack_lanes(np.concatenate(faces))


_ROOT_BOXES = _create_root_boxes()


def search_planes(
    members: Floats, matrix: Floats, tolerance: float, sample_count: int = 0
) -> tuple[float, float, Floats]:
    """Bracket the largest ratio to a relative tolerance, for members (μ, r, s²) and M = matrix (3, 4).

    Returns the largest ratio seen, a bound on all ratios, and up to `sample_count` of the final boxes' centers from
    each depth. These concentrate where the ensemble is weakest, so they are the planes to improve it on.
    """
    if not np.isfinite(members).all():
        return np.inf, np.inf, np.empty((0, 5, SINGLE_LANES), np.float32)
    return _run_branch_and_bound(members, matrix, _ROOT_BOXES, tolerance, sample_count)
