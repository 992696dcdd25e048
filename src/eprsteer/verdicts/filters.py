"""The public call for hidden steerability."""

from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.filters import apply_filters, compute_filter_error
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import joined
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.filters import FilterSearch
from eprsteer.states.batch import orient_states, to_matrices
from eprsteer.states.estimate import Estimate
from eprsteer.states.parameters import parse_range
from eprsteer.states.pauli import PAULI, to_theta
from eprsteer.states.region import Region
from eprsteer.states.repair import repair_estimate
from eprsteer.states.validity import validate_states
from eprsteer.verdicts.classify import classify_chunk

_MIN_PROBABILITY = 1e-6  # a rarer filter magnifies rounding errors beyond the steering margin


def _build_filter(velocity: Floats) -> Complexes:
    """F ∝ √(I + w·σ), with the largest singular value 1."""
    speed = float(np.linalg.norm(velocity))
    projector = (PAULI[0] + np.tensordot(velocity / max(speed, 1e-300), PAULI[1:], 1)) / 2
    return np.asarray(projector + np.sqrt(max(1 - speed, 0) / (1 + speed)) * (PAULI[0] - projector))


def _classify_filtered(rho: Complexes, operator: Complexes, steerer: str) -> xr.Dataset:
    filtered, probability = apply_filters(rho, operator[None], steerer)
    estimate = repair_estimate(Estimate(filtered, Region.from_errors(1, compute_filter_error(probability))))
    return classify_chunk(estimate, steerer).assign(
        filter=(
            ("state", "filter_row", "filter_column", "complex"),
            operator[None, ..., None].view(np.float64),
        ),
        success_probability=("state", probability),
        unfiltered=build_states_variable(rho),
    )


def _optimize_state(rho: Complexes, min_probability: float, steerer: str) -> xr.Dataset:
    """Classify the candidate filters until one steers."""
    nearest = repair_estimate(Estimate(rho, Region.from_errors(1))).states
    theta = to_theta(orient_states(nearest, steerer))[0]
    velocities, may_steer = FilterSearch(theta, min_probability).find_candidates()
    for velocity in velocities[may_steer]:
        if (result := _classify_filtered(rho, _build_filter(velocity), steerer))[
            "verdict"
        ].item() == "steerable":
            return result
    # The projection on the steering party's likelier eigenvector leaves a product state, of critical radius 1.
    projection = np.linalg.eigh(np.tensordot(theta[1:, 0], PAULI[1:], 1))[1][:, 1]
    operator = np.outer(projection, projection.conj())
    if apply_filters(rho, operator[None], steerer)[1].item() < min_probability:
        operator = _build_filter(velocities[0])
    return _classify_filtered(rho, operator, steerer)


def optimize_filter(rho: Any, min_probability: float = 0.01, *, steerer: str = "alice") -> xr.Dataset:
    """The steering party's local filter F with the least critical radius found: a search for hidden steerability.

    The filter maps ρ to (F⊗I) ρ (F⊗I)†, normalized, and succeeds with at least `min_probability`. A filter of the
    steered party changes nothing. See Quintino et al., PRA 92, 032107.

    Returns `filter`, of largest singular value 1 (the matrices are `result["filter"].values @ [1, 1j]`),
    `success_probability`, the given state as `unfiltered`, and the variables of `classify` for the filtered state.

    "steerable" is a proof. Any other verdict is about that filter alone, and means that none was found to steer.
    The least critical radius is then 1, which a projection attains by leaving a product state.

    >>> import eprsteer
    >>> rho = eprsteer.make_state("bowles", p=0.6, theta=0.25)
    >>> result = optimize_filter(rho)
    >>> eprsteer.classify(rho).verdict.item(), result.verdict.item(), round(result.success_probability.item(), 2)
    ('unsteerable', 'steerable', 0.12)
    """
    if (probabilities := parse_range("min_probability", min_probability, _MIN_PROBABILITY)).size != 1:
        raise InputError(f"min_probability must be one number, got {min_probability!r}")
    validate_states(orient_states(matrices := to_matrices(rho), steerer))
    results = map_chunks(
        lambda row: _optimize_state(matrices[row], probabilities.item(), steerer),
        len(matrices),
        1,
        "optimize filter",
    )
    return kinds.OPTIMIZE_FILTER.declare(joined(results).assign_attrs(min_probability=probabilities.item()))
