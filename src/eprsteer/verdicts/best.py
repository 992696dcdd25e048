"""The public call for the best measurements."""

from collections import deque
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.certificates.algebra import States
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.evidence import Witnesses
from eprsteer.certificates.given_measurements import MEMBER_DIMENSIONS
from eprsteer.certificates.layout import build_witness_variables
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.certificates.witness import compute_g_per_setting_count
from eprsteer.certificates.witness import prove_witnesses as prove_witnesses
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.solver import get_chunk_size, is_enumerated
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import create_result
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.multistart import SearchResult, optimize_per_setting_count, validate_setting_count
from eprsteer.search.starts import DEFAULT_EFFORT
from eprsteer.states.batch import orient_states, to_complex_array, to_matrices
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.measurements import validate_efficiency
from eprsteer.states.qudits import holds_qubit_pairs
from eprsteer.states.visibility import compute_witnessed_visibility, is_steering
from eprsteer.verdicts.best_measure import optimize_measure, validate_search_options
from eprsteer.verdicts.brackets import compute_bracket
from eprsteer.verdicts.fewest import BUDGET, add_reached_flag, prove_lower_bounds, validate_proof_options
from eprsteer.verdicts.proposals import build_witnesses, is_ill_conditioned

MAX_EFFORT = 1000

# Relative margins above the limit, tried in turn until the checker confirms a violation.
_EFFICIENCY_MARGINS = (1e-5, 1e-4, 1e-3, 1e-2)


def build_witness_result(
    rho: Complexes, form: CanonicalForm, search_result: SearchResult, steerer: str = "alice"
) -> xr.Dataset:
    """The states with their measurements and witnesses, in the user's frame."""
    witnesses, g = build_witnesses(form, search_result, np.arange(len(rho))), search_result.g - form.slack
    # With column generation, only the checker's bound is a proof.
    is_generated = not is_enumerated(ProgramShape(search_result.directions.shape[1], 2))
    if len(rows := np.flatnonzero(is_ill_conditioned(form.slack) | is_generated)):
        proof = prove_witnesses(
            States.from_matrices(orient_states(rho[rows], steerer)), *witnesses.select(rows)[1:]
        )
        g[rows] = np.minimum(g[rows], np.nan_to_num(proof.g))
    variables = {
        "visibility": ("state", compute_witnessed_visibility(g)),
        **build_witness_variables(*witnesses[1:]),
    }
    return create_result(kinds.BEST_MEASUREMENTS, variables | {"rho": build_states_variable(rho)}, steerer)


def compute_best_witnesses(
    rho: Complexes, m_max: int, effort: float = DEFAULT_EFFORT
) -> tuple[list[Witnesses], xr.Dataset]:
    """The best witnesses for m = 2..m_max, for states with the steering party on the left.

    The Dataset has their `visibility` (state, m), and their offsets and rows as `ladder_witness`.
    """
    form = compute_canonical_form(rho)
    best = [
        build_witnesses(form, search_result, np.arange(len(rho)))
        for search_result in optimize_per_setting_count(form, m_max, effort)
    ][1:]
    duals = np.zeros((len(rho), len(best), m_max + 1, 4))
    for k, each in enumerate(best):
        duals[:, k, 0], duals[:, k, 1 : k + 3] = each.offset, each.rows
    variables = {
        "visibility": (
            ("state", "m"),
            compute_witnessed_visibility(compute_g_per_setting_count(States.from_matrices(rho), duals)),
        ),
        "ladder_witness": (("state", "m", "term", "pauli"), duals),
    }
    return best, xr.Dataset(variables, {"m": np.arange(2, m_max + 1)})


def _search_best_measurements(
    rho: Any, m: int, efficiency: float | None, steerer: str, effort: float
) -> tuple[Complexes, CanonicalForm, SearchResult]:
    m = validate_setting_count(m)
    if not (isinstance(effort, Real) and 0 <= effort <= MAX_EFFORT):
        raise InputError(f"effort must be a number from 0 to {MAX_EFFORT}, not {effort!r}")
    matrices = to_matrices(rho)
    form = compute_canonical_form(orient_states(matrices, steerer))
    return matrices, form, deque(optimize_per_setting_count(form, m, effort, efficiency), maxlen=1)[0]


class _LossyWitnesses:
    """The directions that a search with loss has found, in the user's frame, and the inequalities for them."""

    def __init__(
        self, rho: Complexes, form: CanonicalForm, search_result: SearchResult, steerer: str
    ) -> None:
        self.rho, self.steered = rho, orient_states(rho, steerer)
        self.directions = build_witnesses(form, search_result, np.arange(len(rho))).directions
        self.offset, self.terms = np.zeros((len(rho), 4)), np.zeros((*self.directions.shape[:2], 3, 4))

    def prove_g(self, rows: Ints, efficiency: Floats) -> Floats:
        """Solve these rows, at one efficiency each, and return the g that the checker confirms."""

        def prove_chunk(chunk: slice) -> Floats:
            selected = rows[chunk]
            efficiencies = np.broadcast_to(efficiency[chunk, None], (len(selected), self.directions.shape[1]))
            effects = build_effects(
                MeasurementBatch(self.directions[selected], None, efficiencies), lossy=True
            )
            bracket = compute_bracket(
                get_measure("visibility"),
                Assemblages.from_measurements(States.from_matrices(self.steered[selected]), effects),
            )
            self.offset[selected], self.terms[selected] = bracket.offset, bracket.witness
            return bracket.lower

        return np.concatenate(
            map_chunks(prove_chunk, len(rows), get_chunk_size(ProgramShape(self.terms.shape[1], 3)))
        )

    def build_variables(self, efficiency: Floats) -> dict[str, Any]:
        return {
            "efficiency": ("state", efficiency),
            "directions": (("state", "setting", "axis"), self.directions),
            "witness": (MEMBER_DIMENSIONS, self.terms),
            "offset": (("state", "pauli"), self.offset),
            "rho": build_states_variable(self.rho),
        }


def best_measurements(
    rho: Any,
    m: int,
    efficiency: float = 1,
    prove: float | None = None,
    *,
    measure: str = "visibility",
    outcomes: int = 2,
    steerer: str = "alice",
    effort: float = DEFAULT_EFFORT,
    budget: float = BUDGET,
    dims: tuple[int, int] | None = None,
) -> xr.Dataset:
    """The lowest visibility found over m ≤ 32 projective measurements, from more starts the higher `effort` is.

    Returns `visibility`, `directions` (state, setting, axis), `witness` (state, setting, pauli), `offset` and `rho`.
    A visibility below 1 proves steering: W = I⊗(offset·σ) + Σ_x (n_x·σ)⊗(witness_x·σ) has Tr Wρ = 1 − 1/visibility,
    and no local-hidden-state model makes it negative. A visibility of 1 or more means that none was found.
    If Alice clicks with an `efficiency` below 1, the witness has a term for each `outcome`: +, − and no click.

    `prove=0.01` adds `lower`, within 1% of `visibility`, which no m projective measurements beat: if it is 1 or more,
    they cannot steer. The work grows steeply with m. `reached` is false, with a warning, where it would
    pass `budget` cells and solves, or where more than 5 settings fall short of what all settings do.

    `measure="weight"` or `"robustness"` maximizes that measure of `quantify` instead, and returns a proved lower bound
    under its name. `outcomes=3` or 4 searches POVMs, and returns their `effects`, no click included, in place of
    `directions`. Both start from the best projective settings for the visibility, and never do worse than those.

    `dims` are Alice's and Bob's dimensions, as in `classify`. For qudits, the result has `effects` (docs/qudits.md).

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> round(best_measurements(singlet, 4).visibility.item(), 4)
    0.5547
    >>> round(best_measurements(singlet, 4, prove=0.005).lower.item(), 3)
    0.552
    >>> round(best_measurements(singlet, 3, measure="robustness").robustness.item(), 4)
    0.2679
    """
    if prove is not None:
        validate_proof_options(prove, budget)
    click_rate = validate_efficiency(efficiency, 1).item()
    if not holds_qubit_pairs(rho := to_complex_array(rho), dims):
        from eprsteer.verdicts.qudits import find_best_qudit_measurements  # it imports SciPy

        if (prove, measure, outcomes) != (None, "visibility", 2):
            raise InputError("prove, measure and outcomes are for two qubits; for qudits, leave them out")
        return find_best_qudit_measurements(rho, m, click_rate, dims, steerer, effort)
    validate_search_options(validate_setting_count(m), measure, outcomes, click_rate)
    if (needs_effect_search := (measure, outcomes) != ("visibility", 2)) and prove is not None:
        raise InputError(f"prove needs measure='visibility' and outcomes=2, got {measure!r} and {outcomes}")
    matrices, form, search_result = _search_best_measurements(rho, m, click_rate, steerer, effort)
    if needs_effect_search:
        seed = search_result.directions @ form.alice.mT
        return optimize_measure(matrices, form, seed, measure, outcomes, click_rate, steerer, effort)
    bounds = (
        prove_lower_bounds(orient_states(matrices, steerer), form, search_result, click_rate, prove, budget)
        if prove
        else {}
    )
    if click_rate == 1:
        result = build_witness_result(matrices, form, search_result, steerer)
    else:
        lossy, efficiencies = (
            _LossyWitnesses(matrices, form, search_result, steerer),
            np.full(len(matrices), click_rate),
        )
        visibility = compute_witnessed_visibility(lossy.prove_g(np.arange(len(matrices)), efficiencies))
        result = create_result(
            kinds.BEST_MEASUREMENTS,
            {"visibility": ("state", visibility)} | lossy.build_variables(efficiencies),
            steerer,
        )
    return kinds.update_parts(add_reached_flag(result.assign(bounds), prove)) if prove else result


def critical_efficiency(
    rho: Any, m: int, *, steerer: str = "alice", effort: float = DEFAULT_EFFORT
) -> xr.Dataset:
    """The lowest detection efficiency found at which m ≤ 32 projective measurements still steer. It exceeds 1/m.

    Returns `efficiency`, which is infinite if no steering was found, the `directions`, and the inequality that they
    violate at that efficiency and above: `offset`, and `witness` (state, setting, outcome, pauli) for +, − and
    no click.

    >>> round(critical_efficiency([0.8, 0, 0, 0.6], 3).efficiency.item(), 4)
    0.3333
    """
    matrices, form, search_result = _search_best_measurements(rho, m, None, steerer, effort)
    return prove_critical_efficiency(matrices, form, search_result, steerer)


def prove_critical_efficiency(
    rho: Complexes, form: CanonicalForm, search_result: SearchResult, steerer: str
) -> xr.Dataset:
    """The result of `critical_efficiency` for the directions of a search."""
    lossy, efficiency = _LossyWitnesses(rho, form, search_result, steerer), np.full(len(rho), np.inf)
    for margin in _EFFICIENCY_MARGINS:
        if len(rows := np.flatnonzero((efficiency == np.inf) & is_steering(search_result.g))):
            candidates = ((1 + margin) / search_result.g[rows]).clip(max=1)
            efficiency[rows] = np.where(is_steering(lossy.prove_g(rows, candidates)), candidates, np.inf)
    return create_result(kinds.CRITICAL_EFFICIENCY, lossy.build_variables(efficiency), steerer)


def stack_critical_efficiencies(results: list[xr.Dataset]) -> xr.Dataset:
    """The variables of a plan, from one result of `critical_efficiency` for each number of settings."""
    counts, names = (
        [result.sizes["setting"] for result in results],
        ["efficiency", "directions", "witness", "offset"],
    )
    padded = [
        result[names].pad(setting=(0, max(counts) - m), constant_values=0)
        for result, m in zip(results, counts, strict=True)
    ]
    stacked = xr.concat(padded, "plan_m", "all").transpose("state", ...).assign_coords(plan_m=counts)
    return stacked.rename({name: f"critical_{name}" for name in [*names, "setting"]})
