"""Prove that no m settings do better than those found, or that they cannot steer at all."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.certificates.algebra import States
from eprsteer.certificates.cover import MAX_COVERED_SETTINGS, Cover, build_cover_variables, read_covers
from eprsteer.certificates.decide import compute_max_unsteerable_g
from eprsteer.certificates.evidence import Ensemble, Evidence, build_ensemble_variables, validate_bounds
from eprsteer.certificates.given_measurements import Checks, is_lower_bound_proved
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results.parts import GAP, LOSS
from eprsteer.results.variables import read_floats
from eprsteer.search.multistart import SearchResult, make_trivial_result
from eprsteer.search.radius.ensemble import EnsembleSearch
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.estimate import Estimate
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.verdicts.covering import CoverBuilder, verify_cover
from eprsteer.verdicts.proposals import grow_ensembles, propose_best_ensembles

BUDGET = 5e7  # cells and solves for one state; it bounds its time and memory
MIN_GAP = 1e-4
MAX_EXCLUDED_SETTINGS = 4  # settings. Five are too slow for a state without symmetry

_RESOLUTION = 3e-4  # of the finest ensemble, which bounds every m at once
_EXCLUSION_BUDGET = 1e7
_GAP_TOLERANCE = 1e-3  # of the gap


def validate_proof_options(gap: Any, budget: Any) -> None:
    if isinstance(gap, bool) or not (isinstance(gap, Real) and MIN_GAP <= float(gap) < 1):
        raise InputError(f"prove must be a share from {MIN_GAP:g} to below 1, such as 0.01, not {gap!r}")
    if not (isinstance(budget, Real) and float(budget) >= 0):
        raise InputError(f"budget must be a number of cells and solves, not {budget!r}")


def _prove_lower_bound(
    states: States,
    form: CanonicalForm,
    best: SearchResult,
    efficiency: float,
    compute_target_g: Callable[[float], float],
    budget: float,
) -> tuple[Evidence, Cover | None]:
    """For one state, by the cheapest sufficient certificate: separability, an ensemble, a cover. `best` may improve."""
    evidence, m, trace = Evidence(states), best.directions.shape[1], states.theta[0, 0, 0]

    def is_proved() -> bool:
        return bool(evidence.lower[0] * compute_target_g(best.g[0]) >= 1)

    if is_proved() or not form.t.any():
        return evidence, None
    search = EnsembleSearch(form.correlations[0])
    for ensemble in (
        grow_ensembles(compute_target_g(best.g[0]), form, search, 0, trace, _RESOLUTION) if m > 2 else ()
    ):
        evidence.add([ensemble])
        if is_proved():
            return evidence, None
    cover, g = None, np.inf
    if m <= MAX_COVERED_SETTINGS:
        cover, g = CoverBuilder(states, form, m, efficiency).build_cover(best, compute_target_g, budget)
    if g > compute_target_g(best.g[0]):
        while search.resolution > _RESOLUTION and not search.is_finished:
            search.improve()
        for ensemble in propose_best_ensembles(form, search, 0, trace):
            evidence.add([ensemble])
    if g * evidence.lower[0] >= 1:
        return evidence, None
    evidence.lower[0], evidence.ensembles = 1 / g, {}
    return evidence, cover


def build_lower_bound_variables(
    lower: Floats, covers: dict[int, Cover], ensembles: dict[int, Ensemble]
) -> dict[str, Any]:
    count = len(lower)
    return {
        "lower": ("state", lower),
        **build_cover_variables(covers, count),
        **build_ensemble_variables(ensembles, count),
    }


def prove_lower_bounds(
    rho: Complexes, form: CanonicalForm, best: SearchResult, efficiency: float, gap: float, budget: float
) -> dict[str, Any]:
    """The variables of bounds within `gap` of `best`, which is updated with any better directions."""
    states = States.from_matrices(rho)

    def prove_chunk(rows: slice) -> tuple[Evidence, Cover | None]:
        def compute_target_g(g: float) -> float:
            return float((g - form.slack[rows][0]) * (1 + gap * (1 - _GAP_TOLERANCE)))

        return _prove_lower_bound(states[rows], form[rows], best[rows], efficiency, compute_target_g, budget)

    parts = map_chunks(prove_chunk, len(rho), 1, "lower bounds")
    return build_lower_bound_variables(
        np.concatenate([evidence.lower for evidence, _ in parts]),
        {n: cover for n, (_, cover) in enumerate(parts) if cover},
        {n: evidence.ensembles[0] for n, (evidence, _) in enumerate(parts) if evidence.ensembles},
    )


def is_within_gap(result: xr.Dataset, gap: float) -> Bools:
    lower, visibility = (read_floats(result, name, "state") for name in ("lower", "visibility"))
    return np.asarray(compute_reciprocal(lower) <= compute_reciprocal(visibility) * (1 + gap) + 1e-12)


def add_reached_flag(result: xr.Dataset, gap: float) -> xr.Dataset:
    """Add `reached`, and warn if it is false for any state."""
    validate_bounds(result["lower"].values, result["visibility"].values)
    if not (reached := is_within_gap(result, gap)).all():
        warnings.warn(
            f"for {(~reached).sum()} of {len(reached)} states `lower` is not within {gap:g} of `visibility`: see "
            f"`reached`. A cover takes up to {MAX_COVERED_SETTINGS} settings, and stops at its budget or at rounding",
            stacklevel=3,
        )
    return result.assign(reached=("state", reached)).assign_attrs(prove=float(gap))


def prove_no_steering(
    rho: Complexes, form: CanonicalForm, best: SearchResult, min_gap: float = 0
) -> dict[str, Any]:
    """The variables of a `lower` of 1 for exact states that m settings cannot steer. `best` may improve.

    States whose best g is within `min_gap` of 1 get no cover, which would take the longest.
    """
    states, m = States.from_matrices(rho), best.directions.shape[1]
    lower = Evidence(states).lower
    indices = np.flatnonzero((lower < 1) & (best.g < 1 - min_gap))

    def prove_cover(chunk: slice) -> tuple[Cover, float]:
        rows = slice(indices[chunk.start], indices[chunk.start] + 1)
        return CoverBuilder(states[rows], form[rows], m).build_cover(
            best[rows], lambda _: 1, _EXCLUSION_BUDGET
        )

    parts = zip(indices.tolist(), map_chunks(prove_cover, len(indices), 1, "covers"), strict=True)
    covers = {n: cover for n, (cover, g) in parts if g <= 1}
    lower[list(covers)] = 1
    return build_lower_bound_variables(lower, covers, {})


def prove_too_few_settings(estimate: Estimate, max_counts: Any) -> dict[str, Any]:
    """The most settings, up to `max_counts` (n,), that are proved to steer no state within each one's errors.

    The estimate is repaired, and has the steering party on the left. One setting never steers.
    """
    states, form = States.from_matrices(estimate.states), compute_canonical_form(estimate.states)
    target_gs = compute_max_unsteerable_g(states, estimate)

    def exclude_counts(rows: slice) -> tuple[int, Cover | None]:
        best: tuple[int, Cover | None] = 1, None
        target_g = target_gs[rows.start]
        for m in range(2, min(max_counts[rows.start], MAX_EXCLUDED_SETTINGS) + 1):
            covering = CoverBuilder(states[rows], form[rows], m)
            cover, g = covering.build_cover(make_trivial_result(1, m), lambda _: target_g, _EXCLUSION_BUDGET)
            if g > target_g:
                break
            best = m, cover
        return best

    parts = map_chunks(exclude_counts, len(estimate), 1, "covers")
    covers = {n: cover for n, (_, cover) in enumerate(parts) if cover}
    return {"too_few_settings": ("state", [m for m, _ in parts]), **build_cover_variables(covers, len(parts))}


def _check_covers(result: xr.Dataset, states: States, m: Floats, efficiency: Floats, g: Floats) -> Bools:
    """Whether each state's cover proves this bound on g. The solver proposes its models again."""
    covers = read_covers(result)

    def check_cover(rows: slice) -> bool:
        n = rows.start
        return n in covers and verify_cover(states[rows], covers[n], int(m[n]), efficiency[n], g[n])

    return np.array(map_chunks(check_cover, len(states), 1, "covers"))


def check_too_few_settings(result: xr.Dataset, states: States, estimate: Estimate) -> Checks:
    m, target_gs = (
        read_floats(result, "too_few_settings", "state"),
        compute_max_unsteerable_g(states, estimate),
    )
    is_covered = _check_covers(result, states, np.ceil(np.nan_to_num(m)), np.ones(len(m)), target_gs)
    return {"too_few_settings": (m <= 1) | is_covered}


def check_best_lower_bound(result: xr.Dataset, states: States) -> Checks:
    lower, evidence, ones = read_floats(result, "lower", "state"), Evidence(states), np.ones(len(states))
    evidence.add_stored_ensembles(result)
    efficiency = read_floats(result, "efficiency", "state") if LOSS.is_declared_in(result) else ones
    is_covered = _check_covers(
        result, states, result.sizes["setting"] * ones, efficiency, compute_reciprocal(lower)
    )
    checks = {"lower": is_covered | is_lower_bound_proved(lower, compute_reciprocal(evidence.lower))}
    if GAP.is_declared_in(result):
        checks["reached"] = is_within_gap(result, result.attrs["prove"]) | (
            read_floats(result, "reached", "state") == 0
        )
    return checks
