"""Optimize measurement directions by see-saw from many starts, in the canonical frame.

The starts are seeded, so a result depends on neither the batch nor the state's frame.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.program import StoppingCriteria
from eprsteer.conic.solver import get_chunk_size, is_enumerated, solve_once, solve_programs
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.progress import track_progress
from eprsteer.search.single_setting import compute_single_setting_dual
from eprsteer.search.starts import DEFAULT_EFFORT, count_starts, generate_starts
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.solids import PLATONIC
from eprsteer.tolerances import BRACKET_WIDTH

MAX_SETTINGS = 32
_OVERRELAXATION = 0.7  # between solves, the directions move this much beyond the see-saw's update
_MIN_REMAINING_STARTS = 4


class _SeesawSchedule(NamedTuple):
    """Over all strategies, the solver updates the directions at each step, and stops by `criteria`.

    A working set cannot follow that, so column generation updates them after each solve, one for each of `widths`.
    The large widths come first, since their dual points are far from the boundary and skip shallow local optima.
    """

    criteria: StoppingCriteria
    widths: Floats


_COARSE = _SeesawSchedule(
    StoppingCriteria(width=2e-4, max_steps=60, seesaw_start=3), np.geomspace(0.1, 2e-4, 16)
)
# Column generation is expensive, so only the better half of the starts enters each next round.
_ELIMINATION_ROUNDS = [_COARSE._replace(widths=widths) for widths in np.split(_COARSE.widths, [5, 8, 11])]
# An early update would discard a good start.
_FINE = _SeesawSchedule(
    StoppingCriteria(width=1e-6, max_steps=150, seesaw_start=5), np.geomspace(3e-4, 1e-6, 24)
)


@dataclass(frozen=True)
class SearchResult:
    """The best measurements that a search has found, with the dual point that proves their g."""

    g: Floats  # (n,), a lower bound on 1/visibility
    directions: Floats  # (n, m, 3)
    dual: Floats  # (n, rows, 4)

    def __getitem__(self, indices: Any) -> SearchResult:
        return SearchResult(self.g[indices], self.directions[indices], self.dual[indices])

    def improve(self, indices: Any, other: SearchResult) -> None:
        """Replace the results at `indices` by those in `other` that have a larger g."""
        better = other.g > self.g[indices]
        targets = np.arange(len(self.g))[indices][better]
        for field in fields(self):
            getattr(self, field.name)[targets] = getattr(other, field.name)[better]


def validate_setting_count(m: object, maximum: int = MAX_SETTINGS) -> int:
    if not isinstance(m, int | np.integer) or isinstance(m, bool) or not 1 <= m <= maximum:
        raise InputError(f"the number of settings m must be a whole number from 1 to {maximum}, not {m!r}")
    return int(m)


def make_trivial_result(count: int, m: int, row_count: int | None = None) -> SearchResult:
    """The trivial result g = 0."""
    dual = np.zeros((count, row_count or m + 1, 4))
    dual[:, 0, 0] = 1
    return SearchResult(np.zeros(count), np.tile([0.0, 0.0, 1.0], (count, m, 1)), dual)


def align_directions(formulation: ProjectiveFormulation, correlations: Floats, dual: Floats) -> SearchResult:
    """The optimal directions for each dual point. A dual point is feasible for every state."""
    return SearchResult(*formulation.optimize_directions(correlations, dual), dual)


def solve_fixed_directions(
    formulation: ProjectiveFormulation, correlations: Floats, directions: Floats
) -> SearchResult:
    exact = solve_programs(
        *formulation.build_programs(correlations, directions), StoppingCriteria(BRACKET_WIDTH)
    )
    return SearchResult(exact.g_lower, directions.copy(), exact.dual)


def run_seesaw(
    formulation: ProjectiveFormulation, correlations: Floats, directions: Floats, schedule: _SeesawSchedule
) -> SearchResult:
    if is_enumerated(formulation.shape):
        return align_directions(
            formulation,
            correlations,
            solve_once(*formulation.build_programs(correlations, directions), schedule.criteria).dual,
        )
    best = make_trivial_result(len(directions), formulation.shape.settings, formulation.shape.rows)
    for width in schedule.widths:
        result = align_directions(
            formulation,
            correlations,
            solve_once(*formulation.build_programs(correlations, directions), StoppingCriteria(width)).dual,
        )
        best.improve(slice(None), result)
        directions = result.directions + _OVERRELAXATION * (result.directions - directions)
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return best


def refine_directions(
    formulation: ProjectiveFormulation, correlations: Floats, directions: Floats
) -> SearchResult:
    """Run a fine see-saw from good directions to the local optimum, and solve exactly there."""
    result = run_seesaw(formulation, correlations, directions, _FINE)
    result.improve(slice(None), solve_fixed_directions(formulation, correlations, result.directions))
    return result


def run_multistart(formulation: ProjectiveFormulation, correlations: Floats, starts: Floats) -> SearchResult:
    """Run a coarse see-saw from each start (n, starts, m, 3), and keep the best result of each state."""
    for schedule in (_COARSE,) if is_enumerated(formulation.shape) else _ELIMINATION_ROUNDS:
        n, count, m, _ = starts.shape
        coarse = run_seesaw(
            formulation, np.repeat(correlations, count, axis=0), starts.reshape(-1, m, 3), schedule
        )
        ranked = count * np.arange(n)[:, None] + np.argsort(-coarse.g.reshape(n, count), stable=True)
        starts = coarse.directions[ranked[:, : max(_MIN_REMAINING_STARTS, count // 2)]]
    return coarse[ranked[:, 0]]


def align_principal_axes(
    formulation: ProjectiveFormulation, correlations: Floats, result: SearchResult
) -> SearchResult:
    """The best of `result` and its rigid rotations that put its principal axes along those of T.

    On a nearly isotropic state such a rotation gains so little per step that the see-saw would stall.
    """
    vectors = result.dual[:, 1:, 1:]
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True).clip(1e-300)
    _, axes = np.linalg.eigh(vectors.mT @ (vectors / lengths))
    ranks = np.abs(correlations[:, :, 1:].diagonal(axis1=1, axis2=2)).argsort().argsort()
    rotated = result.dual.copy()
    rotated[..., 1:] = result.dual[..., 1:] @ np.take_along_axis(axes, ranks[:, None], axis=2)
    for signs in product((1, -1), repeat=3):
        result.improve(slice(None), align_directions(formulation, correlations, rotated * (1, *signs)))
    return result


def _pad_settings(previous: SearchResult, formulation: ProjectiveFormulation) -> SearchResult:
    """Pad a result with unused settings, up to those of `formulation`."""
    result = make_trivial_result(len(previous.g), formulation.shape.settings, formulation.shape.rows)
    result.g[:], result.dual[:, : previous.dual.shape[1]] = previous.g, previous.dual
    result.directions[:, : previous.directions.shape[1]] = previous.directions
    return result


def _search_from_starts(
    formulation: ProjectiveFormulation,
    form: CanonicalForm,
    effort: float,
    previous: SearchResult,
    seeds: Sequence[Floats] = (),
) -> SearchResult:
    """The best result from the default starts and `seeds` (n, m, 3), never worse than those or `previous`."""
    result, m = _pad_settings(previous, formulation), formulation.shape.settings

    def search_chunk(chunk: slice) -> None:
        correlations, chunk_seeds = form[chunk].correlations, [seed[chunk] for seed in seeds]
        default_starts = generate_starts(formulation, form[chunk], effort, previous.directions[chunk])
        starts = np.concatenate([default_starts, *(seed[:, None] for seed in chunk_seeds)], axis=1)
        best = run_multistart(formulation, correlations, starts)
        if m > 3:  # up to here, the axes of T are among the starts
            best = align_principal_axes(formulation, correlations, best)
        for directions in (best.directions.copy(), *chunk_seeds):
            best.improve(slice(None), refine_directions(formulation, correlations, directions))
        for directions in chunk_seeds:
            best.improve(slice(None), solve_fixed_directions(formulation, correlations, directions))
        result[chunk].improve(slice(None), best)

    size = min(500, max(1, 4 * get_chunk_size(formulation.shape) // count_starts(formulation, effort)))
    map_chunks(search_chunk, len(form), size, f"best {m} settings")
    return result


def optimize_measurements(
    form: CanonicalForm, m: int, effort: float = DEFAULT_EFFORT, fewer: SearchResult | None = None
) -> SearchResult:
    """The best m settings found without loss, never worse than one setting, nor than a result with `fewer`."""
    if fewer is None or m == 1:
        fewer = align_directions(
            ProjectiveFormulation(1), form.correlations, compute_single_setting_dual(form)
        )
    return fewer if m == 1 else _search_from_starts(ProjectiveFormulation(m), form, effort, fewer)


def optimize_active_states(
    form: CanonicalForm,
    max_settings: int,
    is_active: Callable[[Ints, int], Bools] | None = None,
    effort: float = DEFAULT_EFFORT,
    efficiency: float | None = 1.0,
) -> Iterator[tuple[Ints, SearchResult]]:
    """For m = 1..max_settings, yield the indices of the active states and their best m settings.

    Before each m, `is_active(indices, m)` selects the states that continue; the iteration ends when none does.
    g is non-decreasing in m, and an improvement that the caller makes to a yielded result carries over to the next.
    `efficiency` is as for `ProjectiveFormulation`. Under heavy loss g is nearly flat in most directions, so the
    lossless optimum is one of the starts.
    """
    indices = np.arange(len(form))
    lossless = result = make_trivial_result(len(form), 0)
    for m in range(1, max_settings + 1):
        if is_active is not None:
            active = is_active(indices, m)
            indices, form, lossless, result = indices[active], form[active], lossless[active], result[active]
            if not len(indices):
                return
        lossless = optimize_measurements(form, m, effort, lossless)
        if efficiency != 1:
            # The Platonic solid in the user's frame, and along the axes of T.
            solids = (
                [PLATONIC[m] @ form.alice, np.tile(PLATONIC[m], (len(form), 1, 1))] if m in PLATONIC else []
            )
            formulation = ProjectiveFormulation(m, efficiency)
            result = _search_from_starts(formulation, form, effort, result, [lossless.directions, *solids])
        yield indices, lossless if efficiency == 1 else result


def optimize_per_setting_count(
    form: CanonicalForm, max_settings: int, effort: float = DEFAULT_EFFORT, efficiency: float | None = 1.0
) -> Iterator[SearchResult]:
    """`optimize_active_states` with every state active throughout, and with progress reports."""
    results = optimize_active_states(form, max_settings, None, effort, efficiency)
    return (result for _, result in track_progress(results, None, "adding settings"))
