"""The public call that re-checks any result. The command `eprsteer verify` is the same.

The result's schema lists its parts, and the tables below give the check of each part that makes claims.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Ints
from eprsteer.certificates.algebra import States
from eprsteer.certificates.all_measurements import check_decision, check_report, check_width, confirm_evidence
from eprsteer.certificates.best_measure import check_best_measure
from eprsteer.certificates.decide import decide_one_way
from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.filters import check_filter
from eprsteer.certificates.given_measurements import (
    Checks,
    check_best_visibility,
    check_bracket,
    check_critical_efficiency,
)
from eprsteer.certificates.hierarchy import check_hierarchy
from eprsteer.certificates.phase_diagram import check_phase_diagram
from eprsteer.certificates.randomness import check_randomness
from eprsteer.certificates.threshold import check_threshold, extract_end_states
from eprsteer.errors import InputError
from eprsteer.experiment.checker.evaluation import check_experiment
from eprsteer.experiment.checker.plan import check_design, check_plan
from eprsteer.experiment.checker.recipe import check_recipe
from eprsteer.lab.verify_qudits import QUDIT_CHECKS
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds, parts
from eprsteer.results.dataset import ensure_state_dimension
from eprsteer.results.estimates import read_estimate
from eprsteer.results.experiment_parts import RANDOMNESS
from eprsteer.results.hierarchy_parts import BEST_VALUES, FILTER
from eprsteer.results.migration import migrate_result
from eprsteer.results.schema import Part
from eprsteer.results.variables import read_array, read_matrices
from eprsteer.states.batch import STEERERS, orient_states
from eprsteer.states.estimate import Estimate

_CHUNK_SIZE, _ENSEMBLE_CHUNK_SIZE = 2048, 512  # ensembles take long, and must be shared out among the threads
_CHUNK_ELEMENTS = 2**20  # hidden states in a chunk, which bounds the memory of many settings


class _Chunk:
    """Some states of a result that one party steers, with what their checks share.

    Where the result does not hold a certificate, a solver proposes it again, and it is checked like any other. Those
    imports are local, so that every other result is checked without loading a solver.
    """

    def __init__(self, result: xr.Dataset, steerer: str) -> None:
        self.result, self.steerer = result, steerer

    @cached_property
    def states(self) -> States:
        return States.from_matrices(
            orient_states(read_matrices(self.result, "rho"), self.steerer), safety_factor=1
        )

    @cached_property
    def estimate(self) -> Estimate:
        return read_estimate(self.result).orient(self.steerer)

    @cached_property
    def radius(self) -> tuple[Evidence, Checks]:
        return confirm_evidence(self.result, self.states)

    def check_finite(self, *names: str) -> Checks:
        arrays = {name: self.result[name].transpose("state", ...).values for name in names}
        return {
            name: np.isfinite(array).reshape(len(array), -1).all(axis=1) for name, array in arrays.items()
        }

    def check_bracket(self) -> Checks:
        result = self.result
        if not parts.MODEL.is_declared_in(result):
            from eprsteer.verdicts import recompute

            result = recompute.recompute_models(result, self.steerer)
        return check_bracket(result, None if kinds.QUANTIFY.is_kind_of(result) else self.states)

    def check_report(self) -> Checks:
        result = self.result
        if not parts.REPORT_WITNESSES.is_declared_in(result):
            from eprsteer.verdicts import recompute

            result = recompute.recompute_witnesses(result, self.steerer)
        return check_report(result, self.radius[0])

    def check_too_few_settings(self) -> Checks:
        from eprsteer.verdicts.fewest import check_too_few_settings

        return check_too_few_settings(self.result, self.states, self.estimate)

    def check_best_lower_bound(self) -> Checks:
        from eprsteer.verdicts.fewest import check_best_lower_bound

        return check_best_lower_bound(self.result, self.states)


def _check_plan(single_result: xr.Dataset) -> dict[str, bool]:
    if not parts.PLAN_WITNESSES.is_declared_in(single_result):
        from eprsteer.verdicts.recompute import recompute_plan_witnesses

        single_result = recompute_plan_witnesses(single_result)
    return check_plan(single_result)


# A check also covers the parts that only extend its own: BOUNDS, GAP, END_VERDICTS and the recipe's statistics.
_CHUNK_CHECKS: dict[Part, Callable[[_Chunk], Checks]] = {
    parts.STATE: lambda chunk: {"rho": chunk.states.valid},
    parts.DIRECTIONS: lambda chunk: chunk.check_finite("directions"),
    parts.ROWS: lambda chunk: chunk.check_finite("witness", "offset"),
    parts.TERMS: lambda chunk: chunk.check_finite("witness", "offset"),
    parts.CONVERGENCE: _Chunk.check_bracket,
    parts.BEST: lambda chunk: check_best_visibility(chunk.result, chunk.states),
    BEST_VALUES["weight"]: lambda chunk: check_best_measure(chunk.result, chunk.states, "weight"),
    BEST_VALUES["robustness"]: lambda chunk: check_best_measure(chunk.result, chunk.states, "robustness"),
    FILTER: lambda chunk: check_filter(chunk.result, chunk.steerer),
    parts.BEST_LOWER: _Chunk.check_best_lower_bound,
    parts.CRITICAL_EFFICIENCY: lambda chunk: check_critical_efficiency(chunk.result, chunk.states),
    parts.RADIUS: lambda chunk: chunk.radius[1],
    parts.WIDTH: lambda chunk: check_width(chunk.result),
    parts.DECISION: lambda chunk: check_decision(chunk.result, chunk.radius[0], chunk.estimate),
    parts.TOO_FEW: _Chunk.check_too_few_settings,
    parts.REPORT: _Chunk.check_report,
    RANDOMNESS: lambda chunk: check_randomness(chunk.result),
    parts.RECIPE: lambda chunk: check_recipe(chunk.result, chunk.states, chunk.estimate),
}
_SINGLE_STATE_CHECKS = {parts.PLAN: _check_plan, parts.DESIGN: check_design}


def _split_into_chunks(direction: xr.Dataset, declared: list[Part]) -> Iterator[tuple[str, Ints]]:
    """Rows that one party steers, few enough to check at once."""
    parties, size = read_array(direction, "steering_party", "state"), _CHUNK_SIZE
    if parts.RADIUS in declared or parts.BEST_LOWER in declared:
        size = _ENSEMBLE_CHUNK_SIZE
    if parts.CONVERGENCE in declared:
        size = min(size, max(1, _CHUNK_ELEMENTS // direction.sizes.get("strategy", 8192)))
    if "component" in direction.dims:
        elements = direction.sizes.get("strategy", 8192) * direction.sizes["component"]
        size = min(size, max(1, _CHUNK_ELEMENTS // max(1, elements)))
    for party in STEERERS:
        states = np.flatnonzero(parties == party)
        yield from ((party, states[start : start + size]) for start in range(0, len(states), size))


def _check_direction(direction: xr.Dataset, declared: list[Part]) -> list[tuple[str, Ints, Checks]]:
    chunks = list(_split_into_chunks(direction, declared))

    def check_chunk(index: slice) -> tuple[str, Ints, Checks]:
        party, rows = chunks[index.start]
        chunk = _Chunk(direction.isel(state=rows), party)
        with np.errstate(all="ignore"):  # NaN fails every comparison
            checks = [_CHUNK_CHECKS[part](chunk) for part in declared if part in _CHUNK_CHECKS]
            checks += [QUDIT_CHECKS[part](chunk.result, party) for part in declared if part in QUDIT_CHECKS]
        return party, rows, {claim: holds for each in checks for claim, holds in each.items()}

    return map_chunks(check_chunk, len(chunks), 1, "verify")


def find_failed_claims(result: xr.Dataset) -> dict[tuple[str, str], Bools]:
    """For each steering party and claim, the states for which it fails."""
    if not isinstance(result, xr.Dataset):
        raise InputError(f"verify takes the Dataset that a call returned, not a {type(result).__name__}")
    kind = kinds.get_kind(result := migrate_result(result))
    if kind in (kinds.PREDICT, kinds.PREDICT_MODEL, kinds.PREDICT_LEVEL):
        raise InputError("this is no result with certificates: it holds the estimates of `predict`")
    kind.validate(result)
    if kind is kinds.STEERING_TEST:
        return {("", claim): np.array([not holds]) for claim, holds in check_experiment(result).items()}
    if kind is kinds.PHASE_DIAGRAM:
        return {key: ~holds for key, holds in check_phase_diagram(result).items()}
    if not (count := (result := ensure_state_dimension(result)).sizes["state"]):
        raise InputError("the result holds no states")
    failed: dict[tuple[str, str], Bools] = defaultdict(lambda: np.zeros(count, bool))
    if kind is kinds.THRESHOLD:
        for claim, confirmed in check_threshold(result).items():
            failed["", claim] |= not confirmed
        kind = kinds.get_kind(result := extract_end_states(result))
        kind.validate(result)
    declared, directions = kind.get_parts(result), [result]
    if "steerer" in result.dims:
        directions = [result.isel(steerer=index) for index in range(result.sizes["steerer"])]
    for direction in directions:
        parties = read_array(direction, "steering_party", "state")
        named = direction.coords.get("steerer", direction.attrs.get("steerer", parties))
        failed["", "the steering party"] |= ~np.isin(parties, STEERERS) | (parties != np.asarray(named))
        for party, rows, checks in _check_direction(direction, declared):
            for claim, holds in checks.items():
                failed[party, claim][rows] |= ~holds
    for check in (check for part, check in _SINGLE_STATE_CHECKS.items() if part in declared):
        for state in range(count):
            with np.errstate(all="ignore"):
                for claim, confirmed in check(result.isel(state=state)).items():
                    failed["", claim][state] |= not confirmed
    if kind is kinds.HIERARCHY:
        with np.errstate(all="ignore"):
            failed |= {("", claim): ~holds for claim, holds in check_hierarchy(result).items()}
    elif len(directions) == 2:
        verdicts = (read_array(direction, "verdict", "state") for direction in directions)
        failed["", "one_way"] = read_array(result, "one_way", "state") != decide_one_way(*verdicts)
    return failed


def verify(result: xr.Dataset) -> Bools:
    """Check any result that holds certificates, trusting no solver.

    Returns one boolean per state: whether its certificates prove every stored bound, whether the stored verdict
    is the one that follows from them and from the stored errors, and whether a recipe or plan is right. For a
    `steering_test` it works out the bound and the p-value again. A missing or misshapen variable raises `InputError`.

    >>> import eprsteer
    >>> result = eprsteer.classify([0.5**0.5, 0, 0, 0.5**0.5])
    >>> verify(result).tolist(), verify(result.assign(margin=2 * result.margin)).tolist()
    ([True], [False])
    """
    return np.asarray(~np.any(list(find_failed_claims(result).values()), axis=0))
