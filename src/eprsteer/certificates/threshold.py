"""Check that the bracket of `threshold` and its number of changes follow from the bounds of its end states."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.certificates.algebra import States
from eprsteer.certificates.separable import compute_separable_g, has_residual_entanglement
from eprsteer.results import kinds, parts
from eprsteer.results.variables import read_array, read_floats, read_matrices
from eprsteer.states.batch import orient_states
from eprsteer.states.visibility import compute_reciprocal


def decide_end_states(result: xr.Dataset) -> NDArray[Any]:
    """The verdicts that the bounds of `classify` prove, or those of `visibility` for its directions."""
    states = States.from_matrices(
        orient_states(read_matrices(result, "rho"), str(read_array(result, "steering_party", "state")[0]))
    )
    lower, upper = (read_floats(result, name, "state") for name in ("lower", "upper"))
    lower = np.maximum(lower, compute_reciprocal(compute_separable_g(states)))
    has_model = np.where(has_residual_entanglement(states), lower > 1, lower >= 1)
    verdicts = np.select([upper < 1, has_model], ["steerable", "unsteerable"], "undecided")
    if kinds.CLASSIFY.is_kind_of(result):
        verdicts[read_array(result, "verdict", "state") != verdicts] = "undecided"
    return verdicts


def extract_end_states(result: xr.Dataset) -> xr.Dataset:
    """A threshold's states, as a result of `classify` or of `visibility`."""
    kind = kinds.CLASSIFY if parts.DECISION.is_declared_in(result) else kinds.VISIBILITY
    return kind.declare(result.drop_vars(["lower", "upper"]).rename(end_lower="lower", end_upper="upper"))


def check_threshold(result: xr.Dataset) -> dict[str, bool]:
    """Whether each claim holds, given the bounds of its end states."""
    lower, upper, change_count = (read_floats(result, name).item() for name in ("lower", "upper", "changes"))
    parameters, verdicts = (
        read_floats(result, "parameter", "state"),
        decide_end_states(extract_end_states(result)),
    )
    if len(parameters) % 2:
        return {"the threshold": False}
    is_steerable, is_decided = (
        (verdicts == "steerable").reshape(-1, 2),
        (verdicts != "undecided").reshape(-1, 2),
    )
    if parts.END_VERDICTS.is_declared_in(result):
        # Only a single bracket may be open.
        is_count_correct = change_count == len(is_decided) * is_decided.all() and (
            is_decided.all() or len(verdicts) == 2
        )
        is_count_correct &= (is_steerable[1:, 0] == is_steerable[:-1, 1]).all()
        checks = {"end_verdict": bool((read_array(result, "end_verdict", "state") == verdicts).all())}
    else:  # format 2 stores only the first change and, for m settings, required no local model at the other end
        is_decided[:] = not parts.DECISION.is_declared_in(result) or "undecided" not in read_array(
            result, "verdict", "state"
        )
        is_count_correct, checks = change_count >= 1 and is_decided.all(), {}
    bounds = np.where(is_decided[0], parameters[:2], [-np.inf, np.inf])
    is_bracket = (np.diff(parameters) >= 0).all() and (is_steerable.sum(axis=1) == 1).all()
    return checks | {
        "the threshold": bool(is_bracket and bounds.tolist() == [lower, upper]),
        "changes": bool(is_count_correct),
    }
