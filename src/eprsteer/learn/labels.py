"""Steering labels: by Ren and Chen's random measurements, or by the best ones that a search finds."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.program import StoppingCriteria
from eprsteer.conic.solver import solve_programs
from eprsteer.results import kinds
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.multistart import SearchResult, optimize_measurements, optimize_per_setting_count
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.ensembles import draw_directions
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.filter import filter_states
from eprsteer.states.visibility import compute_reciprocal, compute_witnessed_visibility, is_steering
from eprsteer.tolerances import BRACKET_WIDTH, STEERING_MARGIN
from eprsteer.verdicts.best import build_witness_result
from eprsteer.verdicts.fewest import prove_no_steering

# g for each state (n, 4, 4) and its directions (n, m, 3). With `decide`, only its side of 1 needs to be right.
Backend = Callable[[Complexes, Floats, bool], Floats]

_DECISION_CRITERIA = StoppingCriteria(BRACKET_WIDTH, above=1 + BRACKET_WIDTH, below=1 + STEERING_MARGIN)
_SCS_ACCURACY = 1e-5
_NEAR_BOUNDARY = 0.02  # in g; the error of a low-effort search rarely exceeds this


def compute_g_numba(rho: Complexes, directions: Floats, decide: bool) -> Floats:
    correlations, _, slack = filter_states(rho)
    rule = _DECISION_CRITERIA if decide else StoppingCriteria(BRACKET_WIDTH)
    problems = ProjectiveFormulation(directions.shape[1]).build_programs(correlations, directions)
    return np.asarray(solve_programs(*problems, rule).g_lower - slack)


def compute_g_cvxpy(rho: Complexes, directions: Floats, decide: bool) -> Floats:
    from eprsteer.conic.reference import compute_g_with_scs

    return np.asarray(
        np.array(
            [
                compute_g_with_scs(*problem, eps=_SCS_ACCURACY / 10)
                for problem in zip(rho, directions, strict=True)
            ]
        )
        - _SCS_ACCURACY
    )


BACKENDS: dict[str, Backend] = {"numba": compute_g_numba, "cvxpy": compute_g_cvxpy}


def label_by_random_settings(
    rho: Complexes, m: int, trials: int, rng: np.random.Generator, backend: Backend = compute_g_numba
) -> xr.Dataset:
    """Label by Ren and Chen's protocol: steerable if one of `trials` random sets of m directions steers.

    The result holds the set that steered, or else the last one tried, and its visibility.
    """
    directions = draw_directions((len(rho), m), rng)
    pending_rows = np.flatnonzero(compute_partial_transpose_minimum(rho) < 0)
    for _ in range(trials):
        if len(pending_rows):
            directions[pending_rows] = draw_directions((len(pending_rows), m), rng)
            pending_rows = pending_rows[
                ~is_steering(backend(rho[pending_rows], directions[pending_rows], True))
            ]
    g = backend(rho, directions, False)
    return xr.Dataset(
        {
            "rho": build_states_variable(rho),
            "steerable": ("state", is_steering(g)),
            "visibility": ("state", compute_reciprocal(g)),
            "directions": (("state", "setting", "axis"), directions),
        }
    )


def _is_near_boundary(g: Floats, slack: Floats) -> Bools:
    return (g > 1 - _NEAR_BOUNDARY) & ~is_steering(g, slack)


def _refine_near_boundary(
    form: CanonicalForm, result: SearchResult, effort: float, boundary_effort: float
) -> SearchResult:
    """Improve `result` in place with `boundary_effort`, for the states whose label a slightly larger g would change."""
    if boundary_effort > effort:
        rows = np.flatnonzero(_is_near_boundary(result.g, form.slack))
        result.improve(rows, optimize_measurements(form[rows], result.directions.shape[1], boundary_effort))
    return result


def label_by_best_settings(
    rho: Complexes, m: int, effort: float, boundary_effort: float, prove: bool = False, min_gap: float = 0
) -> xr.Dataset:
    """Label as steerable if the best m settings found steer. The result holds their visibility and witness.

    With `prove`, a `lower` of 1 or more proves that no m settings steer. No such proof is tried for a g within
    `min_gap` of 1.
    """
    form = compute_canonical_form(rho)
    result = _refine_near_boundary(form, optimize_measurements(form, m, effort), effort, boundary_effort)
    bounds = prove_no_steering(rho, form, result, min_gap) if prove else {}
    labels = kinds.update_parts(build_witness_result(rho, form, result).assign(bounds))
    return labels.assign(steerable=labels["visibility"] < 1)


def _compute_g_per_setting_count(
    form: CanonicalForm, m_max: int, effort: float, boundary_effort: float, efficiency: float
) -> Floats:
    """Return g (m_max, n). With loss each m starts from a lossless search, so refinement repeats every m."""
    results = optimize_per_setting_count(form, m_max, effort, efficiency)
    if efficiency == 1:  # each refinement carries over to the next m
        return np.array([_refine_near_boundary(form, each, effort, boundary_effort).g for each in results])
    g = np.array([result.g for result in results])
    if boundary_effort > effort and (is_near := _is_near_boundary(g, form.slack).any(axis=0)).any():
        refined = [
            result.g
            for result in optimize_per_setting_count(form[is_near], m_max, boundary_effort, efficiency)
        ]
        g[:, is_near] = np.maximum(g[:, is_near], refined)
    return g


def compute_best_visibilities(
    rho: Complexes, settings: list[int], effort: float, boundary_effort: float, efficiency: float = 1
) -> xr.Dataset:
    """Return the best visibility found (state, m), which is non-increasing in m."""
    form = compute_canonical_form(rho)
    g = _compute_g_per_setting_count(form, max(settings), effort, boundary_effort, efficiency) - form.slack
    visibility = compute_witnessed_visibility(g[np.subtract(settings, 1)].T)
    return xr.Dataset(
        {"rho": build_states_variable(rho), "visibility": (("state", "m"), visibility)}, {"m": settings}
    )
