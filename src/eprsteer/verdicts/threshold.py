"""The public call that finds where steering starts or stops along a family of states."""

import warnings
from collections.abc import Callable, Iterable
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.optimize import brentq

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.algebra import States, compute_expectation
from eprsteer.certificates.decide import compute_unsteerable_margin
from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.layout import read_witnesses
from eprsteer.certificates.threshold import decide_end_states
from eprsteer.certificates.witness import build_witness_operator, compute_traceless_norm
from eprsteer.errors import InputError, StateError
from eprsteer.results import kinds
from eprsteer.results.dataset import joined
from eprsteer.states.batch import orient_states, to_matrices, validate_steerer
from eprsteer.states.estimate import Estimate
from eprsteer.states.region import Region
from eprsteer.states.repair import repair_estimate
from eprsteer.states.validity import validate_states
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.classify import classify_estimate
from eprsteer.verdicts.convergence import ConvergenceWarning
from eprsteer.verdicts.efficiency import parse_efficiency
from eprsteer.verdicts.visibility import visibility

_SAMPLE_COUNT = 1001  # values of the parameter at which `family` is evaluated
_INITIAL_STRIDE = 50  # between the samples that are always solved
# The least margin that the scan assumes, as a fraction of the family's path length. It bounds the number of solves
# where the states run along the boundary.
_MIN_STEP = 1 / 256
# As fractions of the range: the resolution for m settings, and about that of the critical radius without and with loss.
_FINE_RESOLUTION, _COARSE_RESOLUTION, _LOSSY_RESOLUTION = 1e-6, 2.5e-4, 2e-3

Bracket = tuple[float, float]


class _Point(NamedTuple):
    verdict: str
    margin: float  # the Frobenius distance within which the verdict holds
    excess: float  # g − 1 for the best witness; positive exactly if the state is steerable
    result: xr.Dataset  # of the batch that it was solved in
    row: int


def _evaluate_family(family: Callable[[float], Any], parameters: Iterable[float]) -> Complexes:
    states = []
    for t in parameters:
        try:
            validate_states(state := to_matrices(family(t)))
        except StateError as error:
            raise InputError(f"family({t:g}) {error.cause}") from error
        if len(state) != 1:
            raise InputError(f"family({t:g}) must be one state, not {len(state)}")
        states.append(state)
    return np.concatenate(states)


def _build_operator(result: xr.Dataset, efficiency: float) -> Floats:
    """The Pauli coefficients (n, 4, 4) of the witnesses of `visibility`."""
    if efficiency == 1:
        return build_witness_operator(*read_witnesses(result))
    plus, minus, no_click = result["witness"].transpose("outcome", ...).values
    offset = result["offset"].values + (efficiency / 2 * (plus + minus) + (1 - efficiency) * no_click).sum(
        axis=1
    )
    return build_witness_operator(result["directions"].values, efficiency / 2 * (plus - minus), offset)


def _solve_for_m_settings(
    rho: Complexes, m: int, steerer: str, efficiency: float
) -> tuple[xr.Dataset, Floats]:
    """`visibility` at the best directions found, and margins that take those directions to be optimal."""
    best = best_measurements(rho, m, efficiency, steerer=steerer).rename(visibility="upper")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a wide bracket is undecided
        result = visibility(rho, best["directions"].values, efficiency, steerer=steerer)
    # The search's witness is tighter than the solver's bracket.
    result = result.assign(best[["upper", "witness", "offset"]])
    evidence = Evidence(States.from_matrices(orient_states(rho, steerer)))
    evidence.lower = np.maximum(evidence.lower, result["lower"].values)
    witness = _build_operator(result, efficiency)
    steering_margin = -compute_expectation(witness, evidence.states.theta) / compute_traceless_norm(
        witness
    ).clip(1e-300)
    return result, np.maximum(steering_margin, compute_unsteerable_margin(evidence))


class _FamilySolver:
    """The points of a family that have been solved, by parameter."""

    def __init__(
        self, family: Callable[[float], Any], m: int | None, steerer: str, efficiency: float
    ) -> None:
        self.family, self.m, self.steerer, self.efficiency = family, m, steerer, efficiency
        self.points: dict[float, _Point] = {}

    def solve(self, parameters: list[float]) -> None:
        rho = _evaluate_family(self.family, parameters)
        result: xr.Dataset
        if self.m is None:
            estimate = repair_estimate(Estimate(rho, Region.from_errors(len(rho))))
            result = classify_estimate(estimate, self.steerer, self.efficiency, is_verdict_only=True)
            margins = result["margin"].values
        else:
            result, margins = _solve_for_m_settings(rho, self.m, self.steerer, self.efficiency)
        verdicts, excess = decide_end_states(result), 1 / result["upper"].values - 1
        excess = np.where(verdicts == "steerable", excess, excess.clip(max=-1e-12))
        for row, t in enumerate(parameters):
            self.points[t] = _Point(verdicts[row], margins[row], excess[row], result, row)

    def compute_excess(self, t: float) -> float:
        if t not in self.points:
            self.solve([t])
        return self.points[t].excess

    def scan(self, samples: list[float]) -> None:
        """Solve until each sample lies within the margin of a solved neighbor, as do the samples between the two."""
        self.solve(samples[::_INITIAL_STRIDE])
        rho = _evaluate_family(self.family, samples)
        min_step = _MIN_STEP * np.linalg.norm(np.diff(rho, axis=0), axis=(1, 2)).sum()

        def find_uncovered(index: int, indices: range) -> set[int]:
            distances = np.maximum.accumulate(np.linalg.norm(rho[indices] - rho[index], axis=(1, 2)))
            return set(np.array(indices)[distances > max(self.points[samples[index]].margin, min_step)])

        while True:
            pending = []
            for left, right in pairwise(k for k, t in enumerate(samples) if t in self.points):
                between = range(left + 1, right)
                if uncovered := sorted(find_uncovered(left, between) & find_uncovered(right, between[::-1])):
                    pending.append(samples[uncovered[len(uncovered) // 2]])
            if not pending:
                return
            self.solve(pending)

    def find_changes(self, low: float = -np.inf, high: float = np.inf) -> list[Bracket]:
        """The neighbors among the decided points from `low` to `high` whose verdicts differ."""
        decided = sorted(t for t, x in self.points.items() if x.verdict != "undecided" and low <= t <= high)
        return [(a, b) for a, b in pairwise(decided) if self.points[a].verdict != self.points[b].verdict]

    def narrow_change(self, start: float, end: float, resolution: float) -> Bracket:
        """Bisect the wider of the gaps between an end and the undecided points, until neither matters."""
        if self.m is not None:  # g is accurate, so a root finder needs fewer solves
            root = brentq(self.compute_excess, start, end, xtol=resolution / 4, disp=False)
            # The farther points bound the bisection if the nearer ones are within the solver's tolerance.
            self.solve((root + resolution * np.array([-2, -0.4, 0.4, 2])).clip(start, end).tolist())
        while True:
            start, end = self.find_changes(start, end)[0]
            inner = [t for t in self.points if start < t < end]
            gaps = (start, min(inner, default=end)), (max(inner, default=start), end)
            left, right = max(gaps, key=lambda gap: gap[1] - gap[0])
            if right - left <= max(resolution, (end - start) / 8) or not left < (left + right) / 2 < right:
                return start, end
            self.solve([(left + right) / 2])

    def find_open_bracket(self, resolution: float) -> Bracket | None:
        """The first steerable point beside an undecided one, with that point, if no point is unsteerable."""
        is_steerable = {t: point.verdict == "steerable" for t, point in self.points.items()}
        for start, end in pairwise(sorted(is_steerable)):
            if is_steerable[start] != is_steerable[end]:
                while end - start > resolution and start < (middle := (start + end) / 2) < end:
                    is_like_start = (self.compute_excess(middle) > 0) == (self.compute_excess(start) > 0)
                    start, end = (middle, end) if is_like_start else (start, middle)
                return start, end
        return None


def threshold(
    family: Callable[[float], Any],
    low: float,
    high: float,
    m: int | None = None,
    *,
    steerer: str = "alice",
    efficiency: float = 1,
) -> xr.Dataset:
    """Bracket the t at which the exact states `family(t)` start or stop steering, between `low` and `high`.

    With `m` None, that is for all projective measurements, and both ends are proved. With m settings, the end that
    steers is proved, and the other is separable or has a proved local model for the best directions found. If the
    states go from steerable to undecided and no further, the bracket is open: one bound is infinite, with a warning.
    With an `efficiency` below 1, the steering party reports no click with the remaining probability (docs/loss.md).

    `family` is evaluated at 1,001 points, and solved wherever the state has moved by more than the margin of the
    nearest verdicts. If steering changes more than once, `changes` and a warning say so, and the first is narrowed.

    Returns the numbers `lower`, `upper` and `changes`, and for each change the two states at the values `parameter`,
    with their `end_verdict` and their certificates, as from `classify` or `visibility`. The bounds of those are
    `end_lower` and `end_upper`.

    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> round(threshold(lambda p: p * singlet + (1 - p) * np.eye(4) / 4, 0, 1, m=3).upper.item(), 4)
    0.5774
    """
    if not (
        callable(family)
        and isinstance(low, Real)
        and isinstance(high, Real)
        and -np.inf < low < high < np.inf
    ):
        raise InputError(
            f"threshold needs a function, and finite numbers low < high, not {low!r} and {high!r}"
        )
    solver = _FamilySolver(family, m, validate_steerer(steerer), parse_efficiency(efficiency))
    solver.scan(np.linspace(low, high, _SAMPLE_COUNT).tolist())
    radius_resolution = _COARSE_RESOLUTION if solver.efficiency == 1 else _LOSSY_RESOLUTION
    resolution = (radius_resolution if m is None else _FINE_RESOLUTION) * (float(high) - float(low))
    open_bracket = None if solver.find_changes() else solver.find_open_bracket(resolution)
    if changes := solver.find_changes():
        solver.narrow_change(*changes[0], resolution)
        changes = solver.find_changes()
    elif not open_bracket:
        steers = any(point.verdict == "steerable" for point in solver.points.values())
        outcome = "steers everywhere" if steers else "was not found to steer anywhere"
        raise InputError(f"the family {outcome} among the points decided from {low:g} to {high:g}")

    parameters = np.ravel(changes or open_bracket).tolist()
    ends = [solver.points[t] for t in parameters]
    lower = -np.inf if ends[0].verdict == "undecided" else parameters[0]
    upper = np.inf if ends[1].verdict == "undecided" else parameters[1]
    if not changes:
        warnings.warn(
            f"the bracket [{lower:g}, {upper:g}] is open: the family is steerable at its finite bound and undecided "
            f"beyond it, and no state from {low:g} to {high:g} was proved not to steer",
            stacklevel=2,
        )
    elif len(changes) > 1:
        centers = ", ".join(f"{(a + b) / 2:g}" for a, b in changes)
        warnings.warn(
            f"steering starts or stops more than once, near {centers}; this is the first", stacklevel=2
        )
    result = joined(end.result.isel(state=[end.row]) for end in ends).rename(
        lower="end_lower", upper="end_upper"
    )
    result = result.assign(
        lower=lower,
        upper=upper,
        changes=len(changes),
        parameter=("state", parameters),
        end_verdict=("state", np.array([end.verdict for end in ends])),
    )
    return kinds.THRESHOLD.declare(result)
