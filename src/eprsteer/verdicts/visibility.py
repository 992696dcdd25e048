"""The public call for given measurements."""

from typing import Any

import xarray as xr

from eprsteer.certificates.algebra import States
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.given_measurements import MEMBER_DIMENSIONS
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.certificates.qudit_states import QuditStates
from eprsteer.results import kinds, qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.results.netcdf import build_states_variable
from eprsteer.states import qudits
from eprsteer.states.batch import get_state_size, orient_states, to_array, to_complex_array, to_matrices
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.measurements import parse_measurements, parse_qudit_measurements
from eprsteer.states.validity import validate_states
from eprsteer.tolerances import VALID_STATE
from eprsteer.verdicts.brackets import Bracket, compute_bracket, compute_projective_bracket
from eprsteer.verdicts.quantify import compute_bracket_variables


def build_measurement_variables(measured: MeasurementBatch, lossy: bool) -> dict[str, Any]:
    """The variables of a result that say what is measured."""
    variables: dict[str, Any] = {"efficiency": (("state", "setting"), measured.efficiency)} if lossy else {}
    if measured.effects is None:
        return variables | {"directions": (("state", "setting", "axis"), measured.directions)}
    return {"effects": (MEMBER_DIMENSIONS, build_effects(measured, lossy))}


def _compute_qudit_visibility(given: qudits.QuditMeasurements) -> xr.Dataset:
    _, m, k, _ = given.build_effects(slice(1)).shape

    def bracket_chunk(chunk: slice) -> Bracket:
        states = QuditStates.from_matrices(given.orient(chunk), given.dims)
        if not (states.deviation <= VALID_STATE).all():
            qudits.validate_states(given.rho[chunk], chunk.start)
        return compute_bracket(get_measure("visibility"), states.measure(given.build_effects(chunk)))

    variables = compute_bracket_variables(
        "visibility", m, k, len(given.rho), bracket_chunk, given.dims[1] ** 2, "component"
    )
    variables |= qudit_parts.build_measured_variables(given)
    return create_result(qudit_parts.QUDIT_VISIBILITY, variables, given.steerer, measure="visibility")


def visibility(rho: Any, directions: Any, efficiency: Any = 1, *, steerer: str = "alice") -> xr.Dataset:
    """Bracket the largest η at which ηρ + (1−η) I/d⊗ρ_B has a local-hidden-state model for these measurements.

    `rho` holds matrices (..., 4, 4) or kets. `directions` are Bloch vectors (m, 3) of length at least 1, or effects
    (m, k, 2, 2); or one such set per state. `efficiency` is Alice's click probability, once or for each setting; no
    click counts as an outcome. Settings × (outcomes − 1) may be up to 300.

    Either party may have any dimension up to 8. That of the steering party follows from its effects (m, k, d, d), and
    the other from the size of `rho`. docs/qudits.md has the limits for them.

    Returns `lower` and `upper` over `state`: a state is steerable with these measurements if `upper` < 1. `converged`
    says whether their reciprocals are within 10⁻⁶ (10⁻³ if that product exceeds 128); the bounds hold either way, and a
    warning names the states that did not converge.
    Their certificates are a model, `hidden_states` with their `answers`, and an inequality, `offset` and `witness`.

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> [round(visibility(singlet, np.eye(3), efficiency).upper.item(), 5) for efficiency in (1, 2 / 3)]
    [0.57735, 0.70711]
    """
    if get_state_size(rho := to_complex_array(rho)) != 4:
        return _compute_qudit_visibility(parse_qudit_measurements(rho, directions, efficiency, steerer))
    array = to_array(rho)
    matrices = to_matrices(array)
    states, measured = (
        orient_states(matrices, steerer),
        parse_measurements(directions, efficiency, array.shape[:-2]),
    )
    lossy, unit_directions = bool((measured.efficiency[0] < 1).any()), measured.directions
    _, m, k, _ = build_effects(measured.select(slice(1)), lossy).shape

    def bracket_chunk(chunk: slice) -> Bracket:
        if unit_directions is not None and not lossy:
            return compute_projective_bracket(states[chunk], unit_directions[chunk], chunk.start)
        validate_states(states[chunk], chunk.start)
        effects = build_effects(measured.select(chunk), lossy)
        return compute_bracket(
            get_measure("visibility"),
            Assemblages.from_measurements(States.from_matrices(states[chunk]), effects),
        )

    variables = compute_bracket_variables("visibility", m, k, len(states), bracket_chunk)
    return create_result(
        kinds.VISIBILITY,
        variables | build_measurement_variables(measured, lossy) | {"rho": build_states_variable(matrices)},
        steerer,
    )
