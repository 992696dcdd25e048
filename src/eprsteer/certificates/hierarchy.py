"""Decide and check a state's level in the hierarchy of correlations. This runs no search.

Every decision holds for all states in the estimate's error region. Alice is the left factor.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import (
    CLAIM_TOLERANCE,
    EPSILON,
    States,
    compute_expectation,
    compute_norms,
    compute_pauli_matrix,
)
from eprsteer.certificates.decide import compute_required_margin, compute_required_violation, decide_one_way
from eprsteer.certificates.given_measurements import Checks
from eprsteer.certificates.separable import (
    compute_min_transposed_eigenvalue,
    compute_separable_g,
    has_residual_entanglement,
)
from eprsteer.certificates.witness import Proof
from eprsteer.errors import ContradictionError, InputError
from eprsteer.results.estimates import read_estimate
from eprsteer.results.loss_parts import LOSSY_RADIUS
from eprsteer.results.variables import read_array, read_floats
from eprsteer.states.batch import STEERERS, swap_qubits
from eprsteer.states.entanglement import compute_partial_transpose
from eprsteer.states.estimate import Estimate
from eprsteer.states.measures import compute_chsh, compute_concurrence
from eprsteer.states.negativity import detect_unphysical
from eprsteer.tolerances import STEERING_MARGIN

_CHSH_SIGNS = np.array([[1.0, 1], [1, -1]])
_MEASURE_TOLERANCE = 1e-6  # concurrence takes square roots of eigenvalues that may be rounding errors
_MEASURES = ("concurrence", "negativity", "chsh", "detected_chsh")


def _is_violated(operator: Floats, threshold: Floats, states: States, estimate: Estimate) -> Bools:
    """Whether Tr Wρ < −`threshold` on all of the region, for the Pauli coefficients `operator` (n, 4, 4) of W."""
    required = compute_required_violation(Proof(threshold, threshold, operator), states, estimate)
    return np.asarray(-compute_expectation(operator, states.theta) > threshold + required.clip(0))


def decide_entanglement(states: States, estimate: Estimate) -> NDArray[Any]:
    """One of "yes", "no" and "undecided", from the partial transpose, which is decisive for two qubits."""
    eigenvalues, eigenvectors = np.linalg.eigh(compute_partial_transpose(states.rho))
    projector = eigenvectors[:, :, :1] @ eigenvectors[:, :, :1].conj().mT
    witness = compute_pauli_matrix(compute_partial_transpose(projector)) / 4
    rounding = 16 * states.safety_factor * EPSILON + states.negativity
    is_entangled = _is_violated(witness, rounding, states, estimate)

    margin = compute_required_margin(states, estimate)
    is_separable = eigenvalues[:, 0] - rounding >= margin
    # An exact state may lie on the boundary, as those of low rank do. Either party's filter may resolve that.
    rows = np.flatnonzero(~is_entangled & ~is_separable & (margin == 0))
    swapped = States.from_matrices(swap_qubits(states.rho[rows]), states.safety_factor)
    g = np.minimum(compute_separable_g(states[rows]), compute_separable_g(swapped))
    is_separable[rows] = (g <= 1) & ~has_residual_entanglement(states[rows])
    return np.select(
        [is_entangled, is_separable & ~detect_unphysical(estimate)[0]], ["yes", "no"], "undecided"
    )


def _build_chsh_operator(directions: Floats, efficiency: Floats) -> Floats:
    """The Pauli coefficients of S, with the observables ε n·σ + (1 − ε) I. NaN unless each n has unit length."""
    is_unit = np.abs(compute_norms(directions) - 1) <= CLAIM_TOLERANCE
    units = directions / np.where(is_unit, compute_norms(directions), np.nan)[..., None]
    efficiency = efficiency.repeat(2, axis=1)[..., None]
    observables = np.concatenate([1 - efficiency, efficiency * units], axis=2)
    return np.asarray(observables[:, :2].mT @ _CHSH_SIGNS @ observables[:, 2:])


def _decide_level(entangled: NDArray[Any], verdicts: NDArray[Any], violates_chsh: Bools) -> NDArray[Any]:
    steerable_count, unsteerable_count = ((verdicts == v).sum(axis=1) for v in ("steerable", "unsteerable"))
    conditions = {
        "chsh": violates_chsh,
        "two_way": steerable_count == 2,
        "one_way": (steerable_count == 1) & (unsteerable_count == 1),
        "unsteerable": (unsteerable_count == 2) & (entangled == "yes"),
        "separable": entangled == "no",
    }
    return np.select(list(conditions.values()), list(conditions), "undecided")


def decide_hierarchy(
    states: States, estimate: Estimate, verdicts: NDArray[Any], efficiency: Floats, chsh_directions: Floats
) -> dict[str, NDArray[Any]]:
    """The claims of the part `hierarchy`. `verdicts` and `efficiency` (n, 2) are Alice's and Bob's."""
    chsh_operator = _build_chsh_operator(chsh_directions, efficiency)
    witness = -chsh_operator
    witness[:, 0, 0] += 2
    violates_chsh = _is_violated(witness, 2 * STEERING_MARGIN + 16 * states.negativity, states, estimate)
    entangled = decide_entanglement(states, estimate)
    # A steering witness may resolve errors that the partial transpose's witness does not.
    entangled[(entangled == "undecided") & (violates_chsh | (verdicts == "steerable").any(axis=1))] = "yes"
    return {
        "level": _decide_level(entangled, verdicts, violates_chsh),
        "entangled": entangled,
        "one_way": decide_one_way(*verdicts.T),
        "concurrence": compute_concurrence(states.rho),
        "negativity": (-compute_min_transposed_eigenvalue(states.rho)).clip(0) + 0.0,
        "chsh": compute_chsh(states.rho),
        "detected_chsh": compute_expectation(chsh_operator, states.theta),
    }


def validate_levels(claims: dict[str, NDArray[Any]], verdicts: NDArray[Any]) -> None:
    """Raise if a state violates CHSH and is unsteerable, or is separable and steerable."""
    is_contradictory = (claims["level"] == "chsh") & (verdicts == "unsteerable").any(axis=1)
    is_contradictory |= (claims["entangled"] == "no") & (verdicts == "steerable").any(axis=1)
    for index in np.flatnonzero(is_contradictory)[:1]:
        raise ContradictionError(
            f"the level of state {index} contradicts its verdicts. "
            "This is a bug in eprsteer: please report it, with the state"
        )


def read_both_directions(result: xr.Dataset, name: str) -> NDArray[Any]:
    """The variable `name` (n, 2), with Alice as the steering party and then Bob."""
    if sorted(np.atleast_1d(result.coords.get("steerer", "")).tolist()) != list(STEERERS):
        raise InputError("a level can be verified only with both steering parties: do not select a `steerer`")
    return read_array(result[[name]].sel(steerer=list(STEERERS)), name, "state", "steerer")


def check_levels(result: xr.Dataset, estimate: Estimate, efficiency: Floats) -> Checks:
    """Check the part `hierarchy`, given the verdicts. Their certificates are checked elsewhere."""
    verdicts = read_both_directions(result, "verdict")
    directions = read_floats(result, "chsh_directions", "state", "chsh_setting", "axis")
    if directions.shape[1] != 4:
        raise InputError(f"chsh_directions must have 4 settings, got {directions.shape[1]}")
    states = States.from_matrices(estimate.states)
    claims = decide_hierarchy(states, estimate, verdicts, efficiency, directions)
    checks = {
        name: np.abs(read_floats(result, name, "state") - value) <= _MEASURE_TOLERANCE
        if name in _MEASURES
        else read_array(result, name, "state") == value
        for name, value in claims.items()
    }
    # Another machine may round differently at the boundary, so a claim may also hold with the smaller safety factor.
    if len(rows := np.flatnonzero(~checks["entangled"])):
        relaxed = decide_hierarchy(
            replace(states[rows], safety_factor=1),
            estimate[rows],
            verdicts[rows],
            efficiency[rows],
            directions[rows],
        )
        for name in ("entangled", "level"):
            checks[name][rows] = read_array(result, name, "state")[rows] == relaxed[name]
    return checks


def check_hierarchy(result: xr.Dataset) -> Checks:
    """`check_levels` for a result of `classify_hierarchy`."""
    estimate = read_estimate(result)
    is_valid = estimate.region.is_valid() & np.isfinite(estimate.rho).all(axis=(1, 2))
    if not is_valid.all():  # `check_decision` names the states that caused this
        return {"level": np.zeros_like(is_valid)}
    is_lossy = LOSSY_RADIUS.is_declared_in(result)
    efficiency = read_both_directions(result, "efficiency") if is_lossy else np.ones((len(estimate), 2))
    return check_levels(result, estimate, efficiency)
