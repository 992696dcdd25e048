"""A planned steering experiment, and what follows from it for a state."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, States, compute_norms, compute_pauli_matrix
from eprsteer.certificates.given_measurements import check_critical_efficiency
from eprsteer.errors import InputError
from eprsteer.experiment.cells import COUNTS, OUTCOMES, Cells, compute_lossy_assemblage
from eprsteer.experiment.checker.e_value import (
    FIVE_SIGMA,
    STAKES,
    ConfidenceRegion,
    Inequality,
    compute_score_moments,
    mix_stakes,
)
from eprsteer.experiment.checker.experiment import load_cells, load_imperfections
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.imperfections import MAX_MISALIGNMENT, Imperfections
from eprsteer.results import kinds, parts
from eprsteer.results.estimates import read_estimate
from eprsteer.results.variables import read_array, read_floats, read_matrices
from eprsteer.states.batch import orient_states
from eprsteer.tolerances import STEERING_MARGIN

_MAX_DETECTIONS = 1e15
_BISECTIONS = 24
_SAMPLE_PAIRS = 32  # of simulated counts, with opposite deviations
_FIGURE_TOLERANCE = 1e-4


class Plan(NamedTuple):
    directions: Floats  # (m, 3), Alice's
    cells: Cells
    shares: Floats  # (cells,)
    scores: Floats  # (nodes, cells, 3, 2), whose mean no local model takes above 1
    efficiency: float
    imperfections: Imperfections

    @property
    def balanced_scores(self) -> Floats:
        """For equal detectors."""
        return np.asarray(self.scores[len(self.scores) // 2])

    @property
    def inequality(self) -> Inequality:
        return Inequality(self.cells, self.scores - 1, self.imperfections.max_imbalance)

    def compute_probabilities(self, theta: Floats) -> Floats:
        sigma = compute_lossy_assemblage(theta, self.directions, self.efficiency)
        return self.cells.compute_probabilities(sigma).clip(0)

    def compute_mean_score(self, theta: Floats) -> float:
        """At the worst imbalance that is allowed."""
        return 1 + self.inequality.compute_lowest_mean(self.shares, self.compute_probabilities(theta))

    def is_bounded_by(self, bound: float, misalignment: float) -> bool:
        proved = compute_local_bound(self.cells, self.shares, self.scores, misalignment, sufficient=bound)
        return proved <= bound + CLAIM_TOLERANCE

    def to_variables(self) -> dict[str, Any]:
        return {
            "plan_direction": (("plan_setting", "axis"), self.directions),
            "cell_setting": ("cell", self.cells.setting),
            "cell_direction": (("cell", "axis"), self.cells.directions),
            "share": ("cell", self.shares),
            "score": (COUNTS, self.balanced_scores),
            "node_score": (("node", *COUNTS), self.scores),
        }


def load_plan(one: xr.Dataset) -> Plan:
    """From a result without the dimension `state`."""
    directions, scores = (
        read_floats(one, "plan_direction", "plan_setting", "axis"),
        read_floats(one, "node_score", "node", *COUNTS),
    )
    if scores.shape[2] != len(OUTCOMES):
        raise InputError("a plan must have scores for the outcomes +, − and no click")
    shares, efficiency = read_floats(one, "share", "cell"), read_floats(one, "plan_efficiency").item()
    return Plan(
        directions, load_cells(one, len(directions)), shares, scores, efficiency, load_imperfections(one)
    )


def load_theta(one: xr.Dataset, steerer: str) -> Floats:
    """Θ of the same, with the steering party on the left."""
    rho = read_matrices(one[["rho"]].expand_dims("state"), "rho")
    return compute_pauli_matrix(orient_states(rho, steerer)).reshape(4, 4)


def _bisect(
    holds: Callable[[float], bool], start: float, stop: float, step_count: int = _BISECTIONS
) -> tuple[float, float]:
    """The last value from `start` on at which a condition holds, and the first at which it does not."""
    for _ in range(step_count):
        middle = (start + stop) / 2
        start, stop = (middle, stop) if holds(middle) else (start, middle)
    return start, stop


def compute_required_detections(plan: Plan, theta: Floats, probability: float = 0.5) -> float:
    """How many reach 5σ with this probability. The logarithm of a product over many events is nearly normal.

    Its mean is that over simulated counts, since the worst imbalance depends on their noise.
    """
    predicted, level = plan.compute_probabilities(theta), -math.log(FIVE_SIGMA)
    log_factors = np.log1p(STAKES[:, None, None, None] * (plan.balanced_scores - 1))
    spread = NormalDist().inv_cdf(probability) * np.sqrt(
        compute_score_moments(plan.shares, predicted, log_factors)[1]
    )
    noise = np.random.RandomState(0).normal(size=(_SAMPLE_PAIRS, *predicted.shape))
    noise *= np.sqrt(predicted / (noise**2).mean(axis=0))
    noise -= predicted * noise.sum(axis=(2, 3), keepdims=True)  # the cells' sizes are fixed
    noise = np.concatenate([noise, -noise]) * np.sqrt(plan.shares)[:, None, None]

    def compute_surplus(log_count: float) -> float:
        count = math.exp(log_count)
        expected = count * plan.shares[:, None, None] * predicted
        region = ConfidenceRegion.from_counts(expected, level)
        log_products = plan.inequality.compute_log_products(expected + math.sqrt(count) * noise, region)
        return float(mix_stakes(log_products.mean(axis=0) - math.sqrt(count) * spread)) - level

    if not compute_surplus(math.log(_MAX_DETECTIONS)) >= 0:
        return math.inf
    low, high = _bisect(lambda each: compute_surplus(each) < 0, 0, math.log(_MAX_DETECTIONS), step_count=11)
    return math.exp(np.interp(0, [compute_surplus(low), compute_surplus(high)], [low, high]))


def compute_plan_figures(plan: Plan, theta: Floats) -> dict[str, float]:
    def is_violated(efficiency: float) -> bool:
        return plan._replace(efficiency=efficiency).compute_mean_score(theta) > 1

    return {
        "plan_score": plan.compute_mean_score(theta),
        "detections": compute_required_detections(plan, theta),
        "detections_90": compute_required_detections(plan, theta, 0.9),
        "plan_critical_efficiency": _bisect(is_violated, plan.efficiency, 0)[0],
    }


def find_tolerated_misalignment(plan: Plan, theta: Floats) -> float:
    predicted = plan.compute_mean_score(theta) - 2 * CLAIM_TOLERANCE
    return _bisect(
        lambda angle: plan.is_bounded_by(predicted, angle),
        plan.imperfections.misalignment,
        MAX_MISALIGNMENT,
        12,
    )[0]


def decide_at_efficiency(one: xr.Dataset) -> str:
    """The verdict on the state, with its errors, at the plan's efficiency. The witness is the plan's inequality."""
    steerer = read_array(one, "plan_steerer").item()
    verdict = one["verdict"].sel(steerer=steerer).item() if "steerer" in one.dims else one["verdict"].item()
    if verdict != "steerable" or (read_floats(one, "plan_efficiency") == 1).item():
        return str(verdict)
    if not parts.DESIGN.is_declared_in(one):
        return "undecided"
    plan, estimate = load_plan(one), read_estimate(one.expand_dims("state")).orient(steerer)
    scores = plan.shares[:, None, None] * plan.balanced_scores
    units = np.eye(16).reshape(16, 4, 4)
    assemblages = np.array(
        [compute_lossy_assemblage(unit, plan.directions, plan.efficiency) for unit in units]
    )
    operator = np.tensordot(plan.cells.compute_probabilities(assemblages), scores, 3).reshape(1, 4, 4)
    bound = compute_local_bound(plan.cells, plan.shares, plan.balanced_scores[None], 0) + STEERING_MARGIN
    operator[0, 0, 0] -= bound
    violation = (operator * compute_pauli_matrix(estimate.rho)).sum()
    return "steerable" if violation > estimate.region.compute_max_error(operator).item() else "undecided"


def check_design(one: xr.Dataset) -> dict[str, bool]:
    """Whether a stored plan's inequality holds, and its numbers follow."""
    plan, theta = load_plan(one), load_theta(one, read_array(one, "plan_steerer").item())
    sizes = np.append(compute_norms(plan.directions), plan.shares.sum())
    is_valid = (np.abs(sizes - 1) < CLAIM_TOLERANCE).all() and min(plan.shares.min(), plan.scores.min()) >= 0
    is_valid &= 0 < plan.efficiency <= 1 and np.array_equal(
        read_floats(one, "score", *COUNTS), plan.balanced_scores
    )
    if not (is_valid and plan.is_bounded_by(1, plan.imperfections.misalignment)):
        return {"the plan's bound": False}
    figures, angle = compute_plan_figures(plan, theta), read_floats(one, "tolerated_misalignment").item()
    return {
        name: math.isclose(read_floats(one, name).item(), value, rel_tol=_FIGURE_TOLERANCE, abs_tol=1e-5)
        for name, value in figures.items()
    } | {
        "tolerated_misalignment": 0 <= angle <= MAX_MISALIGNMENT
        and plan.is_bounded_by(figures["plan_score"], angle)
    }


def _check_critical_efficiency(one: xr.Dataset, states: States) -> bool:
    """For one number of settings."""
    m = int(one["plan_m"])
    names = {f"critical_{name}": name for name in ("efficiency", "directions", "witness", "offset")}
    witness = one[list(names)].isel(critical_setting=slice(m)).rename(names | {"critical_setting": "setting"})
    witness = witness.expand_dims("state").drop_attrs().assign_attrs(kind=kinds.CRITICAL_EFFICIENCY.name)
    return all(holds.all() for holds in check_critical_efficiency(witness, states).values())


def check_plan(one: xr.Dataset) -> dict[str, bool]:
    """The verdict and the critical efficiencies, which every plan has."""
    steerer = read_array(one, "plan_steerer").item()
    states = States.from_matrices(
        orient_states(read_matrices(one[["rho"]].expand_dims("state"), "rho"), steerer), safety_factor=1
    )
    claimed = one.isel(plan_m=read_floats(one, "critical_efficiency", "plan_m") != np.inf)
    return {
        "plan_verdict": read_array(one, "plan_verdict").item() in ("undecided", decide_at_efficiency(one)),
        "critical_efficiency": all(
            _check_critical_efficiency(claimed.isel(plan_m=index), states)
            for index in range(claimed.sizes["plan_m"])
        ),
    }
