"""Turn the certificates for two qudits, and their errors, into verdicts. It runs no search.

The steering party is on the left in every argument.
"""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Bools, Complexes, Floats, Ints
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, EPSILON, compute_norms
from eprsteer.certificates.given_measurements import Checks, is_upper_bound_proved, prove_terms
from eprsteer.certificates.inequality import compute_shortfall
from eprsteer.certificates.measures import visibility
from eprsteer.certificates.measures.bounds import prove_lower_bound
from eprsteer.certificates.qudit_results import (
    read_assemblages,
    read_effects,
    read_lossy_effects,
    read_states,
)
from eprsteer.certificates.qudit_states import QuditStates
from eprsteer.errors import ContradictionError, InputError
from eprsteer.results import qudit_parts
from eprsteer.results.qudit_parts import MATRIX_DIMENSIONS, read_complex
from eprsteer.results.variables import read_array, read_floats
from eprsteer.states.hermitian import build_basis, transpose_second_party
from eprsteer.states.local_decomposition import FAMILY_COUNT, Decomposition, compute_local_operator
from eprsteer.states.qudit_estimate import compute_entry_weight
from eprsteer.states.qudits import orient_states
from eprsteer.states.visibility import compute_witnessed_visibility, is_steering


class Witnesses(NamedTuple):
    effects: Floats  # (n, m, k, d_A²), with no click as an outcome
    offset: Floats
    terms: Floats  # zero for the settings that are not used


class QuditDecision(NamedTuple):
    """One entry per state. The docstring of `classify` describes the fields."""

    verdict: NDArray[Any]
    all_povms: Bools
    settings: Ints
    evidence: NDArray[Any]
    margin: Floats
    repair: Floats
    tolerated_error: Floats
    lower: Floats
    upper: Floats


def _compute_frobenius_norms(matrices: Complexes) -> Floats:
    return np.asarray(np.linalg.norm(matrices, axis=(1, 2)))


def get_entry_norm(size: int) -> float:
    """The Frobenius norm of an error of 1 in every real number of a Hermitian matrix."""
    return float(np.sqrt(size * (2 * size - 1)))


def compute_local_margin(states: QuditStates, decomposition: Decomposition) -> Floats:
    """The Frobenius distance within which every state is the decomposition plus a separable rest; negative if none.

    tI + Δ is separable if ‖Δ‖ ≤ t (Gurvits and Barnum, PRA 66, 062311). For a qubit and a qutrit, a positive partial
    transpose suffices (Horodecki et al., PLA 223, 1). A shortfall within rounding error counts as a margin of 0.
    """
    size, rest = states.rho.shape[-1], states.rho - compute_local_operator(decomposition)
    rest = np.where(np.isfinite(rest).all(axis=(1, 2), keepdims=True), rest, -np.eye(size))
    mean = np.einsum("nii->n", rest).real / size
    margin = mean - _compute_frobenius_norms(rest - mean[:, None, None] * np.eye(size))
    if size <= 6:
        spectra = np.linalg.eigvalsh([rest, transpose_second_party(rest, states.dims)])
        margin = np.maximum(margin, spectra.min(axis=(0, 2)))
    rounding = 4 * size * EPSILON  # each family preserves the trace, so no term of a fitting sum is large
    is_boundary = np.abs(margin) <= 2 * rounding / states.safety_factor
    return np.where(is_boundary, 0, margin - rounding * states.safety_factor / 2)


def _build_witness_operators(states: QuditStates, witnesses: Witnesses) -> tuple[Floats, Floats, Complexes]:
    """g, and the c and traceless W for which c + Tr Wρ ≥ 0 on every unsteerable state."""
    effects, offset, terms = witnesses
    assemblages = states.measure(effects)
    shortfall, error = compute_shortfall(assemblages, offset, terms, assemblages.marginal)
    coefficients = np.einsum("nxai,nxaj->nij", effects, terms)
    coefficients[:, 0] += offset + shortfall
    constant, coefficients[:, 0, 0] = coefficients[:, 0, 0] + error, 0
    operators = np.einsum("nij,iab,jcd->nacbd", coefficients, *map(build_basis, states.dims), optimize=True)
    g = np.where(assemblages.valid, prove_lower_bound(visibility, assemblages, offset, terms), 0)
    return g, constant, operators.reshape(states.rho.shape)


def decide_qudit_verdicts(
    states: QuditStates,
    measured: Complexes,
    entry_error: Floats,
    witnesses: Witnesses,
    decomposition: Decomposition,
) -> QuditDecision:
    """A verdict that holds for every state within `entry_error` of `measured`, and within the repair of `states`."""
    size, repair = measured.shape[-1], _compute_frobenius_norms(states.rho - measured)
    distance = np.where(repair > 8 * size * EPSILON / states.safety_factor, repair, 0)
    with np.errstate(all="ignore"):  # a state without a witness divides by zero
        g, constant, operators = _build_witness_operators(states, witnesses)
        on_state, on_measured = (
            constant + np.einsum("nij,nji->n", operators, x).real for x in (states.rho, measured)
        )
        witness_margin = -on_state / _compute_frobenius_norms(operators)
        witness_error = -on_measured / compute_entry_weight(operators)
    local_margin = compute_local_margin(states, decomposition)
    if (is_steering(g) & (local_margin >= 0) & states.valid).any():
        raise ContradictionError("a state has both a witness and a local model")
    local_error = (local_margin - distance) / get_entry_norm(size)
    steerable = is_steering(g) & (witness_margin > distance) & (witness_error > entry_error)
    unsteerable = local_error >= entry_error
    is_separable = ~decomposition.factors.any(axis=(1, 2, 3))

    def select_by_verdict(if_steerable: Any, if_unsteerable: Any, if_undecided: Any) -> NDArray[Any]:
        return np.asarray(np.select([steerable, unsteerable], [if_steerable, if_unsteerable], if_undecided))

    return QuditDecision(
        verdict=select_by_verdict("steerable", "unsteerable", "undecided"),
        all_povms=unsteerable & is_separable,
        settings=select_by_verdict(witnesses.terms.any(axis=(2, 3)).sum(axis=1), 0, 0),
        evidence=select_by_verdict(
            "witness", np.where(is_separable, "separable", "local decomposition"), "none"
        ),
        margin=select_by_verdict(witness_margin, local_margin, 0),
        repair=repair,
        tolerated_error=select_by_verdict(witness_error, local_error, 0),
        lower=1.0 * (local_margin >= 0),
        upper=compute_witnessed_visibility(g),
    )


def _check_projective(result: xr.Dataset) -> Checks:
    effects = read_effects(result)
    deviations = np.abs(compute_norms(effects) ** 2 - effects[..., 0])  # (Tr E² − Tr E)/d
    return {"effects": deviations.max(axis=(1, 2)) <= CLAIM_TOLERANCE}


def check_directions(result: xr.Dataset) -> Checks:
    directions, effects = read_floats(result, "directions", "state", "setting", "axis"), read_effects(result)
    if effects.shape[-1] != 4:
        raise InputError("variable 'directions' needs a steering party that is a qubit")
    return {"directions": np.abs(directions - 2 * effects[:, :, 0, 1:]).max(axis=(1, 2)) <= CLAIM_TOLERANCE}


def check_best_visibility(result: xr.Dataset, steerer: str) -> Checks:
    assemblages = read_assemblages(result, steerer)
    g, _ = prove_terms(result, visibility, assemblages, "component")
    is_proved = is_upper_bound_proved(read_floats(result, "visibility", "state"), g)
    return _check_projective(result) | {"the assemblage": assemblages.valid, "visibility": is_proved}


def check_decision(result: xr.Dataset, steerer: str) -> Checks:
    states, effects = read_states(result, steerer), read_lossy_effects(result)
    offset, terms = (
        read_floats(result, "offset", "state", "component"),
        read_floats(result, "witness", *qudit_parts.MEMBER_DIMENSIONS),
    )
    decomposition = Decomposition(
        *(read_complex(result, *item) for item in qudit_parts.DECOMPOSITION_DIMENSIONS.items())
    )
    sizes = (
        len(decomposition.factors[0]),
        decomposition.alice_kets.shape[-1],
        decomposition.bob_kets.shape[-1],
    )
    if sizes != (FAMILY_COUNT, *states.dims) or terms.shape[:3] != effects.shape[:3]:
        raise InputError(
            f"the certificates do not have the sizes of the state and its effects: {dict(result.sizes)}"
        )
    measured = orient_states(read_complex(result, "measured", MATRIX_DIMENSIONS), states.dims, steerer)
    stated, rounding = (read_floats(result, name, "state") for name in ("stated_error", "rounding_error"))
    decision = decide_qudit_verdicts(
        states, measured, stated + rounding, Witnesses(effects, offset, terms), decomposition
    )
    checks = _check_projective(result) | {"rho": states.valid, "the errors": (stated >= 0) & (rounding >= 0)}
    is_claimed = read_array(result, "verdict", "state") != "undecided"
    for name, values in decision._asdict().items():
        stored = read_array(result, name, "state")
        if name == "upper":
            checks[name] = is_upper_bound_proved(stored, 1 / values)
        elif name == "lower":
            checks[name] = stored <= values
        elif values.dtype.kind == "f":
            checks[name] = (np.abs(stored - values) <= 1e-7) | ~is_claimed & (stored == 0) & (
                name != "repair"
            )
        else:
            checks[name] = (stored == values) | ~is_claimed & np.isin(
                stored.astype(str), ("undecided", "none", "0", "False")
            )
    return checks
