"""The entry point of the conic solver: a batch of programs, over all strategies or by column generation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.batch import solve_in_lanes
from eprsteer.conic.column_generation import WarmStart, solve_by_column_generation
from eprsteer.conic.marginals import enumerate_strategies
from eprsteer.conic.program import ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.semidefinite import MAX_COMPILED_SIZE
from eprsteer.conic.simd import LANES
from eprsteer.conic.working_set import count_columns
from eprsteer.parallel import map_chunks

_MAX_ENUMERATED = 8192  # strategies; beyond this, column generation is faster even for a batch
_MAX_DENSE_ENUMERATED = 4096
_MAX_COMPILED_UNKNOWNS = 480  # for a qudit; LAPACK factorizes a larger normal matrix faster


def _is_dense(shape: ProgramShape) -> bool:
    """Whether the steps run on BLAS and LAPACK, in place of the compiled kernels."""
    is_large = shape.dimension > 4 and shape.rows * shape.dimension > _MAX_COMPILED_UNKNOWNS
    return is_large or shape.dimension > MAX_COMPILED_SIZE**2


def is_enumerated(shape: ProgramShape) -> bool:
    limit = _MAX_DENSE_ENUMERATED if _is_dense(shape) else _MAX_ENUMERATED
    return bool(shape.outcomes**shape.settings <= limit)


def count_hidden_states(shape: ProgramShape) -> int:
    """The number of hidden states in a solution."""
    return int(shape.outcomes**shape.settings) if is_enumerated(shape) else count_columns(shape)


def get_chunk_size(shape: ProgramShape) -> int:
    """A number of programs that keeps the lanes full, yet finishes quickly enough to be interrupted."""
    if _is_dense(shape) or not is_enumerated(shape):
        return 1
    if shape.dimension > 4:
        return max(4 * LANES, min(1024, 2**17 // count_hidden_states(shape)))
    return max(LANES, min(4096, 2**18 // count_hidden_states(shape)))


def _select_method(shape: ProgramShape, warm_start: WarmStart | None) -> Callable[..., None]:
    by_column_generation = partial(solve_by_column_generation, warm_start=warm_start)
    if not _is_dense(shape):
        return solve_in_lanes if is_enumerated(shape) else by_column_generation
    from eprsteer.conic.dense import DenseWorkingSet, solve_enumerated  # it imports SciPy

    if is_enumerated(shape):
        return solve_enumerated
    return partial(by_column_generation, working_set_type=DenseWorkingSet)


def solve_once(
    shape: ProgramShape,
    batch: ProgramBatch,
    criteria: StoppingCriteria,
    primal: Floats | None = None,
    warm_start: WarmStart | None = None,
) -> Solution:
    """Solve each program without retries. The hidden states are written to `primal` (n, count, D), if it is given."""
    n, m = max(map(len, batch)), shape.settings
    primal = np.empty((n, 0, shape.dimension)) if primal is None else primal
    is_shared = is_enumerated(shape) and primal.shape[1]
    strategies = (
        enumerate_strategies(m, shape.outcomes)[None]
        if is_shared
        else np.zeros((n, primal.shape[1], m), np.int8)
    )
    solution = Solution(
        np.empty(n), np.empty(n), np.empty((n, shape.rows, shape.dimension)), primal, strategies
    )
    # Integers here would compile a second kernel.
    criteria = criteria._replace(above=float(criteria.above), seesaw_start=float(criteria.seesaw_start))
    method = _select_method(shape, warm_start)

    def solve_chunk(chunk: slice) -> None:
        method(shape, batch.select(chunk), criteria, Solution._make(array[chunk] for array in solution))

    map_chunks(solve_chunk, n, get_chunk_size(shape))
    return solution


def solve_programs(
    shape: ProgramShape,
    batch: ProgramBatch,
    criteria: StoppingCriteria,
    primal: Floats | None = None,
    warm_start: WarmStart | None = None,
) -> Solution:
    """`solve_once`, with retries at larger centering parameters for the programs that did not converge."""
    g_lower, g_upper, dual, primal, strategies = solution = solve_once(
        shape, batch, criteria, primal, warm_start
    )
    for centering in (0.3, 0.7):
        unconverged = (
            ~(g_upper - g_lower <= criteria.width) & (g_lower <= criteria.above) & (g_upper >= criteria.below)
        )
        if not len(indices := np.flatnonzero(unconverged)):
            break
        short_steps = criteria._replace(centering=centering, max_steps=200)
        retry = solve_once(shape, batch.select(indices), short_steps, primal[indices], warm_start)
        improved = retry.g_lower > g_lower[indices]
        g_lower[indices[improved]], dual[indices[improved]] = retry.g_lower[improved], retry.dual[improved]
        g_upper[indices], primal[indices] = retry.g_upper, retry.primal
        if not is_enumerated(shape):
            strategies[indices] = retry.strategies
    return solution
