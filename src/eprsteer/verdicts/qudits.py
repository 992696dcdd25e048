"""The best measurements and the verdicts for parties of any dimension."""

import numbers
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.measures import visibility
from eprsteer.certificates.qudit_states import QuditStates
from eprsteer.certificates.qudit_verdicts import (
    QuditDecision,
    Witnesses,
    compute_local_margin,
    decide_qudit_verdicts,
    get_entry_norm,
)
from eprsteer.conic.solver import get_chunk_size, is_enumerated
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.results.qudit_parts import MEMBER_DIMENSIONS, build_complex_variable
from eprsteer.search import decomposition as decompositions
from eprsteer.search.qudit_seesaw import compute_projectors, find_best_bases, get_seesaw_shape
from eprsteer.states.batch import get_state_size, validate_steerer
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.hermitian import compute_correlations, transpose_second_party
from eprsteer.states.local_decomposition import Decomposition
from eprsteer.states.measurements import validate_size
from eprsteer.states.qudit_estimate import QuditEstimate
from eprsteer.states.qudits import QuditMeasurements, orient_states, parse_dims, parse_states
from eprsteer.states.rounding import FIT_ERROR
from eprsteer.states.visibility import compute_witnessed_visibility
from eprsteer.verdicts.brackets import compute_bracket

_STARTS_PER_EFFORT, _MAX_EFFORT, _CLASSIFY_START_COUNT = 4, 256, 8
_CHUNK_SIZE = 32  # states
# `classify` tries the numbers of settings with at most so many strategies: on SIMD lanes, and without them.
_MAX_STRATEGIES, _MAX_DENSE_STRATEGIES = 1024, 256
_SUFFICIENT_G = 1.01  # for an exact matrix
_PPT_TOLERANCE = 1e-13


def _orient_dims(dims: tuple[int, int], steerer: str) -> tuple[int, int]:
    return dims if validate_steerer(steerer) == "alice" else (dims[1], dims[0])


def _add_loss(projectors: Floats, efficiency: float) -> Floats:
    measured = MeasurementBatch(None, projectors, np.full(projectors.shape[:2], efficiency))
    return build_effects(measured, efficiency < 1)


def _find_witnesses(
    states: QuditStates, m: int, efficiency: float, start_count: int, target_g: float = np.inf
) -> tuple[Floats, Floats, Floats, Floats]:
    """The g (n,) that is proved for the best projectors found, the projectors, the offsets and the terms."""
    bases = find_best_bases(
        compute_correlations(states.rho, states.dims), m, efficiency, start_count, target_g
    )
    projectors = compute_projectors(bases)
    bracket = compute_bracket(visibility, states.measure(_add_loss(projectors, efficiency)))
    return bracket.lower, projectors, bracket.offset, bracket.witness


def _build_witness_variables(
    rho: Complexes,
    dims: tuple[int, int],
    steerer: str,
    efficiency: float,
    projectors: Floats,
    offset: Floats,
    terms: Floats,
) -> dict[str, Any]:
    measured = MeasurementBatch(None, projectors, np.full(projectors.shape[:2], float(efficiency)))
    variables = qudit_parts.build_measured_variables(QuditMeasurements(rho, dims, steerer, measured))
    if dims[0] == 2:
        variables["directions"] = ("state", "setting", "axis"), 2 * projectors[:, :, 0, 1:]
    return variables | {"offset": (("state", "component"), offset), "witness": (MEMBER_DIMENSIONS, terms)}


def find_best_qudit_measurements(
    rho: Any, m: int, efficiency: float, dims: Any, steerer: str, effort: float
) -> xr.Dataset:
    """`best_measurements` for the visibility, unless both parties are qubits."""
    dims = _orient_dims(parse_dims(dims, size := get_state_size(rho)), steerer)
    if not isinstance(m, numbers.Integral) or isinstance(m, bool):
        raise InputError(f"m must be an integer, got {m!r}")
    if not (isinstance(effort, numbers.Real) and 0 < effort <= _MAX_EFFORT):
        raise InputError(f"effort must be in (0, {_MAX_EFFORT}] for qudits, got {effort!r}")
    validate_size(m, outcomes := dims[0] + (efficiency < 1), dims[1])
    if not is_enumerated(get_seesaw_shape(dims, m, efficiency)):
        raise InputError(
            f"m = {m} settings of {outcomes} outcomes have {outcomes**m} strategies, beyond the limit of the search "
            "for qudits: 8192 for small dimensions, else 4096. `visibility` takes more"
        )
    matrices, start_count = parse_states(rho, size)[0], max(1, round(_STARTS_PER_EFFORT * effort))

    def search_chunk(chunk: slice) -> tuple[Floats, Floats, Floats, Floats]:
        states = QuditStates.from_matrices(orient_states(matrices[chunk], dims, steerer), dims)
        return _find_witnesses(states, m, efficiency, start_count)

    g, *witnesses = map(
        np.concatenate, zip(*map_chunks(search_chunk, len(matrices), _CHUNK_SIZE, "search"), strict=True)
    )
    variables = _build_witness_variables(matrices, dims, steerer, efficiency, *witnesses)
    variables["visibility"] = "state", compute_witnessed_visibility(g)
    return create_result(qudit_parts.QUDIT_BEST_MEASUREMENTS, variables, steerer)


def _count_max_settings(dims: tuple[int, int], efficiency: float) -> int:
    def is_affordable(m: int) -> bool:
        shape = get_seesaw_shape(dims, m, efficiency)
        return bool(
            shape.outcomes**m <= (_MAX_STRATEGIES if get_chunk_size(shape) > 1 else _MAX_DENSE_STRATEGIES)
        )

    return max(filter(is_affordable, range(2, 9)))


class _Search:
    """The certificates found so far for one state, with the steering party on the left."""

    def __init__(
        self, states: QuditStates, measured: Complexes, entry_error: Floats, efficiency: float
    ) -> None:
        self.states, self.measured, self.entry_error, self.efficiency = (
            states,
            measured,
            entry_error,
            efficiency,
        )
        (alice, bob), self.max_settings = states.dims, _count_max_settings(states.dims, efficiency)
        self.projectors = compute_projectors(
            np.tile(np.eye(alice, dtype=complex), (1, self.max_settings, 1, 1))
        )
        self.offset: Floats = np.zeros((1, bob**2))
        self.terms = np.zeros((1, self.max_settings, alice + (efficiency < 1), bob**2))
        self.decomposition = Decomposition(
            *(each[None] for each in decompositions.create_empty_decomposition(states.dims))
        )
        self.decision = self._decide()

    def _decide(self) -> QuditDecision:
        witnesses = Witnesses(_add_loss(self.projectors, self.efficiency), self.offset, self.terms)
        return decide_qudit_verdicts(
            self.states, self.measured, self.entry_error, witnesses, self.decomposition
        )

    def _is_decided(self) -> bool:
        return bool(self.decision.verdict[0] != "undecided")

    def _try_decompositions(self, candidates: Iterator[Decomposition]) -> None:
        """Unless a witness rules them out."""
        while (
            not self._is_decided() and self.decision.upper[0] >= 1 and (candidate := next(candidates, None))
        ):
            candidate = Decomposition(*(each[None] for each in candidate))
            if compute_local_margin(self.states, candidate) > compute_local_margin(
                self.states, self.decomposition
            ):
                self.decomposition = candidate
                self.decision = self._decide()

    def _try_settings(self, counts: range) -> None:
        """Unless a local model rules them out."""
        target_g = np.inf if self.entry_error[0] + self.decision.repair[0] > 1e-6 else _SUFFICIENT_G
        for m in counts:
            if self._is_decided() or self.decision.lower[0] >= 1:
                return
            g, projectors, offset, terms = _find_witnesses(
                self.states, m, self.efficiency, _CLASSIFY_START_COUNT, target_g
            )
            if g[0] * min(self.decision.upper[0], 1e300) > 1 or g[0] > 1:
                self.projectors[:, :m], self.offset, self.terms[:, :m] = projectors, offset, terms
                self.decision = self._decide()

    def run(self) -> None:
        """Try the stages from the cheapest. Separability comes first, since it covers all POVMs."""
        rho, dims = self.states.rho[0], self.states.dims
        required = float(self.decision.repair[0] + get_entry_norm(len(rho)) * self.entry_error[0])
        margins = dict.fromkeys([required, 0.0])  # without the errors, a model at least ends the search
        if np.linalg.eigvalsh(transpose_second_party(rho, dims))[0] > -_PPT_TOLERANCE:
            fits = (decompositions.fit_decompositions(rho, dims, margin, False) for margin in margins)
            self._try_decompositions(chain(decompositions.propose_classical(rho, dims), *fits))
        self._try_decompositions(iter([decompositions.propose_single_family(rho, dims)]))
        self._try_settings(range(2, min(3, self.max_settings) + 1))
        self._try_decompositions(
            chain(*(decompositions.fit_decompositions(rho, dims, margin, True) for margin in margins))
        )
        self._try_settings(range(4, self.max_settings + 1))

    def explain(self, stated: float, rounding: float) -> str:
        if self._is_decided():
            return ""
        source, advice = "the stated uncertainty" if stated else "the repair", ""
        if rounding:
            origin = (
                "error assumed for a fit" if rounding == FIT_ERROR else "rounding inferred from the decimals"
            )
            source = f"the {origin} (±{rounding:.2g} per entry)"
            advice = ". If the entries are exact, give uncertainty=0 (--exact)"
        if self.decision.upper[0] < 1:
            return f"the best estimate is steerable, but by less than {source}{advice}"
        if self.decision.lower[0] >= 1:
            return f"the best estimate is unsteerable, but not shown to be so by more than {source}{advice}"
        return (
            f"no local model was found, and no witness with up to {self.max_settings} settings; "
            f"their lowest visibility is {self.decision.upper[0]:.4g}"
        )


def classify_qudit_estimate(estimate: QuditEstimate, steerer: str, efficiency: float) -> xr.Dataset:
    """`classify`, unless both parties are qubits."""
    dims, rho = _orient_dims(estimate.dims, steerer), estimate.repair()

    def classify_state(row: slice) -> _Search:
        states, measured = (orient_states(each[row], dims, steerer) for each in (rho, estimate.measured))
        entry_error = estimate.stated[row] + estimate.rounding[row]
        search = _Search(QuditStates.from_matrices(states, dims), measured, entry_error, efficiency)
        search.run()
        return search

    searches = map_chunks(classify_state, len(rho), 1, "classify")
    witnesses = map(
        np.concatenate, zip(*((each.projectors, each.offset, each.terms) for each in searches), strict=True)
    )
    variables = _build_witness_variables(rho, dims, steerer, efficiency, *witnesses)
    for name in QuditDecision._fields:
        variables[name] = "state", np.concatenate([getattr(each.decision, name) for each in searches])
    for index, (name, axes) in enumerate(qudit_parts.DECOMPOSITION_DIMENSIONS.items()):
        variables[name] = build_complex_variable(
            axes, np.concatenate([each.decomposition[index] for each in searches])
        )
    reasons = map(_Search.explain, searches, estimate.stated, estimate.rounding, strict=True)
    variables |= {
        "reason": ("state", np.array(list(reasons), object)),
        "measured": build_complex_variable(qudit_parts.MATRIX_DIMENSIONS, estimate.measured.copy()),
        "stated_error": ("state", estimate.stated),
        "rounding_error": ("state", estimate.rounding),
    }
    return create_result(qudit_parts.QUDIT_CLASSIFY, variables, steerer)
