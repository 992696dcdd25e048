"""Build and re-check covers: the solver proposes a local model at each corner, and the checker confirms it."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import States, compute_norms
from eprsteer.certificates.cover import (
    LEAF,
    MAX_COVERED_SETTINGS,
    SYMMETRIES,
    Cells,
    Cover,
    IncompleteCoverError,
    compute_model_g_bound,
    iterate_levels,
    symmetrize_state,
)
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.program import StoppingCriteria
from eprsteer.conic.solver import count_hidden_states, get_chunk_size, solve_programs
from eprsteer.parallel import map_chunks
from eprsteer.progress import track_progress
from eprsteer.search.multistart import SearchResult, refine_directions
from eprsteer.states.canonical import CanonicalForm

_CORNERS_PER_CHUNK = 2**19  # before deduplication; this bounds the memory
_MARGIN = 2e-7  # of the goal, so that the models can be found again on another machine
_SYMMETRY_TOLERANCE = 1e-6  # a symmetry is used if it changes g by less than this fraction
_OPEN_CELL_WIDTH = 1e-4  # of the solves that bound the cells which a budget leaves open


class _CellCheck(NamedTuple):
    splits: Ints
    solves: int
    g: float  # the largest found with unit directions
    directions: Floats


def _map_cell_chunks[Result](cells: Cells, work: Callable[[Cells], Result]) -> list[Result]:
    size = _CORNERS_PER_CHUNK // int(np.prod(cells.corner_counts))
    return map_chunks(lambda rows: work(cells.select(rows)), cells.size, size, "covering")


class Corners(NamedTuple):
    """The programs at the corners of cells, for one state."""

    correlations: Floats
    error: float
    m: int
    efficiency: float

    def solve_corners(
        self, vectors: Floats, goal: float, criteria: StoppingCriteria
    ) -> tuple[Floats, Floats, Floats]:
        """The g/goal that the checker confirms at each corner, and the solver's lower bounds with their dual points."""
        formulation, scaled = ProjectiveFormulation(self.m, self.efficiency), self.correlations / goal

        def solve_chunk(rows: slice) -> tuple[Floats, ...]:
            chunk_vectors = vectors[rows]
            hidden = np.empty((len(chunk_vectors), count_hidden_states(formulation.shape), 4))
            solution = solve_programs(
                *formulation.build_programs(scaled[None], chunk_vectors), criteria, hidden
            )
            steered = (chunk_vectors.reshape(-1, 3) @ scaled).reshape(len(chunk_vectors), -1, 4)
            return (
                compute_model_g_bound(steered, self.efficiency, hidden, solution.strategies[0]),
                solution.g_lower,
                solution.dual,
            )

        g, g_lower, dual = map(
            np.concatenate,
            zip(*map_chunks(solve_chunk, len(vectors), get_chunk_size(formulation.shape)), strict=True),
        )
        return g + self.error / goal, g_lower, dual

    def bound_cells(self, cells: Cells, goal: float, width: float) -> float:
        """A bound on g in these cells. It is `goal` if they stay below that."""
        criteria = StoppingCriteria(width, below=1 - self.error / goal - _MARGIN / 2)
        largest = _map_cell_chunks(
            cells, lambda part: self.solve_corners(part.compute_corners()[0], goal, criteria)[0].max()
        )
        return goal * float(np.max([1, *largest]))

    def check_cells(self, cells: Cells, goal: float) -> _CellCheck:
        """Where a corner fails, the setting whose lengthening adds most to it is to be split."""
        formulation, (vectors, index) = (
            ProjectiveFormulation(self.m, self.efficiency),
            cells.compute_corners(),
        )
        level = 1 - self.error / goal - _MARGIN
        g, g_lower, dual = self.solve_corners(
            vectors, goal, StoppingCriteria(_MARGIN / 2, above=level, below=level)
        )
        failure = np.where(g <= 1 - _MARGIN, -np.inf, np.fmax(g_lower, 0)).astype(np.float32)
        worst = index[np.arange(cells.size), failure[index].argmax(axis=1)]
        splits, failing = np.full(cells.size, LEAF, np.int8), np.flatnonzero(failure[worst] > -np.inf)
        if not len(failing):
            return _CellCheck(splits, len(vectors), 0, vectors[0])
        corners, corner = np.unique(worst[failing], return_inverse=True)
        gradient_norms = compute_norms(
            formulation.compute_direction_gradients(self.correlations / goal, dual[corners])
        )
        splits[failing] = ((gradient_norms[corner] + 1e-3) * cells.select(failing).get_excess()).argmax(
            axis=1
        )
        reached, directions = formulation.optimize_directions(self.correlations, dual[corners])
        return _CellCheck(splits, len(vectors), float(reached.max()), directions[reached.argmax()])


class CoverBuilder:
    """Covers for one state, in the frame that shows most of its symmetry."""

    def __init__(self, states: States, form: CanonicalForm, m: int, efficiency: float = 1) -> None:
        self._form, size = form, np.abs(form.correlations).max()
        for symmetry, last_axis in [("isotropic", 2), ("axial", 2), ("axial", 1), ("axial", 0), ("none", 2)]:
            self.symmetry, self._axes = symmetry, np.roll(np.eye(3), 2 - last_axis, axis=1)
            self.frame = form.alice[0] @ self._axes
            self._corners = Corners(*symmetrize_state(states, self.frame, self.symmetry, m), m, efficiency)
            if self._corners.error < _SYMMETRY_TOLERANCE * size:
                break
        self.roots = Cells.build_roots(m, self.symmetry)

    def _refine_result(self, search_result: SearchResult, check: _CellCheck) -> None:
        if check.g > search_result.g[0] * (1 + _SYMMETRY_TOLERANCE):
            formulation = ProjectiveFormulation(self._corners.m, self._corners.efficiency)
            search_result.improve(
                slice(None),
                refine_directions(
                    formulation, self._form.correlations, check.directions[None] @ self._axes.T
                ),
            )

    def build_cover(
        self,
        search_result: SearchResult,
        compute_goal: Callable[[float], float],
        budget: float,
        part: slice = slice(None),
    ) -> tuple[Cover, float]:
        """Split cells until g ≤ compute_goal(the best g found) on all of them, and return the g that is proved.

        That is larger if the budget of cells and solves runs out, and ∞ if the goal is found to be false.
        `search_result` is updated with any better directions. `part` selects a subset of the root cells.
        """
        cells, tree, corners = self.roots.select(part), [], self._corners
        for _ in track_progress(count(), None, "levels of the cover"):
            goal = compute_goal(search_result.g[0])
            if not search_result.g[0] + 2 * corners.error < goal:
                return Cover(self.frame, self.symmetry, np.empty(0, np.int8)), np.inf
            parts = _map_cell_chunks(cells, partial(corners.check_cells, goal=goal))
            self._refine_result(search_result, max(parts, key=lambda each: each.g))
            splits, work = np.concatenate([each.splits for each in parts]), sum(each.solves for each in parts)
            failing, budget = np.flatnonzero(splits != LEAF), budget - work - cells.size
            # The next level has four cells for each that failed. To bound what it leaves open costs as much again.
            exceeds_budget = 8 * len(failing) * (1 + work / cells.size) > budget
            if not len(failing) or exceeds_budget or not cells.select(failing).get_excess().any(axis=1).all():
                break
            tree.append(splits)
            cells = cells.build_children(splits)
        cover = Cover(self.frame, self.symmetry, np.concatenate([*tree, np.full(cells.size, LEAF, np.int8)]))
        if not len(failing):
            return cover, goal
        open_bound = corners.bound_cells(cells.select(failing), goal, _OPEN_CELL_WIDTH) * (1 + _MARGIN)
        return cover, float(np.fmin(open_bound, np.inf))  # NaN proves nothing


def join_covers(roots: Cells, parts: list[tuple[slice, Cover]]) -> Cover:
    """One cover from those of consecutive parts of the roots."""
    trees = [
        [splits for _, splits in iterate_levels(roots.select(rows), cover.splits)] for rows, cover in parts
    ]
    by_level = [tree[depth] for depth in range(max(map(len, trees))) for tree in trees if depth < len(tree)]
    return parts[0][1]._replace(splits=np.concatenate(by_level).astype(np.int8))


def verify_cover(states: States, cover: Cover, m: int, efficiency: float, g: float) -> bool:
    """Whether no m directions take one state above this g."""
    if not (cover.symmetry in SYMMETRIES and 1 <= m <= MAX_COVERED_SETTINGS and 0 < efficiency <= 1):
        return False
    corners = Corners(*symmetrize_state(states, cover.frame, cover.symmetry, m), m, efficiency)
    try:
        return corners.error < g < np.inf and all(
            corners.bound_cells(cells.select(np.flatnonzero(splits == LEAF)), g, _MARGIN / 10) <= g
            for cells, splits in iterate_levels(Cells.build_roots(m, cover.symmetry), cover.splits)
        )
    except IncompleteCoverError:
        return False
