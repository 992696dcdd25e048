"""The iteration of one program in a SIMD lane: initialization, a step with its see-saw update, and termination."""

import math

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined, inlined_subroutine
from eprsteer.conic.operators import Operator
from eprsteer.conic.predictor_corrector import run_predictor_corrector
from eprsteer.conic.program import ProgramBatch, StoppingCriteria
from eprsteer.conic.seesaw import update_directions, update_right_hand_side
from eprsteer.conic.simd import load, store
from eprsteer.conic.workspace import (
    CENTERING,
    G_LOWER,
    G_UPPER,
    PENALTY,
    ROW_GAIN,
    SEESAW_GAIN,
    STEP_COUNT,
    TARGET_GAP,
    Workspace,
)

_GAP_PER_SEESAW_GAIN = 5.0  # the see-saw keeps the gap at this multiple of its last gain
_REMAINING_GAIN_FACTOR = 10.0  # and estimates its remaining gain as this multiple


@inlined
def _get_broadcast_index(array: Floats, program: int) -> int:
    """The index of a program in an array whose first axis may have length 1."""
    return min(program, len(array) - 1)


@inlined_subroutine
def initialize_lane(work: Workspace, lane: int, batch: ProgramBatch, program: int, columns: Floats) -> None:
    """Start each z at a multiple of the identity. The first full step makes z feasible; w is feasible throughout.

    `columns` (cones, 2) holds each cone's entry in row 0, and the multiple of the identity that the other rows of the
    center add to its v.
    """
    c, center, correlations = (
        batch.c[_get_broadcast_index(batch.c, program)],
        batch.center[_get_broadcast_index(batch.center, program)],
        batch.correlations[_get_broadcast_index(batch.correlations, program)],
    )
    identity, correlation_norm2, c_norm2 = work.cone.identity, 0.0, 0.0
    for i in range(3):
        for j in range(len(identity)):
            work.correlations[i, j, lane] = correlations[i, j]
            correlation_norm2 += correlations[i, j] ** 2
    for x in range(len(work.directions)):
        for i in range(3):
            work.directions[x, i, lane] = batch.directions[
                _get_broadcast_index(batch.directions, program), x, i
            ]
    for row in range(len(work.w)):
        work.row_data[row, CENTERING, lane] = batch.centering[
            _get_broadcast_index(batch.centering, program), row, 0
        ]
        work.row_data[row, PENALTY, lane] = batch.penalty[
            _get_broadcast_index(batch.penalty, program), row, 0
        ]
        work.row_data[row, ROW_GAIN, lane] = batch.gains[0, row, 0]
        for i in range(len(identity)):
            work.w[row, i, lane] = work.best_w[row, i, lane] = center[row, i]
            work.c[row, i, lane] = work.fixed_c[row, i, lane] = c[row, i]
            work.products[row, i, lane] = 0  # the previous program may have left NaN
            c_norm2 += c[row, i] ** 2
    weight = (math.sqrt(correlation_norm2 * len(work.directions)) + 2 * math.sqrt(c_norm2) + 1e-9) / len(
        work.z
    )
    for s in range(len(work.z)):
        for i in range(len(identity)):
            work.z[s, i, lane] = weight * identity[i]
            work.v[s, i, lane] = columns[s, 0] * center[0, i] + columns[s, 1] * identity[i]
            work.dz[s, i, lane] = 0
    for column in range(work.status.shape[1]):
        work.status[0, column, lane] = 0.0
    work.status[0, G_UPPER, lane] = math.inf
    work.status[0, G_LOWER, lane] = 0.0 if work.fixed_count == 1 and center[0, 0] > 0 else -math.inf


@inlined_subroutine
def take_step(operator: Operator, work: Workspace, criteria: StoppingCriteria) -> None:
    update_right_hand_side(work)
    min_gap = _GAP_PER_SEESAW_GAIN * load(work.status, 0, SEESAW_GAIN)
    store(work.status, 0, TARGET_GAP, run_predictor_corrector(operator, work, criteria.centering, min_gap))
    store(work.status, 0, STEP_COUNT, load(work.status, 0, STEP_COUNT) + 1.0)
    if criteria.seesaw_start < math.inf:
        store(
            work.status,
            0,
            SEESAW_GAIN,
            update_directions(work, load(work.status, 0, STEP_COUNT) - criteria.seesaw_start),
        )


@inlined
def estimate_upper_bound(status: Floats, criteria: StoppingCriteria) -> float:
    """The upper bound on g or, during a see-saw, an estimate of the g that it may still reach."""
    if criteria.seesaw_start == math.inf:
        return status[G_UPPER]  # type: ignore[no-any-return]
    remaining = (
        status[TARGET_GAP]
        + _REMAINING_GAIN_FACTOR * status[SEESAW_GAIN]
        + (status[STEP_COUNT] <= criteria.seesaw_start)
    )
    return status[G_LOWER] + remaining  # type: ignore[no-any-return]


@inlined
def is_converged(g_lower: float, g_upper: float, criteria: StoppingCriteria) -> bool:
    return g_upper - g_lower <= criteria.width or g_lower > criteria.above or g_upper < criteria.below
