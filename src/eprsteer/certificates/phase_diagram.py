"""Decide and check the verdicts of a phase diagram, from the certificates of its anchors."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Bools, Complexes, Floats, Ints
from eprsteer.certificates.algebra import States
from eprsteer.certificates.all_measurements import confirm_evidence
from eprsteer.certificates.anchors import Anchors, compute_coordinates
from eprsteer.certificates.evidence import validate_bounds
from eprsteer.certificates.given_measurements import Checks, is_lower_bound_proved, is_upper_bound_proved
from eprsteer.certificates.hierarchy import check_levels, read_both_directions
from eprsteer.certificates.separable import compute_separable_g
from eprsteer.certificates.uniform_ensemble import compute_uniform_g
from eprsteer.errors import InputError
from eprsteer.results.hierarchy_parts import NO_STATE
from eprsteer.results.variables import read_array, read_floats, read_matrices
from eprsteer.states.batch import STEERERS, orient_states
from eprsteer.states.estimate import Estimate
from eprsteer.states.region import Region
from eprsteer.states.visibility import compute_reciprocal

GRID = ("x", "y")


def decide_from_bounds(lower: Floats, upper: Floats) -> NDArray[Any]:
    """The verdicts for exact states, from the bounds on their critical radii."""
    return np.select([upper < 1, lower >= 1], ["steerable", "unsteerable"], "undecided")


def make_exact_estimate(rho: Complexes) -> Estimate:
    return Estimate(rho, Region.from_errors(len(rho)), rho)


def flatten_grid(diagram: xr.Dataset) -> xr.Dataset:
    """The variables of a diagram's points along `state`, row by row, also if `x` or `y` was indexed away."""
    shape = {dim: diagram.sizes[dim] for dim in GRID if dim in diagram.dims}
    variables = {}
    for name, array in diagram.data_vars.items():
        if "anchor" not in array.dims and shape.keys() <= set(array.dims):
            ordered = array.variable.transpose(*shape, ...)
            values = ordered.values.reshape(
                np.prod([*shape.values()], dtype=int), *ordered.shape[len(shape) :]
            )
            variables[name] = ("state", *ordered.dims[len(shape) :]), values
    return xr.Dataset(variables, {"steerer": diagram.coords.get("steerer", "")})


def _confirm_anchors(diagram: xr.Dataset) -> tuple[Anchors, Bools]:
    """The verified anchors, and whether each one's own claims hold. A last True stands for the index −1."""
    names = {name: name.removeprefix("anchor_") for name in ("anchor_rho", "anchor_lower", "anchor_upper")}
    result = diagram.drop_vars(names.values()).rename(names | {"anchor": "state"})
    states = States.from_matrices(read_matrices(result, "rho"), safety_factor=1)
    evidence, checks = confirm_evidence(result, states)
    return Anchors.from_evidence(evidence), np.append(np.all([states.valid, *checks.values()], axis=0), True)


def _read_indices(points: xr.Dataset, name: str, anchor_count: int, *dims: str) -> Ints:
    indices = read_floats(points, name, "state", *dims)
    if not ((indices >= -1) & (indices < anchor_count)).all():
        raise InputError(f"variable {name!r} must hold indices of the {anchor_count} anchors, or −1")
    return indices.astype(np.int64)


def _check_direction(points: xr.Dataset, rho: Complexes, anchors: Anchors, is_anchor_valid: Bools) -> Checks:
    states = States.from_matrices(rho, safety_factor=1)
    frames = read_floats(points, "frames", "state", "role", "axis", "mesh_axis")
    if frames.shape[1] != 2:
        raise InputError(f"frames must have 2 roles, got {frames.shape[1]}")
    coordinates, count = compute_coordinates(states, frames), len(anchors.max_g)
    witness, members = (
        _read_indices(points, "witness_anchor", count),
        _read_indices(points, "mixture_anchor", count, "member"),
    )
    min_g = anchors.compute_min_g(coordinates, witness)
    max_g = np.minimum(
        anchors.compute_max_g(coordinates, members, read_floats(points, "mixture_weight", "state", "member")),
        compute_separable_g(states),
    )
    lower, upper = read_floats(points, "lower", "state"), read_floats(points, "upper", "state")
    rows = np.flatnonzero(~is_lower_bound_proved(lower, max_g))
    max_g[rows] = np.minimum(max_g[rows], compute_uniform_g(states.theta[rows], states.safety_factor))
    validate_bounds(compute_reciprocal(max_g), compute_reciprocal(min_g))
    return {
        "rho": states.valid,
        "the anchors": is_anchor_valid[witness] & is_anchor_valid[members].all(axis=1),
        "lower": is_lower_bound_proved(lower, max_g),
        "upper": is_upper_bound_proved(upper, min_g),
        "verdict": read_array(points, "verdict", "state") == decide_from_bounds(lower, upper),
    }


@np.errstate(all="ignore")  # NaN fails every comparison
def check_phase_diagram(diagram: xr.Dataset) -> dict[tuple[str, str], Bools]:
    """For each steering party and claim, whether it holds at each point, row by row."""
    points = flatten_grid(diagram)
    has_state = ~np.isnan(read_matrices(points, "rho")).all(axis=(1, 2))
    labels = np.column_stack([read_array(points, "level", "state"), read_both_directions(points, "verdict")])
    checks = {("", NO_STATE): has_state | (labels == NO_STATE).all(axis=1)}
    if not has_state.any():
        return checks
    points = points.isel(state=has_state)
    rho, anchors = read_matrices(points, "rho"), _confirm_anchors(diagram)
    estimate = make_exact_estimate(np.where(np.abs(rho) < 2, rho, 0))
    by_party = {"": check_levels(points, estimate, np.ones((len(rho), 2)))} | {
        party: _check_direction(points.sel(steerer=party), orient_states(rho, party), *anchors)
        for party in STEERERS
    }
    for party, party_checks in by_party.items():
        for claim, holds in party_checks.items():
            checks[party, claim] = ~has_state
            checks[party, claim][has_state] = holds
    return checks
