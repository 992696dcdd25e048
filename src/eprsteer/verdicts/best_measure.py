"""`best_measurements` for the weight and the robustness, and for POVMs."""

import math
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.algebra import States
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.given_measurements import MEMBER_DIMENSIONS
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.solver import get_chunk_size, is_enumerated
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import create_result
from eprsteer.results.hierarchy_parts import BEST_VALUES
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.effects import EffectSeesaw, build_projectors, normalize_povms
from eprsteer.states.batch import orient_states
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.ensembles import draw_directions
from eprsteer.states.filter import compute_marginal_filters
from eprsteer.states.measurements import validate_size
from eprsteer.states.parameters import parse_count
from eprsteer.states.visibility import compute_witnessed_visibility
from eprsteer.tolerances import STEERING_MARGIN
from eprsteer.verdicts.brackets import compute_bracket

_MAX_OUTCOMES = 4  # of an extremal POVM on a qubit
# The solver's widths in each round, after which the worse starts drop out. Coarse dual points skip shallow optima.
_ROUNDS = (np.geomspace(1e-2, 1e-4, 10), np.geomspace(1e-4, 1e-6, 15), np.full(100, 3e-7))
# With more strategies than this a solve takes milliseconds, and only every so many steps are run.
_MAX_CHEAP_STRATEGIES, _EXPENSIVE_STRIDE = 1024, 4
_KEPT_FRACTION = 0.25
_PERTURBATION = 0.3  # of the seed's effects


def validate_search_options(m: int, measure: str, outcomes: int, efficiency: float) -> None:
    if measure not in list(BEST_VALUES):
        raise InputError(f"measure must be one of {', '.join(BEST_VALUES)}, got {measure!r}")
    validate_size(m, parse_count("outcomes", outcomes, 2, _MAX_OUTCOMES) + (efficiency < 1))


def _pad_outcomes(effects: Floats, outcomes: int) -> Floats:
    return np.pad(effects, [(0, 0), (0, 0), (0, outcomes - effects.shape[2]), (0, 0)])


def _generate_starts(seed: Floats, frames: Floats, count: int) -> Floats:
    """Effects (n, 1 + count, m, k, 4): `seed`, perturbations of it, and random ones, which rotate with the state."""
    n, m, k, _ = seed.shape
    directions = draw_directions((count, m, k), np.random.default_rng(m)) @ frames.mT[:, None, None]
    seed_weights = (np.arange(count) % 2 / _PERTURBATION)[:, None, None, None]
    starts = np.insert(directions, 0, 1, axis=-1) / k + seed_weights * seed[:, None]
    if k == 2:
        axes = starts[..., 0, 1:].reshape(-1, m, 3)
        starts = build_projectors(axes / np.linalg.norm(axes, axis=-1, keepdims=True))
    return np.concatenate([seed[:, None], normalize_povms(starts).reshape(n, count, m, k, 4)], axis=1)


def _search_effects(seesaw: EffectSeesaw, starts: Floats) -> Floats:
    rows, (m, k) = np.arange(len(starts))[:, None], starts.shape[2:4]
    stride = 1 if (k + (seesaw.efficiency < 1)) ** m <= _MAX_CHEAP_STRATEGIES else _EXPENSIVE_STRIDE
    for widths in _ROUNDS:
        values, effects = seesaw.run(starts, widths[::stride])
        kept_count = math.ceil(_KEPT_FRACTION * values.shape[1])
        starts = effects[rows, np.argsort(-values, stable=True)[:, :kept_count]]
    return starts[:, 0]


def _optimize_chunk(
    states: States,
    frames: Floats,
    seed: Floats,
    measure_name: str,
    outcomes: int,
    efficiency: float,
    start_count: int,
) -> list[Floats]:
    """The checker's bound, offset, terms and effects with loss, never worse than for the `seed` directions."""
    measure, effects = get_measure(measure_name), build_projectors(seed)
    trace = states.theta[:, 0] if measure.uses_filter else np.eye(1, 4).repeat(len(states), axis=0)
    theta = states.theta @ compute_marginal_filters(trace)
    seesaw = EffectSeesaw(measure.slack_sign, measure.formulate_program, theta, trace, efficiency)
    candidates = [effects]
    # The seed is already optimal for the visibility of projective settings.
    for k in sorted({2, outcomes} if measure.slack_sign else {outcomes}):
        starts = _generate_starts(_pad_outcomes(candidates[-1], k), frames, start_count)
        candidates.append(_search_effects(seesaw, starts))

    def prove_candidate(effects: Floats) -> list[Floats]:
        measured = MeasurementBatch(
            None, _pad_outcomes(effects, outcomes), np.full(seed.shape[:2], efficiency)
        )
        detected = build_effects(measured, efficiency < 1)
        bracket = compute_bracket(measure, Assemblages.from_measurements(states, detected))
        return [bracket.lower, bracket.offset, bracket.witness, detected]

    fields = [np.array(field) for field in zip(*map(prove_candidate, candidates), strict=True)]
    return [field[fields[0].argmax(axis=0), np.arange(len(states))] for field in fields]


def optimize_measure(
    rho: Complexes,
    form: CanonicalForm,
    seed: Floats,
    measure: str,
    outcomes: int,
    efficiency: float,
    steerer: str,
    effort: float,
) -> xr.Dataset:
    """The result of `best_measurements`. `seed` (n, m, 3) holds the best directions for the visibility."""
    states, m = States.from_matrices(orient_states(rho, steerer)), seed.shape[1]
    shape = ProgramShape(m, outcomes + (efficiency < 1))
    start_count = math.ceil(effort * (m * outcomes if is_enumerated(shape) else 0.5))
    chunks = map_chunks(
        lambda rows: _optimize_chunk(
            states[rows], form.alice[rows], seed[rows], measure, outcomes, efficiency, start_count
        ),
        len(rho),
        get_chunk_size(shape) // (1 + start_count),
        f"best {measure}",
    )
    bound, offset, terms, effects = (np.concatenate(field) for field in zip(*chunks, strict=True))
    value = (
        compute_witnessed_visibility(bound) if measure == "visibility" else bound * (bound > STEERING_MARGIN)
    )
    variables: dict[str, Any] = {
        measure: ("state", value),
        "witness": (MEMBER_DIMENSIONS, terms),
        "offset": (("state", "pauli"), offset),
        "rho": build_states_variable(rho),
    }
    if outcomes > 2:
        variables["effects"] = MEMBER_DIMENSIONS, effects
    else:
        variables["directions"] = ("state", "setting", "axis"), effects[:, :, 0, 1:] / effects[:, :, 0, :1]
        variables |= {"efficiency": ("state", np.full(len(rho), efficiency))} if efficiency < 1 else {}
    return create_result(kinds.BEST_MEASURE, variables, steerer)
