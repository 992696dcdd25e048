"""Starting directions for the see-saw. With more settings a run costs more, so its starts are screened first."""

import math

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.solver import is_enumerated
from eprsteer.search.known_optima import TABULATED, select_tabulated_starts
from eprsteer.search.radius.witness import optimize_witness, scale_to_feasibility
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.ensembles import draw_directions

DEFAULT_EFFORT = 4.0

# Starts for each unit of effort: from the table; random, for column generation with loss; random, to be screened.
_TABULATED_STARTS, _COLUMN_GENERATION_STARTS, _SCREENED_STARTS = 1.5, 4, 14
_STRUCTURED_STARTS = 2
_MIN_SCREENED_SETTINGS = 12  # settings, from which L-BFGS costs less than a see-saw
# Long and fine enough to rank the local optima.
_LBFGS_STAGES, _POINTS = ((3.0, 150), (10.0, 150), (40.0, 100)), 1536


def _count_starts_by_source(formulation: ProjectiveFormulation, effort: float) -> tuple[int, int]:
    """How many starts are random, and how many come from the table."""
    m, lossless = formulation.shape.settings, formulation.shape.signed
    if lossless and m in TABULATED:
        return math.ceil(max(0, effort - DEFAULT_EFFORT) * m), math.ceil(_TABULATED_STARTS * effort)
    if lossless and m >= _MIN_SCREENED_SETTINGS:
        return math.ceil(_SCREENED_STARTS * effort), 0
    return math.ceil(effort * (m if is_enumerated(formulation.shape) else _COLUMN_GENERATION_STARTS)), 0


def count_starts(formulation: ProjectiveFormulation, effort: float) -> int:
    return sum(_count_starts_by_source(formulation, effort)) + _STRUCTURED_STARTS


def _screen_starts(
    formulation: ProjectiveFormulation, correlations: Floats, starts: Floats, count: int
) -> Floats:
    """The best few directions that L-BFGS on a witness reaches from one state's starts."""
    if not correlations.any():
        return starts[:count]
    uniform = np.insert(np.insert(starts, 0, 0, axis=1), 0, 0, axis=2) * 2 / starts.shape[1]
    duals = np.array(
        [
            scale_to_feasibility(optimize_witness(correlations, dual, _LBFGS_STAGES, _POINTS))
            for dual in uniform
        ]
    )
    g, directions = formulation.optimize_directions(correlations[None], duals)
    return directions[np.argsort(-g, stable=True)[:count]]


def generate_starts(
    formulation: ProjectiveFormulation, form: CanonicalForm, effort: float, previous: Floats
) -> Floats:
    """Directions (n, starts, m, 3). They include the axes of T with that of a, and `previous` padded at random."""
    m, (random, tabulated) = formulation.shape.settings, _count_starts_by_source(formulation, effort)
    starts = np.tile(
        draw_directions((_STRUCTURED_STARTS + random, m), np.random.default_rng(m)), (len(form), 1, 1, 1)
    )
    starts[:, 0, :3] = np.eye(3)[:m]
    if m > 3:
        along_a = form.a + 1e-3 * starts[:, 0, 3]
        starts[:, 0, 3] = along_a / np.linalg.norm(along_a, axis=1, keepdims=True)
    starts[:, 1, : previous.shape[1]] = previous
    if tabulated:
        return np.concatenate([starts, select_tabulated_starts(form, m, tabulated)], axis=1)
    if formulation.shape.signed and m >= _MIN_SCREENED_SETTINGS:
        count = max(1, math.ceil(effort))
        return np.array(
            [
                _screen_starts(formulation, *each, count)
                for each in zip(form.correlations, starts, strict=True)
            ]
        )
    return starts
