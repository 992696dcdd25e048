"""The public call for the critical radius."""

from collections import deque
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes
from eprsteer.certificates.algebra import States
from eprsteer.certificates.evidence import Evidence
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import create_result, joined
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.multistart import optimize_per_setting_count
from eprsteer.search.radius.bracket import Bracket
from eprsteer.states.batch import orient_states, to_matrices
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.verdicts.convergence import warn_unconverged
from eprsteer.verdicts.efficiency import parse_efficiency
from eprsteer.verdicts.proposals import build_witnesses, narrow_bracket

_INITIAL_SETTING_COUNT = 3  # enough for a bracket if one setting is the best of all
_DEFAULT_WIDTH, _DEFAULT_LOSSY_WIDTH = 0.003, 0.005
_NO_CORRELATION = 1e-12
_ROUNDED_EIGENVALUE = 1e-14  # the checker has charged for a negative eigenvalue up to this


def _compute_radius_variables(
    rho: Complexes, form: CanonicalForm, width: float, efficiency: float
) -> dict[str, Any]:
    """Narrow the bracket of one state to `width`, or as far as the effort and its rounding allow."""
    evidence = Evidence(States.from_matrices(rho))
    slack = form.slack[0] if evidence.states.negativity[0] > _ROUNDED_EIGENVALUE else 0.0

    def get_bounds() -> tuple[float, float]:
        """The checker's bounds, widened by as much as the matrix is known to be inexact."""
        g_lower, g_upper = (evidence.proof.g - slack, compute_reciprocal(evidence.lower) + slack)
        return compute_reciprocal(g_upper).item(), compute_reciprocal(g_lower).item()

    def compute_targets(bracket: Bracket) -> tuple[float, float]:
        lower, upper = get_bounds()
        target_lower = min(upper, 1 / max(bracket.witness.estimate - slack, 1e-300)) - width
        below = 0 if lower >= target_lower else 1 / max(target_lower, 1e-3) - slack
        expected_lower = max(lower, 1 / (bracket.ensemble.estimate + slack))
        return below, 1 / (expected_lower + width) + slack

    def is_reached() -> bool:
        lower, upper = get_bounds()
        return upper <= lower + width

    if efficiency < 1:
        from eprsteer.verdicts.lossy_radius import narrow_lossy_bracket  # only this needs SciPy

        evidence = narrow_lossy_bracket(evidence, form, efficiency, width, slack)
    else:
        (best,) = deque(optimize_per_setting_count(form, _INITIAL_SETTING_COUNT), 1)
        evidence.add(build_witnesses(form, best, np.array([0])))
    if efficiency == 1 and not is_reached() and np.abs(form.t).max() > _NO_CORRELATION:
        for certificate in narrow_bracket(form, 0, evidence.states.theta[0, 0, 0], 0.0, compute_targets):
            evidence.add(certificate)
            if is_reached():
                break
    lower, upper = get_bounds()
    return evidence.build_variables() | {
        "lower": ("state", [lower]),
        "upper": ("state", [upper]),
        "reached": ("state", [is_reached()]),
    }


def critical_radius(
    rho: Any, width: float | None = None, *, steerer: str = "alice", efficiency: float = 1
) -> xr.Dataset:
    """Proven bounds on R, the visibility against all projective measurements: ρ is unsteerable iff R ≥ 1.

    Returns `lower` and `upper` with their certificates, `rho`, and `reached`: whether upper − lower ≤ width.
    The effort is bounded, so a width below about 0.0015 R may not be reached, which a warning reports.

    With an `efficiency` below 1, the steering party reports no click with the remaining probability (docs/loss.md).
    The default `width` is 0.003 without loss, and 0.005 with loss, where the least is typically 0.003 R.

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> result = critical_radius(singlet, width=0.01)
    >>> result.lower.item() <= 0.5 <= result.upper.item(), result.reached.item()
    (True, True)
    >>> result = critical_radius(singlet, efficiency=0.6)
    >>> result.lower.item() <= 1 - 0.6 / 2 <= result.upper.item(), result.reached.item()
    (True, True)
    """
    efficiency = parse_efficiency(efficiency)
    if width is None:
        width = _DEFAULT_WIDTH if efficiency == 1 else _DEFAULT_LOSSY_WIDTH
    if isinstance(width, bool) or not (isinstance(width, Real) and 0 < width < np.inf):
        raise InputError(f"width must be a positive number, not {width!r}")
    matrices = to_matrices(rho)
    states = orient_states(matrices, steerer)
    forms = compute_canonical_form(states)

    def bracket_state(one: slice) -> xr.Dataset:
        variables = _compute_radius_variables(states[one], forms[one], float(width), efficiency) | {
            "rho": build_states_variable(matrices[one])
        }
        return create_result(kinds.CRITICAL_RADIUS, variables, steerer, width=float(width))

    radii = joined(map_chunks(bracket_state, len(states), 1, "critical radius"))
    reached, lower, upper = (radii[name].values for name in ("reached", "lower", "upper"))
    warn_unconverged("critical radius", "reached", reached, lower, upper, float(width))
    return radii
