"""The bracket that an inequality and a local model prove for a measure."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.evidence import validate_bounds
from eprsteer.certificates.local_model import DOMINATION_TOLERANCE, LocalModel
from eprsteer.certificates.measures.interface import Measure
from eprsteer.states.visibility import compute_reciprocal

_MAX_FINE_ROWS = 128  # settings × (outcomes − 1) up to which the tolerance is the fine one


def get_bracket_tolerance(settings: int, outcomes: int) -> float:
    """The width up to which a bracket counts as converged."""
    return 1e-6 if settings * (outcomes - 1) <= _MAX_FINE_ROWS else 1e-3


def prove_lower_bound(measure: Measure, assemblages: Assemblages, offset: Floats, terms: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(np.fmax(measure.compute_lower_bound(assemblages, offset, terms), 0))


def prove_upper_bound(
    measure: Measure, assemblages: Assemblages, model: LocalModel, target: Floats
) -> Floats:
    """From the model or, where its bound exceeds `target`, from separability."""
    with np.errstate(all="ignore"):  # a pure ρ_B has no filter
        bound = measure.compute_upper_bound(assemblages, model)
        if len(indices := np.flatnonzero(~(bound <= target))):
            g = assemblages[indices].compute_model_free_g_bound()
            bound[indices] = np.fmin(bound[indices], np.where(g <= 1, 0, np.inf) if measure.slack_sign else g)
    return bound


def validate_consistency(measure: Measure, lower: Floats, upper: Floats, terms: Floats | None) -> None:
    """Raise if `lower` exceeds `upper` by more than a model can gain from the tolerance in Z ≤ σ."""
    if measure.slack_sign > 0 and terms is not None:
        upper = upper + 2 * DOMINATION_TOLERANCE * np.abs(terms).sum(axis=(1, 2, 3))
    validate_bounds(compute_reciprocal(upper), compute_reciprocal(lower))
