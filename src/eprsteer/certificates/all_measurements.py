"""Check the claims about all projective measurements: those of `critical_radius`, `classify` and `check`."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import States
from eprsteer.certificates.decide import Decision, decide_verdicts
from eprsteer.certificates.evidence import Evidence, Witnesses, validate_bounds
from eprsteer.certificates.given_measurements import Checks, is_lower_bound_proved, is_upper_bound_proved
from eprsteer.certificates.layout import read_witnesses
from eprsteer.certificates.lossy_evidence import LossyEvidence
from eprsteer.certificates.witness import compute_g_per_setting_count
from eprsteer.results import loss_parts, parts
from eprsteer.results.pools import read_pool
from eprsteer.results.variables import read_array, read_floats
from eprsteer.states.estimate import Estimate
from eprsteer.states.measures import compute_chsh, compute_concurrence
from eprsteer.states.region import Region
from eprsteer.states.visibility import compute_reciprocal

_DESCRIPTIVE_TOLERANCE = 1e-6  # for numbers that describe a state and do not affect its verdict


def _read_column(result: xr.Dataset, name: str) -> Floats:
    return read_floats(result, name, "state")


def confirm_evidence(result: xr.Dataset, states: States) -> tuple[Evidence, Checks]:
    """Verify the certificates of a bracket on the critical radius. Return the evidence and the checks of its bounds."""
    evidence, lower = Evidence(states), _read_column(result, "lower")
    few_setting = Witnesses(np.arange(len(lower)), *read_witnesses(result))
    many_setting = [
        Witnesses(np.array([n]), directions[None], rows[None], few_setting.offset[[n]])
        for n, (directions, rows) in read_pool(result, "many").items()
    ]
    for witnesses in (few_setting, *many_setting):
        proof = evidence.prove_witnesses(witnesses)
        evidence.store_witnesses(witnesses, proof, np.isfinite(proof.g))
    checks = {}
    if loss_parts.LOSSY_RADIUS.is_declared_in(result):
        efficiency = _read_column(result, "efficiency")
        checks["efficiency"] = (efficiency > 0) & (efficiency <= 1)
        evidence.add_stored_ensembles(result, "model_radius")
        evidence = LossyEvidence(evidence, np.where(checks["efficiency"], efficiency, 1))
        evidence.add_stored_certificates(result)
    else:
        evidence.add_stored_ensembles(result)
    validate_bounds(evidence.lower, evidence.upper)
    upper = _read_column(result, "upper")
    checks |= {
        "lower": is_lower_bound_proved(lower, compute_reciprocal(evidence.lower)),
        "upper": is_upper_bound_proved(upper, evidence.proof.g, evidence.proof.rounding),
    }
    # The decision uses the weaker of each stored bound and the verified one.
    np.fmin(evidence.lower, lower, out=evidence.lower)
    np.fmin(evidence.proof.g, compute_reciprocal(upper), out=evidence.proof.g)
    return evidence, checks


def _compare_decision(result: xr.Dataset, decision: Decision) -> Checks:
    checks = {
        name: read_array(result, name, "state") == getattr(decision, name) for name in ("verdict", "evidence")
    }
    checks["reason"] = (read_array(result, "reason", "state") == "") == (decision.reason == "")
    checks["settings"] = _read_column(result, "settings") == decision.settings
    checks["all_povms"] = (_read_column(result, "all_povms") == 0) | decision.all_povms
    # These may claim less than the certificates prove.
    for name, sign in (("margin", 1), ("tolerated_error", 1), ("counts_needed", -1)):
        claimed, proved = _read_column(result, name), getattr(decision, name)
        close = np.isclose(claimed, proved, _DESCRIPTIVE_TOLERANCE, 1e-13)
        checks[name] = (claimed >= 0) & (close | (sign * claimed < sign * proved))
    return checks


def check_decision(result: xr.Dataset, evidence: Evidence, estimate: Estimate) -> Checks:
    """Check the claims of `classify`, by running `decide_verdicts` on the stored data and errors."""
    region = estimate.region
    is_valid = region.is_valid() & (np.abs(estimate.rho).max(axis=(1, 2)) <= 1e6)
    if not is_valid.all():  # check the other claims with the invalid errors set to zero
        return check_decision(result, evidence, _remove_errors(~is_valid, estimate, evidence)) | {
            "errors": is_valid
        }
    # Format 1 of `classify` did not store the errors, so its verdicts can be checked only for the state itself.
    errors_lost = (
        _read_column(result, "errors_lost") != 0 if parts.LOST_ERRORS.is_declared_in(result) else ~is_valid
    )
    decided = read_array(result, "verdict", "state") != "undecided"
    decision = decide_verdicts(evidence, _remove_errors(errors_lost & decided, estimate, evidence))
    checks = _compare_decision(result, decision)
    checks["repair"] = errors_lost | np.isclose(
        _read_column(result, "repair"), decision.repair, _DESCRIPTIVE_TOLERANCE, 1e-13
    )
    # The rounding of a file of format 1 is inferred again on loading, and may be smaller than the stored one.
    stored = _read_column(result, "uncertainty")
    is_close = np.isclose(stored, decision.uncertainty, _DESCRIPTIVE_TOLERANCE, 0)
    checks["uncertainty"] = errors_lost | is_close | (result.attrs.get("error_model") == "rounding")
    return checks


def _remove_errors(mask: Bools, estimate: Estimate, evidence: Evidence) -> Estimate:
    region, matrix_mask = estimate.region, mask[:, None, None]
    covariance = None if region.covariance is None else np.where(matrix_mask, 0, region.covariance)
    exact = Region(np.where(mask, 0, region.stated), np.where(mask, 0, region.rounding), covariance)
    return Estimate(np.where(matrix_mask, evidence.states.rho, estimate.rho), exact, estimate.fit)


def compute_lossless_lower(result: xr.Dataset, lower: Floats) -> Floats:
    """The bound without loss that follows from `lower`, by answering at random in place of no click."""
    return (
        lower * _read_column(result, "efficiency").clip(0, 1)
        if loss_parts.LOSSY_RADIUS.is_declared_in(result)
        else lower
    )


def check_report(result: xr.Dataset, evidence: Evidence) -> Checks:
    """Check the claims that `check` adds to those of `classify`: visibility per setting count, concurrence and CHSH."""
    states = evidence.states
    by_m = (
        result
        if "m" in result.dims
        else result.assign(result[["visibility", "ladder_witness"]].expand_dims("m"))
    )
    g, duals = (
        1 / read_floats(by_m, "visibility", "state", "m"),
        read_floats(by_m, "ladder_witness", "state", "m", "term", "pauli"),
    )
    max_g, min_g = (
        compute_g_per_setting_count(states, duals),
        compute_g_per_setting_count(States.from_matrices(states.rho, safety_factor=4), duals),
    )
    validate_bounds(compute_lossless_lower(result, evidence.lower)[:, None], compute_reciprocal(max_g))
    is_close = (
        (min_g - _DESCRIPTIVE_TOLERANCE <= g)
        & (g <= max_g + _DESCRIPTIVE_TOLERANCE)
        & ((g <= 1) | (max_g > 1))
    )
    has_valid_setting_count = duals.any(axis=3).sum(axis=2) <= 1 + read_floats(by_m, "m", "m")
    checks = {"visibility": (is_close & has_valid_setting_count).all(axis=1)}
    for name, measure in (("concurrence", compute_concurrence), ("chsh", compute_chsh)):
        checks[name] = np.abs(_read_column(result, name) - measure(states.rho)) <= _DESCRIPTIVE_TOLERANCE
    return checks


def check_width(result: xr.Dataset) -> Checks:
    is_narrow = _read_column(result, "upper") <= _read_column(result, "lower") + result.attrs["width"]
    return {"reached": is_narrow | (_read_column(result, "reached") == 0)}
