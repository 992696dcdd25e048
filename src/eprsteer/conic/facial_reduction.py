"""Facial reduction for programs with Z ≤ σ, which have no interior if a member of σ is singular.

A hidden state lies in the support of every member that its strategy selects. For a qubit, one singular member
confines it to a ray, and two with different rays make it zero. On a ray, Z ≤ σ is a condition on the largest eigenvalue
alone, so the member may be replaced by that multiple of the identity. The reduced program is strictly feasible.
"""

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.conic.program import RANDOM_OUTCOME, ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.simd import LANES
from eprsteer.conic.working_set import WorkingSet
from eprsteer.conic.workspace import G_UPPER

_RAY_TOLERANCE = 1e-10  # rays that are closer than this are equal
_CRITERIA = StoppingCriteria(width=2e-8)


def reduce_members(sigma: Floats, rank_tolerance: float) -> tuple[Floats, Floats]:
    """The reduced members (m, k, 4), and the ray (1, u) of each singular member, with zeros for the others.

    A member is singular if the ratio of its eigenvalues is below `rank_tolerance`. Its ray is that of the member
    itself, so for a member of full rank the restriction only tightens the program.
    """
    norms = np.linalg.norm(sigma[..., 1:], axis=-1, keepdims=True)
    is_singular = sigma[..., :1] - norms < rank_tolerance * (sigma[..., :1] + norms)
    rays = is_singular * sigma / sigma[..., :1]
    return np.where(is_singular, (sigma[..., :1] + norms) * np.eye(1, 4), sigma), rays


def seed_strategies(rays: Floats) -> Ints:
    """For each member, a strategy (m k, m) that selects members on its ray where it can, else of full rank."""
    on_ray = np.abs(rays.reshape(-1, 1, 1, 4) - rays).max(axis=-1) <= _RAY_TOLERANCE
    return np.asarray((2 * on_ray - rays[..., 0]).argmax(axis=-1), np.int8)


def solve_reduced(shape: ProgramShape, program: ProgramBatch, rays: Floats, strategies: Ints) -> Solution:
    """Solve one reduced program over these strategies (count, m).

    The hidden states are feasible for the original program. The dual point is so only in the limit of `lift_dual`.
    """
    selected = rays[np.arange(shape.settings), strategies]
    ray = selected[np.arange(len(strategies)), selected[..., 0].argmax(axis=1)]
    is_compatible = (selected[..., 0] == 0) | (np.abs(selected - ray[:, None]).max(axis=2) <= _RAY_TOLERANCE)
    indices = np.flatnonzero((is_compatible & (strategies != RANDOM_OUTCOME)).all(axis=1))
    solution = Solution(
        np.full(1, -np.inf), np.zeros(1), program.center.copy(), np.zeros((1, *ray.shape)), strategies[None]
    )
    if len(indices):
        # Repeats fill the lanes.
        indices = np.resize(indices, len(indices) + -(len(indices) + rays[..., 0].size) % LANES)
        columns, ray, solution.g_upper[0] = (
            WorkingSet(shape, program, strategies[indices]),
            ray[indices],
            np.inf,
        )
        columns.restrict_to_rays(ray)
        for _ in range(_CRITERIA.max_steps):
            if not columns.take_step(_CRITERIA):
                break
            if (g_upper := columns.work.status[0, G_UPPER, 0]) < solution.g_upper[0]:
                solution.g_upper[0], solution.dual[0], solution.primal[:], z = (
                    g_upper,
                    columns.dual,
                    0,
                    columns.hidden_states,
                )
                np.add.at(solution.primal[0], indices, np.where(ray[:, :1], z[:, :1] * ray, z))
            if (
                columns.gap < _CRITERIA.width / 10
                or g_upper + np.vdot(columns.dual, program.c) < _CRITERIA.width
            ):
                break
    return solution


def lift_dual(shape: ProgramShape, dual: Floats, rays: Floats, multiplier: float) -> Floats:
    """Add `multiplier` times the projector on each singular member's kernel to its term of the inequality.

    That costs nothing on σ, and leaves a violation of the original dual constraints of order 1/multiplier.
    """
    rows = np.linalg.inv(shape.row_basis.T) @ (multiplier * rays * [1, -1, -1, -1])
    return np.asarray(dual + np.insert(rows.reshape(-1, 4), 0, 0, axis=0))
