"""Check a lab recipe: the bound of its inequality, its values, and its wave-plate angles."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import (
    CLAIM_TOLERANCE,
    States,
    compute_expectation,
    compute_norms,
    compute_pauli_matrix,
)
from eprsteer.certificates.cone_conditions import minimize_over_strategies
from eprsteer.certificates.witness import build_witness_operator, prove_witnesses
from eprsteer.errors import InputError
from eprsteer.results import parts
from eprsteer.results.variables import read_floats
from eprsteer.states.estimate import Estimate
from eprsteer.states.pauli import from_theta

_TOLERANCE = 1e-6  # far below the last digit that a recipe prints
_MAX_TERMS = 17


def _read_terms(result: xr.Dataset, name: str, *dims: str) -> Floats:
    return read_floats(result, name, "state", "term", *dims)


def _convert_to_witnesses(result: xr.Dataset) -> tuple[Floats, Floats, Floats]:
    """The directions, rows and offset of the witnesses 1 − S. Unused terms are NaN, and count as 0."""
    spatial = _read_terms(result, "weight")[..., None] * _read_terms(result, "steered_direction", "axis")
    terms = -np.nan_to_num(
        np.concatenate([_read_terms(result, "steerer_weight")[..., None], spatial], axis=2)
    )
    terms[:, 0, 0] += 1
    return np.nan_to_num(_read_terms(result, "steerer_direction", "axis")[:, 1:]), terms[:, 1:], terms[:, 0]


def compute_recipe_values(result: xr.Dataset, estimate: Estimate) -> dict[str, Floats]:
    """S of the fitted states and, with statistical errors, of the data. NaN where there is no recipe."""
    coefficients = -build_witness_operator(*_convert_to_witnesses(result))
    coefficients[:, 0, 0] += 1
    coefficients[read_floats(result, "recipe_settings", "state") == 0] = np.nan
    values = {"predicted": compute_expectation(coefficients, compute_pauli_matrix(estimate.states))}
    if estimate.region.covariance is not None:
        value = compute_expectation(coefficients, compute_pauli_matrix(estimate.rho))
        error = estimate.region.compute_standard_error(coefficients)
        with np.errstate(all="ignore"):
            values |= {"estimate": value, "error": error, "significance": (value - 1) / error}
        max_eigenvalue = np.linalg.eigvalsh(4 * from_theta(np.nan_to_num(coefficients)))[:, -1]
        values["quantum_maximum"] = np.where(np.isnan(value), np.nan, max_eigenvalue)
    return values


def _build_jones_matrices(degrees: Floats, slow_phase: complex) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation = np.stack([np.stack([cos, -sin], axis=-1), np.stack([sin, cos], axis=-1)], axis=-2)
    return np.asarray(rotation * [1, slow_phase] @ rotation.mT)


def read_retardance(result: xr.Dataset) -> int:
    """The quarter-wave plate at 0° is diag(1, i·retardance). In format 1 it follows from the handedness."""
    default = 1 if result.attrs.get("handedness") == -1 else -1
    return 1 if result.attrs.get("retardance", default) == 1 else -1


def _compute_transmitted_direction(quarter: Floats, half: Floats, retardance: int) -> Floats:
    """The Bloch vector of the light that the plates map to H, by Jones calculus."""
    h, v = np.moveaxis(
        (_build_jones_matrices(half, -1) @ _build_jones_matrices(quarter, 1j * retardance))[..., 0, :].conj(),
        -1,
        0,
    )
    return np.stack(
        [2 * (h.conj() * v).real, 2 * (h.conj() * v).imag, np.abs(h) ** 2 - np.abs(v) ** 2], axis=-1
    )


def check_recipe(result: xr.Dataset, states: States, estimate: Estimate) -> dict[str, Bools]:
    """Whether each part of each state's recipe holds."""
    directions, rows, offset = _convert_to_witnesses(result)
    if not 2 <= rows.shape[1] + 1 <= _MAX_TERMS:
        raise InputError(f"a recipe must have 2 to {_MAX_TERMS} terms, got {rows.shape[1] + 1}")
    settings, term = read_floats(result, "recipe_settings", "state")[:, None], np.arange(rows.shape[1] + 1)
    used = (term <= settings) & (settings > 0)
    is_complete = (
        np.isfinite(_read_terms(result, "weight") + _read_terms(result, "steerer_weight")) == used
    ).all(axis=1)
    recomputed = compute_recipe_values(result, estimate)
    is_violated = recomputed["predicted"] > 1 + _TOLERANCE
    checks = {
        "the recipe's bound": is_complete
        & (minimize_over_strategies(offset, rows) > -_TOLERANCE)
        & (~is_violated | (prove_witnesses(states, directions, rows, offset).g > 1)),
        "plate angles": np.ones(len(states), bool),
    }
    for party, is_measured in (("steerer", used & (term > 0)), ("steered", used)):
        angles = _read_terms(result, f"{party}_qwp"), _read_terms(result, f"{party}_hwp")
        transmitted = _compute_transmitted_direction(*angles, read_retardance(result))
        is_correct = (
            compute_norms(transmitted - _read_terms(result, f"{party}_direction", "axis")) < _TOLERANCE
        )
        checks["plate angles"] &= (is_correct | ~is_measured).all(axis=1)
    if not parts.RECIPE_MAXIMUM.is_declared_in(result):  # format 1
        recomputed.pop("quantum_maximum", None)
    for name, value in recomputed.items():
        checks[name] = np.isclose(
            read_floats(result, name, "state"), value, _TOLERANCE, CLAIM_TOLERANCE, equal_nan=True
        )
    return checks
