"""From an estimate to its level in the hierarchy of correlations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import States
from eprsteer.certificates.hierarchy import decide_hierarchy, validate_levels
from eprsteer.results import kinds
from eprsteer.results.dataset import Result, stack_steerers
from eprsteer.search.chsh import find_chsh_directions
from eprsteer.states.batch import STEERERS
from eprsteer.states.estimate import Estimate
from eprsteer.verdicts.classify import classify_estimate


def build_level_variables(estimate: Estimate, verdicts: NDArray[Any], efficiency: Floats) -> dict[str, Any]:
    """The variables of the part `hierarchy`, from both directions' verdicts (n, 2) and efficiencies (2,)."""
    states = States.from_matrices(estimate.states)
    directions = find_chsh_directions(states.theta, efficiency)
    claims = decide_hierarchy(
        states, estimate, verdicts, np.broadcast_to(efficiency, verdicts.shape), directions
    )
    validate_levels(claims, verdicts)
    return {name: ("state", column) for name, column in claims.items()} | {
        "chsh_directions": (("state", "chsh_setting", "axis"), directions)
    }


def classify_estimate_hierarchy(estimate: Estimate, efficiency: tuple[float, float] = (1.0, 1.0)) -> Result:
    """The result of `classify_hierarchy` for a repaired estimate, at Alice's and Bob's `efficiency`."""
    result = stack_steerers(
        *(classify_estimate(estimate, *each) for each in zip(STEERERS, efficiency, strict=True))
    )
    levels = build_level_variables(estimate, result["verdict"].values, np.array(efficiency))
    return kinds.HIERARCHY.declare(Result(levels | dict(result.data_vars), result.coords))
