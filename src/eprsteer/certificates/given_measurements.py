"""Verify results for given measurements: a witness and, for a bracket, a local model."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, States
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.layout import read_witnesses
from eprsteer.certificates.local_model import LocalModel
from eprsteer.certificates.measures.bounds import (
    get_bracket_tolerance,
    prove_lower_bound,
    prove_upper_bound,
    validate_consistency,
)
from eprsteer.certificates.measures.interface import Measure
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.certificates.witness import prove_witnesses
from eprsteer.errors import InputError
from eprsteer.results import kinds, parts
from eprsteer.results.variables import read_array, read_floats
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.visibility import compute_reciprocal

Checks = dict[str, Bools]  # claim name: whether it holds for each state

MEMBER_DIMENSIONS = ("state", "setting", "outcome", "pauli")
# The checker's bound on a witness's rounding error is pessimistic, so a claim may exceed the proof by up to this.
_MAX_ROUNDING_ALLOWANCE = 1e-7


def is_upper_bound_proved(upper: Floats, g: Floats, rounding: Floats | float = 0.0) -> Bools:
    """Whether a lower bound on g proves that a visibility is at most `upper`. Below 1 that needs g > 1 exactly."""
    allowance = CLAIM_TOLERANCE + np.minimum(2 * rounding, _MAX_ROUNDING_ALLOWANCE)
    proved = (1 / upper <= g + allowance) & ((upper >= 1) | (g > 1))
    return np.asarray((upper > 0) & (proved | (upper == np.inf)))


def is_lower_bound_proved(lower: Floats, g: Floats) -> Bools:
    """Whether an upper bound on g proves that a visibility is at least `lower`."""
    return np.asarray((lower == 0) | (lower > 0) & (1 / lower >= g - CLAIM_TOLERANCE))


def read_assemblages(result: xr.Dataset, states: States | None) -> Assemblages:
    """The assemblages that a result holds, or those of its states and measurements."""
    if states is None:
        return Assemblages.from_members(
            read_floats(result, "assemblage", *MEMBER_DIMENSIONS), safety_factor=1
        )
    effects = (
        read_floats(result, "effects", *MEMBER_DIMENSIONS) if parts.EFFECTS.is_declared_in(result) else None
    )
    directions = read_floats(result, "directions", "state", "setting", "axis") if effects is None else None
    efficiency: Floats = np.ones((len(states), result.sizes["setting"]))
    is_lossy = True
    if parts.SETTING_LOSS.is_declared_in(result):
        efficiency = read_floats(result, "efficiency", "state", "setting")
    elif is_lossy := parts.LOSS.is_declared_in(result) or kinds.CRITICAL_EFFICIENCY.is_kind_of(result):
        efficiency = efficiency * read_floats(result, "efficiency", "state")[:, None]
    # A critical efficiency that was not found is infinite.
    measured = MeasurementBatch(directions, effects, np.where(efficiency == np.inf, 1, efficiency))
    return Assemblages.from_measurements(states, build_effects(measured, is_lossy))


def prove_terms(
    result: xr.Dataset, measure: Measure, assemblages: Assemblages, basis: str = "pauli"
) -> tuple[Floats, Floats]:
    """Return the lower bound that the stored witness proves, and its terms, of which there is one per outcome."""
    terms = read_floats(result, "witness", *MEMBER_DIMENSIONS[:-1], basis)
    if terms.shape != assemblages.sigma.shape:
        raise InputError(
            "the witness must have a term for each outcome of each setting: "
            f"expected shape {assemblages.sigma.shape}, got {terms.shape}"
        )
    return prove_lower_bound(
        measure, assemblages, read_floats(result, "offset", "state", basis), terms
    ), terms


def check_best_visibility(result: xr.Dataset, states: States) -> Checks:
    claimed = read_floats(result, "visibility", "state")
    if parts.ROWS.is_declared_in(result):
        proof = prove_witnesses(states, *read_witnesses(result))
        return {"visibility": is_upper_bound_proved(claimed, proof.g, proof.rounding)}
    assemblages = read_assemblages(result, states)
    g, _ = prove_terms(result, get_measure("visibility"), assemblages)
    return {"the assemblage": assemblages.valid, "visibility": is_upper_bound_proved(claimed, g)}


def check_critical_efficiency(result: xr.Dataset, states: States) -> Checks:
    assemblages = read_assemblages(result, states)
    g, _ = prove_terms(result, get_measure("visibility"), assemblages)
    is_unclaimed = read_floats(result, "efficiency", "state") == np.inf
    return {"the assemblage": assemblages.valid, "efficiency": (g > 1) | is_unclaimed}


def check_bracket(result: xr.Dataset, states: States | None) -> Checks:
    """Check the claims of `visibility` or, if `states` is None, of `quantify`."""
    measure = get_measure("visibility" if states else result.attrs["measure"])
    return check_bracket_claims(result, measure, read_assemblages(result, states))


def check_bracket_claims(
    result: xr.Dataset, measure: Measure, assemblages: Assemblages, basis: str = "pauli"
) -> Checks:
    """Check `lower`, `upper` and `converged`. The certificates have their components along the dimension `basis`."""
    checks, states, terms = {"the assemblage": assemblages.valid}, assemblages.states, None
    rounding: Floats | float = 0.0
    if states and parts.ROWS.is_declared_in(result):
        proof = prove_witnesses(states, *read_witnesses(result))
        proved_lower, rounding = proof.g, proof.rounding
    else:
        proved_lower, terms = prove_terms(result, measure, assemblages, basis)
    lower, upper = read_floats(result, "lower", "state"), read_floats(result, "upper", "state")
    claimed_lower, claimed_upper = (
        (lower, upper) if measure.slack_sign else (compute_reciprocal(upper), compute_reciprocal(lower))
    )
    model = LocalModel(
        read_floats(result, "hidden_states", "state", "strategy", basis),
        read_array(result, "answers", "state", "strategy", "setting"),
        read_floats(result, "model_visibility", "state"),
    )
    proved_upper = prove_upper_bound(measure, assemblages, model, claimed_upper + CLAIM_TOLERANCE)
    validate_consistency(measure, np.where(assemblages.valid, proved_lower, 0), proved_upper, terms)
    if not measure.slack_sign:
        checks |= {
            "lower": is_lower_bound_proved(lower, proved_upper),
            "upper": is_upper_bound_proved(upper, proved_lower, rounding),
        }
    else:
        checks |= {
            "lower": (lower == 0) | (lower <= proved_lower),
            "upper": upper >= proved_upper - CLAIM_TOLERANCE,
        }
    is_narrow = (
        claimed_upper - claimed_lower
        <= get_bracket_tolerance(*assemblages.noise_probabilities.shape[1:]) + CLAIM_TOLERANCE
    )
    return checks | {"converged": is_narrow | (read_floats(result, "converged", "state") == 0)}
