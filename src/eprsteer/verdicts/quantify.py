"""The public call for given assemblages, and the variables of a result that holds brackets."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.given_measurements import MEMBER_DIMENSIONS
from eprsteer.certificates.local_model import LocalModel
from eprsteer.certificates.measures.bounds import get_bracket_tolerance, validate_consistency
from eprsteer.certificates.measures.interface import Measure
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.conic.solver import count_hidden_states, get_chunk_size
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds, qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.states.measurements import parse_assemblages
from eprsteer.states.visibility import compute_reciprocal, compute_witnessed_visibility
from eprsteer.tolerances import STEERING_MARGIN
from eprsteer.verdicts.brackets import Bracket, compute_bracket, get_shape
from eprsteer.verdicts.convergence import warn_unconverged

# 1 GiB for qubits, and as much for qudits.
# A result that would hold more holds none, and `verify` computes them again.
MAX_HIDDEN_STATES = 2**25


def compute_bracket_variables(
    measure_name: str,
    settings: int,
    outcomes: int,
    count: int,
    bracket_chunk: Callable[[slice], Bracket],
    dimension: int = 4,
    basis: str = "pauli",
    measure: Measure | None = None,
) -> dict[str, Any]:
    """The variables of a result, from brackets for `count` states that are computed chunk by chunk.

    The certificates have `dimension` components, along `basis`. A `measure` need not be registered.
    """
    shape = get_shape(measure := measure or get_measure(measure_name), settings, outcomes, dimension)
    size, tolerance = count_hidden_states(shape), get_bracket_tolerance(settings, outcomes)
    is_stored = count * size * dimension <= 4 * MAX_HIDDEN_STATES
    hidden_states = np.empty((count, size, dimension)) if is_stored else None

    def solve_chunk(chunk: slice) -> Bracket:
        bracket = bracket_chunk(chunk)
        if hidden_states is not None:
            hidden_states[chunk] = bracket.model.hidden_states
        strategies = (
            bracket.model.strategies if hidden_states is not None else bracket.model.strategies[:, :0].copy()
        )
        return bracket._replace(model=LocalModel(np.empty(0), strategies, bracket.model.visibility))

    parts = map_chunks(solve_chunk, count, get_chunk_size(shape), measure_name)
    lower, upper, offset, witness = (np.concatenate([part[field] for part in parts]) for field in range(4))
    validate_consistency(measure, lower, upper, witness)
    converged = upper - lower <= tolerance
    if shape.slack_sign:
        lower = np.where(lower > STEERING_MARGIN, np.minimum(lower, upper), 0)
    else:
        lower, upper = compute_reciprocal(upper), compute_witnessed_visibility(lower)
    warn_unconverged(measure_name, "converged", converged, lower, upper, tolerance)
    variables = {
        "lower": ("state", lower),
        "upper": ("state", upper),
        "converged": ("state", converged),
        "witness": ((*MEMBER_DIMENSIONS[: witness.ndim - 1], basis), witness),
        "offset": (("state", basis), offset),
    }
    if hidden_states is None:
        return variables
    strategies = [np.broadcast_to(part.model.strategies, (len(part.lower), size, settings)) for part in parts]
    is_shared = all(each.strides[0] == 0 and np.array_equal(each[0], strategies[0][0]) for each in strategies)
    return variables | {
        "hidden_states": (("state", "strategy", basis), hidden_states),
        "answers": (
            ("state", "strategy", "setting"),
            np.broadcast_to(strategies[0][0], (count, size, settings))
            if is_shared
            else np.concatenate(strategies),
        ),
        "model_visibility": ("state", np.concatenate([part.model.visibility for part in parts])),
    }


def quantify(assemblage: Any, measure: str = "visibility") -> xr.Dataset:
    """Bracket a measure of steering for one assemblage σ (m, k, d, d) or a batch, with d up to 8.

    With Z any assemblage that has a local-hidden-state model, and q = Tr σ_a|x:
    "visibility" is the largest η with Z = ησ + (1 − η) q ρ_B, and steers if below 1;
    "weight" is the least 1 − Tr Z with Z ≤ σ, and "robustness" the least Tr Z − 1 with Z ≥ σ; they steer if above 0.
    `register_measure` adds others.

    Returns `lower`, `upper` and `converged` over `state`, with a certificate for each bound: the inequality
    `offset` and `witness`, and the model `hidden_states` and `answers`. A warning names the states
    that did not converge.

    >>> import eprsteer, numpy as np
    >>> sigma = eprsteer.assemblage([0, 0.5**0.5, -(0.5**0.5), 0], np.eye(3))
    >>> round(quantify(sigma, "robustness").lower.item(), 5), round(2 - 3**0.5, 5)
    (0.26795, 0.26795)
    """
    definition, sigma = get_measure(measure), parse_assemblages(assemblage)
    n, m, k, dimension = sigma.shape
    kind, basis = (kinds.QUANTIFY, "pauli") if dimension == 4 else (qudit_parts.QUDIT_QUANTIFY, "component")
    variables = compute_bracket_variables(
        measure,
        m,
        k,
        n,
        lambda chunk: compute_bracket(definition, Assemblages.from_members(sigma[chunk])),
        dimension,
        basis,
    )
    return create_result(
        kind, variables | {"assemblage": ((*MEMBER_DIMENSIONS[:-1], basis), sigma)}, "alice", measure=measure
    )
