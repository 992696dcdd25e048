"""Solve one semidefinite program at a time on BLAS and LAPACK, with the step of `predictor_corrector.py`.

This takes the programs that do not suit the SIMD lanes: large matrices, and columns with linear maps.
"""

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.conic import predictor_corrector
from eprsteer.conic.dense_cone import DenseCone
from eprsteer.conic.dense_operator import DenseOperator, apply_maps, create_dense_operator
from eprsteer.conic.interpreter import interpret_module
from eprsteer.conic.iteration import is_converged
from eprsteer.conic.marginals import enumerate_strategies
from eprsteer.conic.program import ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.working_set import WorkingSet, split_lanes
from eprsteer.conic.workspace import CONE_VECTORS, G_LOWER, G_UPPER, MARGIN, PENALTY, ROW_VECTORS, Workspace
from eprsteer.parallel import stop_if_cancelled

_step = interpret_module(predictor_corrector)


def _allocate_cones(cone_count: int, dimension: int) -> dict[str, Floats]:
    """The arrays of a workspace that have a lane for each cone. Each cone is contiguous."""
    widths = dict.fromkeys((*CONE_VECTORS, "cache"), dimension) | {"blocks": dimension**2}
    return {name: np.zeros((1, cone_count, width)).mT for name, width in widths.items()}


def _create_workspace(program: ProgramBatch, fixed_count: int, slacks: Floats) -> Workspace:
    """Start at the program's center, whose dual `slacks` are (cones, D), as `initialize_lane` does."""
    (rows, dimension), unused = program.c.shape[1:], np.empty(0)
    work = Workspace(
        cone=DenseCone((1.0, *(0.0,) * (dimension - 1))),  # type: ignore[arg-type]
        fixed_count=fixed_count,
        correlations=unused,
        directions=unused,
        row_data=np.zeros((rows, 3, 1)),
        status=np.zeros((1, 6, 1)),
        **{name: np.zeros((rows, dimension, 1)) for name in ROW_VECTORS},
        **_allocate_cones(*slacks.shape),
    )
    work.c[..., 0], work.row_data[:, PENALTY] = program.c[0], program.penalty[0]
    work.w[..., 0] = work.best_w[..., 0] = program.center[0]
    work.z[0, 0], work.v[0] = (2 * np.linalg.norm(program.c) + 1e-9) / len(slacks), slacks.T
    work.status[0, [G_LOWER, G_UPPER], 0] = -np.vdot(program.center, program.c), np.inf
    return work


def _take_step(operator: DenseOperator, work: Workspace, centering: float) -> bool:
    """Return whether the iterate is still interior."""
    stop_if_cancelled()
    try:
        with np.errstate(all="ignore"):
            _step.run_predictor_corrector(operator, work, centering, 0.0)
    except np.linalg.LinAlgError:
        return False
    return bool(work.status[0, MARGIN, 0] > 0)


def solve_columns(
    operator: DenseOperator,
    program: ProgramBatch,
    fixed_count: int,
    criteria: StoppingCriteria,
    costs: Floats | float = 0.0,
) -> Solution:
    """Solve a batch of one program. `costs` (cones, D) are added to the dual slacks. `primal` holds every cone."""
    slacks = apply_maps(operator, operator.columns.T @ program.center[0]) + costs
    work = _create_workspace(program, fixed_count, slacks)
    status, g_upper, primal = work.status[0, :, 0], np.inf, np.zeros_like(slacks)
    for _ in range(criteria.max_steps):
        if not _take_step(operator, work, criteria.centering):
            break
        if status[G_UPPER] < g_upper:
            g_upper, primal = status[G_UPPER], work.z[0].T.copy()
        if is_converged.py_func(status[G_LOWER], g_upper, criteria):  # type: ignore[attr-defined]
            break
    no_strategies = np.empty((1, 0, 0), np.int8)
    return Solution(
        status[[G_LOWER]], np.array([g_upper]), work.best_w[None, ..., 0], primal[None], no_strategies
    )


def build_columns(shape: ProgramShape, program: ProgramBatch, strategies: Ints) -> Floats:
    """A (rows, cones) for the slacks, then for deterministic `strategies` (count, m)."""
    entries = shape.row_basis.T[strategies].reshape(len(strategies), -1).T
    columns = np.insert(entries, 0, 1, axis=0) - program.centering[0]
    return np.hstack([shape.build_slack_columns(), columns])


def solve_enumerated(
    shape: ProgramShape, program: ProgramBatch, criteria: StoppingCriteria, solution: Solution
) -> None:
    """Fill in `solution` for a batch of one program, over all strategies."""
    strategies = enumerate_strategies(shape.settings, shape.outcomes)
    no_maps = np.empty((0, shape.dimension, shape.dimension))
    operator = create_dense_operator(build_columns(shape, program, strategies), no_maps, shape.fixed_count)
    result = solve_columns(operator, program, shape.fixed_count, criteria)
    solution.g_lower[:], solution.g_upper[:], solution.dual[:] = result[:3]
    solution.primal[:] = result.primal[:, result.primal.shape[1] - solution.primal.shape[1] :]


class DenseWorkingSet(WorkingSet):
    """A working set whose steps run on BLAS and LAPACK."""

    def _initialize(self, program: ProgramBatch) -> None:
        slacks = self.columns.T @ program.center[0]
        start = _create_workspace(program, self.shape.fixed_count, slacks)
        for name in (*ROW_VECTORS, "row_data", "status"):
            getattr(self.work, name)[:] = getattr(start, name)
        self.work.z[:], self.work.v[:] = split_lanes(start.z[0].T), split_lanes(slacks)

    def take_step(self, criteria: StoppingCriteria) -> bool:
        lanes, dimension = self.work, self.shape.dimension
        arrays = {name: getattr(lanes, name)[..., :1] for name in (*ROW_VECTORS, "row_data", "status")}
        arrays |= _allocate_cones(self.columns.shape[1], dimension)
        work = lanes._replace(cone=DenseCone(self.shape.cone.identity), **arrays)  # type: ignore[arg-type]
        work.z[0], work.v[0] = lanes.z.mT.reshape(-1, dimension).T, lanes.v.mT.reshape(-1, dimension).T
        operator = create_dense_operator(self.columns, np.empty((0, dimension, dimension)), work.fixed_count)
        is_interior = _take_step(operator, work, criteria.centering)
        lanes.z[:], lanes.v[:] = split_lanes(work.z[0].T), split_lanes(work.v[0].T)
        return is_interior
