"""The assemblages that certificates for given measurements refer to, as vectors (n, m, k, 4), or d² for a qudit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import EPSILON, States, compute_norms
from eprsteer.certificates.separable import compute_separable_g, is_product
from eprsteer.certificates.spectra import compute_negativity
from eprsteer.states.hermitian import get_matrix_size
from eprsteer.tolerances import VALID_STATE

MIN_PROBABILITY = 1e-14  # a smaller outcome probability is treated as zero


def compute_violations(elements: Floats, total: Floats) -> Floats:
    """The elements' negativity (n,), plus the largest distance of a setting's sum from `total` (n or 1, 4)."""
    distances = compute_norms(np.einsum("nxaj->nxj", elements) - total[:, None]).max(axis=1)
    return np.asarray(compute_negativity(elements).max(axis=(1, 2)) + get_matrix_size(elements) * distances)


@dataclass(frozen=True)
class Assemblages:
    sigma: Floats
    marginal: Floats  # (n, 4), ρ_B
    noise_probabilities: Floats  # (n, m, k): the noise assemblage is noise_probabilities · ρ_B
    imprecision: Floats  # (n,): a bound on each element's distance from that of an exact assemblage
    valid: Bools
    safety_factor: float  # as for `States`
    states: States | None = None  # None if only the assemblages were given, and for qudits

    @classmethod
    def from_members(cls, sigma: Floats, safety_factor: float = 2) -> Assemblages:
        marginal = sigma[:, 0].sum(axis=1)
        violations = compute_violations(sigma, marginal) + np.abs(marginal[:, 0] - 1)
        imprecision = violations + sigma.shape[-1] / 2 * safety_factor * EPSILON
        valid = violations <= 5 * sigma.shape[-1] * VALID_STATE
        return cls(sigma, marginal, sigma[..., 0].clip(0), imprecision, valid, safety_factor)

    @classmethod
    def from_measurements(cls, states: States, effects: Floats) -> Assemblages:
        violations = compute_violations(effects, np.eye(1, 4))
        imprecision = 2 * violations + 4 * states.negativity + 4 * states.safety_factor * EPSILON
        valid = states.valid & (violations <= 20 * VALID_STATE)
        sigma, probabilities = effects @ states.theta[:, None], effects[..., 0].clip(0)
        return cls(sigma, states.theta[:, 0], probabilities, imprecision, valid, states.safety_factor, states)

    def __len__(self) -> int:
        return len(self.sigma)

    def __getitem__(self, indices: Any) -> Assemblages:
        arrays = (
            self.sigma[indices],
            self.marginal[indices],
            self.noise_probabilities[indices],
            self.imprecision[indices],
            self.valid[indices],
        )
        return Assemblages(*arrays, self.safety_factor, self.states[indices] if self.states else None)

    def compute_model_free_g_bound(self) -> Floats:
        """The upper bound on g from separability. It equals g if Bob's state does not depend on Alice's outcome."""
        probabilities = self.sigma[..., 0] / self.marginal[:, None, None, 0]
        product_g = (
            np.where(
                self.noise_probabilities > MIN_PROBABILITY,
                1 - probabilities / self.noise_probabilities.clip(MIN_PROBABILITY),
                0,
            )
            .max(axis=(1, 2))
            .clip(0, 1)
        )
        if self.states:
            return np.where(is_product(self.states), product_g, compute_separable_g(self.states))
        product_members = probabilities[..., None] * self.marginal[:, None, None]
        distances = np.abs(self.sigma - product_members).max(axis=(1, 2, 3))
        is_own_noise = (self.noise_probabilities == self.sigma[..., 0].clip(0)).all(axis=(1, 2))
        return np.where(distances <= 2 * self.sigma.shape[-1] * EPSILON, product_g * ~is_own_noise, np.inf)
