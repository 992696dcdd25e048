"""Turn certificates and error regions into verdicts. This is the only source of verdicts, and it runs no search."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.certificates.algebra import (
    EPSILON,
    States,
    compute_expectation,
    compute_min_marginal_eigenvalue,
    compute_pauli_matrix,
)
from eprsteer.certificates.ensemble import compute_unsteerable_radius
from eprsteer.certificates.evidence import Evidence, validate_bounds
from eprsteer.certificates.lossy_errors import compute_cap_excess
from eprsteer.certificates.lossy_evidence import LossyEvidence
from eprsteer.certificates.separable import (
    BOUNDARY_ROUNDING,
    compute_min_transposed_eigenvalue,
    compute_separable_g,
    is_product,
)
from eprsteer.certificates.witness import Proof, compute_traceless_norm
from eprsteer.states.entanglement import is_entangled_within
from eprsteer.states.estimate import Estimate
from eprsteer.states.negativity import detect_unphysical
from eprsteer.states.region import ENTRY_NORM, SIGMAS, compute_entry_weight
from eprsteer.states.rounding import FIT_ERROR
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.states.visibility import is_steering
from eprsteer.tolerances import STEERING_MARGIN

_ARITHMETIC_TOLERANCE = 1e-13  # a smaller repair corrects floating-point error, not measurement error
_EXACT_ADVICE = "If the entries are exact, give uncertainty=0 (--exact)"
_RESOLVED_ERROR = 1e-5  # per entry: a smaller one does not limit the search's resolution
_BASIS_COUNTS = np.outer([3, 1, 1, 1], [3, 1, 1, 1])  # bases, of nine, that measure each Pauli mean


class Decision(NamedTuple):
    """One entry per state. The docstring of `classify` describes the fields."""

    verdict: NDArray[Any]
    settings: Ints
    margin: Floats
    evidence: NDArray[Any]
    all_povms: Bools
    reason: NDArray[Any]
    repair: Floats
    uncertainty: Floats
    tolerated_error: Floats
    counts_needed: Floats


def compute_repair_distance(states: States, estimate: Estimate) -> Floats:
    return np.asarray(np.linalg.norm(states.rho - estimate.rho, axis=(1, 2)))


def compute_required_violation(proof: Proof, states: States, estimate: Estimate) -> Floats:
    """How negative each witness must be on the repaired state, to be negative on all of the estimate's region."""
    repair_shift = compute_expectation(proof.operator, compute_pauli_matrix(estimate.rho - states.rho))
    required = estimate.region.compute_max_error(proof.operator) + repair_shift
    # The error of an unphysical matrix is at least its repair distance, unless statistical errors explain the repair.
    is_unphysical, is_grossly_unphysical = detect_unphysical(estimate)
    repair = compute_repair_distance(states, estimate) * ((estimate.region.mean_error == 0) | is_unphysical)
    repair[is_grossly_unphysical] = np.sqrt(2)  # the maximum distance between two states
    return np.asarray(np.maximum(required, repair * compute_traceless_norm(proof.operator)))


def proves_steering(proof: Proof, states: States, estimate: Estimate) -> Bools:
    violation = -compute_expectation(proof.operator, states.theta)
    return is_steering(proof.g) & (violation > compute_required_violation(proof, states, estimate))


def compute_required_margin(states: States, estimate: Estimate) -> Floats:
    """The radius of the ball around each repaired state that contains the estimate's region."""
    repair = compute_repair_distance(states, estimate)
    # Bob's filter magnifies a repair by 1/λ, so a repair is ignored only if it is negligible after that.
    repair_tolerance = np.where(
        is_product(states), 64 * EPSILON, BOUNDARY_ROUNDING * compute_min_marginal_eigenvalue(states.theta)
    )
    return np.asarray(
        np.where(repair > repair_tolerance.clip(max=_ARITHMETIC_TOLERANCE), repair, 0)
        + estimate.region.radius
    )


def compute_max_unsteerable_g(states: States, estimate: Estimate) -> Floats:
    """A bound on g at the repaired state that keeps all of the region unsteerable: see `compute_unsteerable_radius`."""
    min_eigenvalue = compute_min_marginal_eigenvalue(states.theta).clip(1e-300)
    required = np.where(detect_unphysical(estimate)[0], 1, compute_required_margin(states, estimate))
    return np.asarray(1 - STEERING_MARGIN - 2 * np.minimum(required, min_eigenvalue) / min_eigenvalue)


def compute_unsteerable_margin(evidence: Evidence, for_povms: bool = False) -> Floats:
    """The Frobenius distance within which all states are unsteerable; −1 if the state itself may not be.

    This holds for projective measurements or, with `for_povms`, for all POVMs.
    """
    states, lower = evidence.states, evidence.lower
    if for_povms:
        lower = np.maximum(evidence.compute_povm_lower(), compute_separable_g(states) <= 1)
    positive_transpose = compute_min_transposed_eigenvalue(states.rho) - 4 * EPSILON
    margin = np.maximum(compute_unsteerable_radius(states.theta, lower.clip(1)), positive_transpose)
    return np.where(lower >= 1, margin, -1)


def compute_excess_margin(evidence: Evidence, estimate: Estimate, for_povms: bool = False) -> Floats:
    """The Frobenius distance by which the region could grow and stay unsteerable; negative if it may not be.

    With loss and statistical errors, a region that exceeds the margin may still lie within the cap model.
    """
    region = estimate.region
    excess = compute_unsteerable_margin(evidence, for_povms) - compute_required_margin(
        evidence.states, estimate
    )
    if isinstance(evidence, LossyEvidence) and region.covariance is not None:
        visibilities = evidence.cap_visibilities[int(for_povms)]
        holds_at_fit = np.minimum(evidence.lower, visibilities * evidence.positivity_radius) >= 1
        for n in np.flatnonzero((excess < 0) & holds_at_fit & (region.mean_error > 0)):
            theta = compute_pauli_matrix(estimate.rho[n])[0]
            excess[n] = compute_cap_excess(
                theta, region.covariance[n], region.entry_error[n], visibilities[n]
            )
    return excess


def _compute_required_counts(operator: Floats, theta: Floats, violation: Floats) -> Floats:
    """The N at which the violation is SIGMAS standard errors. A mean's variance is about (1 − Θ²)/N + 8Θ²/N²."""
    weights, squares = operator**2 / _BASIS_COUNTS, theta.clip(-1, 1) ** 2
    weights[:, 0, 0] = 0
    linear, quadratic = compute_expectation(weights, 1 - squares), compute_expectation(weights, 8 * squares)
    variance = (violation / SIGMAS) ** 2
    return np.asarray((linear + np.sqrt(linear**2 + 4 * variance * quadratic)) / (2 * variance))


def _explain_undecided(evidence: Evidence, estimate: Estimate, state: int) -> str:
    selected = estimate[state : state + 1]
    region, lower, advice = selected.region, evidence.lower[state], ""
    if detect_unphysical(selected)[0].item():
        repair = compute_repair_distance(evidence.states[[state]], selected)[0]
        return (
            f"no state fits the data: the best is {repair:.2g} away, against errors of {region.mean_error[0]:.2g}. "
            "Check the labels and the exposures"
        )
    if region.mean_error[0]:
        error_source = "the statistical error" + " and the stated uncertainty" * bool(region.stated[0])
    elif compute_repair_distance(evidence.states[[state]], selected)[0] > max(
        region.radius[0], _ARITHMETIC_TOLERANCE
    ):
        error_source = "the repair"
    elif region.stated[0]:
        error_source = "the stated uncertainty"
    elif rounding := region.rounding[0]:
        source = "error assumed for a fit" if rounding == FIT_ERROR else "rounding inferred from the decimals"
        error_source, advice = f"the {source} (±{rounding:.2g} per entry)", f". {_EXACT_ADVICE}"
    else:
        error_source = "double precision"
    if is_steering(evidence.proof.g[state]):
        return f"the best estimate is steerable, but by less than {error_source}{advice}"
    if lower >= 1:
        return f"the best estimate is unsteerable, but not shown to be so by more than {error_source}{advice}"
    if (
        error_source == "double precision"
        and compute_min_marginal_eigenvalue(evidence.states.theta[state]) < BOUNDARY_ROUNDING
    ):
        return "the steered party's state is too nearly pure to decide in double precision"
    if not is_entangled_within(selected.rho, region)[0]:
        return f"within {error_source} of a separable state, but not shown to be unsteerable{advice}"
    bracket = f"{max(lower - 5e-6, 0):.5f} and {evidence.upper[state] + 5e-6:.5f}"  # rounded outwards
    # The search stops at a resolution that matches the errors, so an inferred error can be why the bracket is wide.
    advice = f", given {error_source}{advice}" if advice and region.rounding[0] > _RESOLVED_ERROR else ""
    return f"too close to the boundary: the critical radius lies between {bracket}{advice}"


def decide_one_way(alice: NDArray[Any], bob: NDArray[Any]) -> NDArray[Any]:
    """Whether steering is one-way, from the two verdicts: "yes", "no" or "undecided"."""
    return np.select(
        [(alice == "undecided") | (bob == "undecided"), alice == bob], ["undecided", "no"], "yes"
    )


def decide_verdicts(evidence: Evidence, estimate: Estimate) -> Decision:
    """A verdict for each estimate, which holds for every state in its error region."""
    validate_bounds(evidence.lower, evidence.upper)
    states, operator, region = evidence.states, evidence.proof.operator, estimate.region
    steerable = proves_steering(evidence.proof, states, estimate)
    margin, required = compute_unsteerable_margin(evidence), compute_required_margin(states, estimate)
    excess_margin = compute_excess_margin(evidence, estimate)
    unsteerable = (excess_margin >= 0) & ~detect_unphysical(estimate)[0]

    def select_by_verdict(if_steerable: Any, if_unsteerable: Any, if_undecided: Any) -> NDArray[Any]:
        return np.asarray(
            np.where(steerable, if_steerable, np.where(unsteerable, if_unsteerable, if_undecided))
        )

    reason = np.full(len(states), "", object)
    for state in np.flatnonzero(~steerable & ~unsteerable).tolist():
        reason[state] = _explain_undecided(evidence, estimate, state)
    violation = -compute_expectation(operator, compute_pauli_matrix(estimate.rho))
    excess_violation = violation - region.compute_max_error(operator)
    with np.errstate(all="ignore"):  # states without the certificate divide by zero
        return Decision(
            verdict=select_by_verdict("steerable", "unsteerable", "undecided"),
            settings=select_by_verdict(evidence.settings, 0, 0),
            margin=select_by_verdict(
                -compute_expectation(operator, states.theta) / compute_traceless_norm(operator), margin, 0
            ),
            evidence=select_by_verdict(
                np.where(evidence.settings > MAX_FEW_SETTINGS, "many-setting witness", "witness"),
                np.where(margin >= required, evidence.describe_models(), "cap model"),
                "none",
            ),
            all_povms=unsteerable & (compute_excess_margin(evidence, estimate, for_povms=True) >= 0),
            reason=reason,
            repair=compute_repair_distance(states, estimate),
            uncertainty=region.entry_error + region.mean_error,
            tolerated_error=select_by_verdict(
                region.entry_error + excess_violation / compute_entry_weight(operator),
                region.entry_error + excess_margin / ENTRY_NORM,
                0,
            ),
            counts_needed=select_by_verdict(
                _compute_required_counts(operator, states.theta, violation),
                (SIGMAS / (2 * (margin - required + region.radius))) ** 2,
                np.inf,
            ),
        )
