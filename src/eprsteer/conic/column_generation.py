"""Solve one large program by column generation, on a working set of strategies that follows the dual point.

After each step the dual point is shrunk towards the center until it is feasible for all strategies, and those that it
violated enter the working set. So every step yields a proved bound, and the solver never restarts.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.conic.iteration import is_converged
from eprsteer.conic.program import ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.working_set import WorkingSet
from eprsteer.conic.workspace import G_UPPER
from eprsteer.parallel import stop_if_cancelled
from eprsteer.progress import track_progress

# Feasible dual points (rows, D) for a large two-outcome program. The iteration starts near the first, if there is one.
type WarmStart = Callable[[ProgramBatch], Sequence[Floats]]


class _Recovery(NamedTuple):
    """How the dual point becomes feasible again after a step."""

    max_violation: float  # a step that violates a strategy by this multiple of the gap
    backtracking: float  # is shortened by this fraction,
    shrink_factor: float  # and the point moves towards the center by this multiple of what feasibility needs


# These values minimized the step count on random programs: of 12 to 20 qutrit bases, whose pricing overestimates the
# violations, and for all the others, of 16 to 300 qubit settings.
_QUDIT_RECOVERY, _QUBIT_RECOVERY = _Recovery(8.0, 0.4, 1.1), _Recovery(0.5, 0.65, 3.0)
_MAX_RESIDUAL = 30.0  # while the primal residual exceeds this multiple of the gap,
_INFEASIBLE_CENTERING = 0.3  # the centering parameter is at least this
_MIN_GAP = 0.3  # times the width: a smaller gap gains nothing, and leaves z no room to become feasible
_DAMPING = 0.3  # times the settings and the gap: the curvature of the strategies outside the working set
_AVERAGING = 0.3  # the weight of the latest dual point in the moving average
_MAX_UNDAMPED_ROWS = 128  # smaller programs are stable without damping, which would slow them
_STEP_LIMIT_FACTOR = 8  # times `max_steps`


def solve_by_column_generation(
    shape: ProgramShape,
    program: ProgramBatch,
    criteria: StoppingCriteria,
    solution: Solution,
    warm_start: WarmStart | None,
    working_set_type: type[WorkingSet] = WorkingSet,
) -> None:
    """Fill in `solution` for a batch of one program."""
    columns = working_set_type(shape, program)
    status, products, c = columns.work.status[0, :, 0], columns.work.products[..., 0], columns.work.c[..., 0]
    g_lower, g_upper, _, hidden_states, strategies = solution
    g_lower[0], g_upper[0], solution.dual[0] = -np.inf, np.inf, columns.center
    centering, is_frozen, is_large = criteria.centering, False, shape.rows > _MAX_UNDAMPED_ROWS + 1
    recovery = _QUDIT_RECOVERY if shape.dimension > 4 else _QUBIT_RECOVERY

    def find_violations(dual: Floats) -> tuple[float, Ints]:
        """The largest violation of any strategy, and strategies in descending order of violation."""
        terms = shape.convert_to_terms(dual[None], program.probabilities)[0]
        margins, candidates = shape.cone.price_strategies(dual[0], terms)
        return -float(margins.min(initial=0)), candidates[np.argsort(margins)]

    def shrink_to_center(dual: Floats, violation: float) -> Floats:
        return np.asarray(dual + violation / (violation + columns.center_margin) * (columns.center - dual))

    def update_lower_bound(dual: Floats, violation: float) -> None:
        if (bound := -np.vdot(feasible := shrink_to_center(dual, violation), c)) > g_lower[0]:
            g_lower[0], solution.dual[0] = bound, feasible

    if is_large and warm_start and (initial_duals := warm_start(program)):
        for dual in initial_duals:
            update_lower_bound(dual, find_violations(dual)[0])
        columns.start_near(initial_duals[0], g_lower[0])
    previous = mean = columns.dual
    for _ in track_progress(range(_STEP_LIMIT_FACTOR * criteria.max_steps), None, "steps of the solver"):
        stop_if_cancelled()
        columns.operator.damping[0] = _DAMPING * shape.settings * columns.gap * is_large * (not is_frozen)
        if not columns.take_step(criteria._replace(centering=centering)):
            return
        dual, gap = columns.dual, columns.gap
        violation, candidates = find_violations(dual)
        update_lower_bound(dual, violation)
        if is_large:  # successive points violate different strategies, so their mean violates less
            mean = mean + _AVERAGING * (dual - mean)
            update_lower_bound(mean, find_violations(mean)[0])
        if status[G_UPPER] < g_upper[0]:
            g_upper[0], count = status[G_UPPER], min(len(columns.strategies), hidden_states.shape[1])
            hidden_states[0, :count], hidden_states[0, count:] = columns.hidden_states[:count], 0
            strategies[0, :count] = columns.strategies[:count]
        if is_converged.py_func(g_lower[0], g_upper[0], criteria):  # type: ignore[attr-defined]
            return

        is_infeasible = np.abs(products - c)[1:].sum() > _MAX_RESIDUAL * gap
        centering = max(
            criteria.centering,
            _INFEASIBLE_CENTERING * is_infeasible,
            min(1.0, _MIN_GAP * criteria.width / gap),
        )
        # Once the restricted optimum is within the width, a new strategy would only destroy primal feasibility.
        # The working set then stays frozen, unless the dual point shows that optimum to be too far off.
        is_frozen = (0.2 * criteria.width if is_frozen else gap) - np.vdot(dual, c) - g_lower[
            0
        ] < criteria.width
        if violation > 0 and not is_frozen:
            if violation > recovery.max_violation * gap:
                dual += recovery.backtracking * (previous - dual)
                violation, candidates = find_violations(dual)
                margins = shape.cone.compute_min_eigenvalues(columns.set_dual(dual))
                violation = max(violation, -float(margins.min())) + 1e-3 * gap
            columns.update_columns(candidates, shrink_to_center(dual, recovery.shrink_factor * violation))
        previous = columns.dual
