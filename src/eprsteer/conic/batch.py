"""Solve programs over all strategies, one in each SIMD lane. A lane takes the next program as soon as it is free.

Lanes never interact, so a result does not depend on the rest of the batch.
"""

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined_subroutine, kernel
from eprsteer.conic.iteration import estimate_upper_bound, initialize_lane, is_converged, take_step
from eprsteer.conic.operators import Operator
from eprsteer.conic.product_operator import create_product_operator
from eprsteer.conic.program import ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.simd import LANES
from eprsteer.conic.walsh_operator import create_walsh_operator
from eprsteer.conic.workspace import G_LOWER, MARGIN, STEP_COUNT, Workspace, allocate_workspace


@inlined_subroutine
def _collect_result(
    work: Workspace, lane: int, criteria: StoppingCriteria, solution: Solution, program: int
) -> bool:
    """Copy out the lane's result if it has terminated. After a numerical breakdown it has its last valid bracket."""
    status = work.status[0, :, lane]
    g_lower, g_upper = status[G_LOWER], estimate_upper_bound(status, criteria)
    if (
        not is_converged(g_lower, g_upper, criteria)
        and status[STEP_COUNT] < criteria.max_steps
        and status[MARGIN] > 0
    ):
        return False
    solution.g_lower[program], solution.g_upper[program] = g_lower, g_upper
    for row in range(len(work.w)):
        for i in range(len(work.cone.identity)):
            solution.dual[program, row, i] = work.best_w[row, i, lane]
    for s in range(solution.primal.shape[1]):
        for i in range(len(work.cone.identity)):
            solution.primal[program, s, i] = work.z[s, i, lane]
    return True


@kernel
def _solve_batch(
    operator: Operator,
    work: Workspace,
    columns: Floats,
    lane_programs: Ints,
    batch: ProgramBatch,
    criteria: StoppingCriteria,
    solution: Solution,
) -> None:
    started = finished = 0
    while finished < len(solution.dual):
        for lane in range(LANES):
            if lane_programs[lane] < 0 and started < len(solution.dual):
                initialize_lane(work, lane, batch, started, columns)
                lane_programs[lane], started = started, started + 1
        take_step(operator, work, criteria)
        for lane in range(LANES):
            if lane_programs[lane] >= 0 and _collect_result(
                work, lane, criteria, solution, lane_programs[lane]
            ):
                lane_programs[lane], finished = -1, finished + 1


def solve_in_lanes(
    shape: ProgramShape, batch: ProgramBatch, criteria: StoppingCriteria, solution: Solution
) -> None:
    """Fill in `solution`."""
    center = batch.center[0, :, 0]
    # The center is the same for all outcomes of a setting.
    columns = np.tile([1.0, center[1:].sum()], (shape.outcomes**shape.settings, 1))
    if shape.slack_sign:
        columns = np.vstack(
            [columns, np.column_stack([np.zeros(shape.rows - 1), center @ shape.build_slack_columns()])]
        )
    operator = create_walsh_operator(shape) if shape.signed else create_product_operator(shape)
    work = allocate_workspace(shape, len(columns), batch.directions.shape[1])
    _solve_batch(operator, work, columns, np.full(LANES, -1), batch, criteria, solution)
