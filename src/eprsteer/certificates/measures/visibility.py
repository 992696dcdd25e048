"""The visibility: the largest η at which ησ + (1 − η) q ρ_B has a local model. The bounds are on g = 1/η."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import MIN_PROBABILITY, Assemblages
from eprsteer.certificates.inequality import compute_shortfall, evaluate_terms
from eprsteer.certificates.local_model import LocalModel, apply_filter, sum_hidden_states
from eprsteer.certificates.measures.interface import MAX_PENALTY, Program
from eprsteer.certificates.spectra import compute_max_eigenvalue, make_identity

slack_sign, uses_filter = 0, True


def formulate_program(sigma: Floats, probabilities: Floats, trace: Floats) -> Program:
    identity = make_identity(sigma)
    return Program(
        sigma - probabilities[..., None] * identity, identity, 1 / probabilities.clip(1 / MAX_PENALTY)
    )


def compute_lower_bound(assemblages: Assemblages, offset: Floats, terms: Floats) -> Floats:
    """The inequality's value falls linearly in η from its value on the noise, and is 0 at η = 1/g."""
    shortfall, error = compute_shortfall(assemblages, offset, terms, assemblages.marginal)
    on_noise = np.einsum("nxa,nxaj,nj->n", assemblages.noise_probabilities, terms, assemblages.marginal)
    at_zero = np.einsum("nj,nj->n", offset + shortfall, assemblages.marginal) + on_noise + error
    return np.asarray(
        (on_noise - evaluate_terms(terms, assemblages.sigma) - error) / np.where(at_zero > 0, at_zero, np.nan)
    )


def compute_upper_bound(assemblages: Assemblages, model: LocalModel) -> Floats:
    """The model's residual at a setting is made up by hidden states that answer the other settings at random."""
    (bob, sigma, error), visibility, noise = (
        apply_filter(assemblages),
        model.visibility,
        assemblages.noise_probabilities,
    )
    local, total, rounding = sum_hidden_states(assemblages, model.hidden_states @ bob, model.strategies)
    eta = visibility[:, None, None, None]
    # After the filter, ρ_B is the identity on its support.
    marginal = make_identity(total) if total.shape[1] == 4 else (assemblages.marginal[:, None] @ bob)[:, None]
    excess = compute_max_eigenvalue(
        local - eta * sigma + noise[..., None] * (eta * marginal - total[:, None, None])
    )
    relative = (excess + (visibility * error + rounding)[:, None, None]) / noise
    correction = np.where(
        noise > MIN_PROBABILITY, relative, np.where(local[..., 0] > MIN_PROBABILITY, np.inf, 0)
    ).max(axis=2)
    g = (compute_max_eigenvalue(total) + correction.sum(axis=1)) / visibility + error + rounding
    return np.where((g > 0) & (visibility > 0), g, np.inf)
