"""The steering weight: the least 1 − Tr Z over local assemblages Z ≤ σ."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.inequality import compute_shortfall, evaluate_terms
from eprsteer.certificates.local_model import LocalModel, is_dominated, raise_into_cone
from eprsteer.certificates.measures.interface import MAX_PENALTY, Program
from eprsteer.certificates.spectra import compute_max_eigenvalue
from eprsteer.states.hermitian import get_matrix_size

slack_sign, uses_filter = 1, True


def formulate_program(sigma: Floats, probabilities: Floats, trace: Floats) -> Program:
    """The optimum is the weight minus 1. `trace` is at most d, so a shift of d + 1 leaves the center a margin of 1."""
    min_eigenvalues = -compute_max_eigenvalue(-sigma)
    return Program(sigma, -trace, 0.5 / min_eigenvalues.clip(1 / MAX_PENALTY), get_matrix_size(sigma) + 1)


def compute_lower_bound(
    assemblages: Assemblages, offset: Floats, terms: Floats, fixes_marginal: bool = False
) -> Floats:
    """With every F positive, a local Z ≤ σ has −y·Σz ≤ Σ F·Z ≤ Σ F·σ."""
    terms = raise_into_cone(terms)
    shortfall, error = compute_shortfall(assemblages, offset, terms, assemblages.marginal)
    value = (
        evaluate_terms(terms, assemblages.sigma)
        + np.einsum("nj,nj->n", shortfall, assemblages.marginal)
        + error
    )
    per_trace = -(offset[:, 0] if fixes_marginal else compute_max_eigenvalue(offset))
    return np.asarray(1 - value / np.where(per_trace > 0, per_trace, np.nan))


def compute_upper_bound(assemblages: Assemblages, model: LocalModel) -> Floats:
    traces = model.hidden_states[..., 0]
    local_part = (
        traces.sum(axis=1) - assemblages.imprecision - assemblages.safety_factor * EPSILON * traces.shape[1]
    )
    return np.where(is_dominated(assemblages, model), 1 - local_part, 1).clip(0, 1)
