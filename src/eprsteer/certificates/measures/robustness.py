"""The steering robustness: the least Tr Z − 1 over local assemblages Z ≥ σ."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.inequality import compute_shortfall, evaluate_terms
from eprsteer.certificates.local_model import LocalModel, raise_into_cone, sum_hidden_states
from eprsteer.certificates.measures.interface import Program
from eprsteer.certificates.spectra import compute_max_eigenvalue, compute_negativity, make_identity

slack_sign, uses_filter = -1, False


def formulate_program(sigma: Floats, probabilities: Floats, trace: Floats) -> Program:
    """The optimum is the robustness plus 1."""
    return Program(sigma, make_identity(sigma), np.ones_like(probabilities[:1]), center_shift=-0.5)


def compute_lower_bound(
    assemblages: Assemblages, offset: Floats, terms: Floats, fixes_marginal: bool = False
) -> Floats:
    """With every F negative, a local Z ≥ σ has y·Σz ≥ −Σ F·Z ≥ −Σ F·σ."""
    terms = -raise_into_cone(-terms)
    shortfall, error = compute_shortfall(
        assemblages, offset, terms, make_identity(offset).repeat(len(terms), axis=0)
    )
    per_trace = (offset[:, 0] if fixes_marginal else compute_max_eigenvalue(offset)) + shortfall[:, 0] + error
    return np.asarray(
        (-evaluate_terms(terms, assemblages.sigma) - error) / np.where(per_trace > 0, per_trace, np.nan) - 1
    )


def compute_upper_bound(assemblages: Assemblages, model: LocalModel) -> Floats:
    """Where Z falls short of σ, further hidden states I/d make up the deficit at all settings at once."""
    local, total, rounding = sum_hidden_states(assemblages, model.hidden_states, model.strategies)
    error = (assemblages.imprecision + rounding)[:, None, None, None] * make_identity(total)
    deficit = compute_negativity(local - assemblages.sigma - error)
    bound = total[:, 0] + deficit.sum(axis=2).max(axis=1) + rounding + assemblages.imprecision - 1
    return np.where(np.isfinite(bound), bound.clip(0), np.inf)
