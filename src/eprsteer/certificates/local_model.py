"""Check a local-hidden-state model for an assemblage. Each measure derives its upper bound from this.

Hidden states z_λ in the cone give the assemblage Z_a|x = Σ z_λ over the strategies λ with λ(x) = a. The
outcome −1 means a random outcome, drawn with the noise probabilities.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.certificates.algebra import (
    EPSILON,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
    compute_norms,
)
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.spectra import compute_max_eigenvalue as compute_max_eigenvalue
from eprsteer.certificates.spectra import compute_negativity, is_positive, make_identity
from eprsteer.states.hermitian import build_sandwich_maps, to_operators
from eprsteer.states.qudits import NULL_EIGENVALUE

# For a rank-deficient member, Z ≤ σ has no slack for rounding, so Z may exceed σ by this multiple of ρ_B.
DOMINATION_TOLERANCE = 1e-11
# A qudit's ρ_B often has an eigenvalue that magnifies rounding beyond that. The tolerance then follows, up to this.
_MAX_QUDIT_TOLERANCE = 1e-9


class LocalModel(NamedTuple):
    hidden_states: Floats  # (n, strategies, 4)
    strategies: Ints  # (n or 1, strategies, m)
    visibility: Floats  # (n,), at which the model holds; 1 for a measure with slacks

    def select(self, indices: Ints) -> LocalModel:
        strategies = self.strategies if len(self.strategies) == 1 else self.strategies[indices]
        return LocalModel(self.hidden_states[indices], strategies, self.visibility[indices])


def raise_into_cone(vectors: Floats) -> Floats:
    """Add to each vector the least multiple of the identity that makes it positive."""
    raised = vectors.copy()
    if vectors.shape[-1] == 4:
        raised[..., 0] = np.maximum(vectors[..., 0], compute_norms(vectors[..., 1:]))
    else:
        raised[..., 0] += compute_negativity(vectors)
    return raised


def sum_hidden_states(
    assemblages: Assemblages, hidden_states: Floats, strategies: Ints
) -> tuple[Floats, Floats, Floats]:
    """Z (n, m, k, 4) and Σz, with the hidden states raised into the cone; and the rounding error (n,) of these sums."""
    n, m, k = assemblages.noise_probabilities.shape
    strategies = strategies[:1] if strategies.strides[0] == 0 else strategies
    deterministic = strategies[..., None] == np.arange(k)
    one_hot = np.concatenate([deterministic, ~deterministic.any(axis=3, keepdims=True)], axis=3).reshape(
        len(strategies), -1, m * (k + 1)
    )
    sums = (one_hot.astype(float).mT @ raise_into_cone(hidden_states)).reshape(n, m, k + 1, -1)
    total = sums[:, 0].sum(axis=1)
    rounding = (
        assemblages.safety_factor * EPSILON * (hidden_states.shape[1] + 2 * total.shape[1] - 4) * total[:, 0]
    )
    return sums[:, :, :k] + assemblages.noise_probabilities[..., None] * sums[:, :, k:], total, rounding


def _apply_qudit_filter(assemblages: Assemblages) -> tuple[Floats, Floats, Floats]:
    """The filter leaves the kernel of a singular ρ_B as it is. A model is then for the members' part on the support."""
    n, dimension = assemblages.marginal.shape
    members = assemblages.sigma.reshape(n, -1, dimension)
    values, vectors = np.linalg.eigh(
        to_operators(np.where(assemblages.valid[:, None], assemblages.marginal, 0))
    )
    size = values.shape[1]
    values = np.where(is_null := values < size * NULL_EIGENVALUE, 1, values)
    inverse_root = vectors / np.sqrt(values[:, None]) @ vectors.conj().mT
    bob_filter = build_sandwich_maps(inverse_root, inverse_root)
    error = (
        (4 * dimension * assemblages.safety_factor * EPSILON + 2 * assemblages.imprecision)
        * size
        / values.min(axis=1)
    )
    if len(rows := np.flatnonzero(is_null[:, 0])):
        support = (~is_null[rows, None] * vectors[rows]) @ vectors[rows].conj().mT
        outside = compute_norms(members[rows] - members[rows] @ build_sandwich_maps(support, support)).max(
            axis=1
        )
        error[rows[~(outside <= DOMINATION_TOLERANCE)]] = np.inf
    return bob_filter, (members @ bob_filter).reshape(assemblages.sigma.shape), error


def apply_filter(assemblages: Assemblages) -> tuple[Floats, Floats, Floats]:
    """Bob's filter, the assemblages after it, and the error (n,) of their members."""
    if assemblages.marginal.shape[1] > 4:
        return _apply_qudit_filter(assemblages)
    bob_filter = build_inverse_boost(assemblages.marginal)
    sigma = (assemblages.sigma.reshape(len(bob_filter), -1, 4) @ bob_filter).reshape(assemblages.sigma.shape)
    return (
        bob_filter,
        sigma,
        (8 * assemblages.safety_factor * EPSILON + assemblages.imprecision)
        / compute_min_marginal_eigenvalue(assemblages.marginal[:, None]),
    )


def is_dominated(assemblages: Assemblages, model: LocalModel) -> Bools:
    """Whether Z ≤ σ."""
    bob_filter, sigma, error = apply_filter(assemblages)
    local, _, rounding = sum_hidden_states(assemblages, model.hidden_states @ bob_filter, model.strategies)
    tolerance: Floats | float = DOMINATION_TOLERANCE
    if sigma.shape[-1] > 4:
        tolerance = (4 * error / assemblages.safety_factor).clip(DOMINATION_TOLERANCE, _MAX_QUDIT_TOLERANCE)
    allowance = (tolerance - error - rounding)[:, None, None, None] * make_identity(sigma)
    return np.asarray(is_positive(sigma - local + allowance).all(axis=(1, 2)))
