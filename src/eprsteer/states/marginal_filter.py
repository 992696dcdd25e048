"""Bob's filter on assemblages, which makes ρ_B = I/d for the solver, and the way back for its solutions."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.states.filter import compute_marginal_filters
from eprsteer.states.frames import transform_hidden_states, transform_witnesses
from eprsteer.states.hermitian import build_sandwich_maps, to_components, to_operators
from eprsteer.states.qudits import NULL_EIGENVALUE


class QubitFilter:
    def __init__(self, marginal: Floats) -> None:
        self._marginal, self._boost = marginal, compute_marginal_filters(marginal)
        self.kernel = np.zeros_like(marginal)

    def filter_members(self, sigma: Floats, probabilities: Floats) -> Floats:
        return np.asarray((sigma.reshape(len(sigma), -1, 4) @ self._boost).reshape(sigma.shape))

    def restore_witnesses(self, rows: Floats) -> None:
        transform_witnesses(self._boost, rows)

    def restore_hidden_states(self, scales: Floats, hidden_states: Floats) -> None:
        transform_hidden_states(self._boost, self._marginal[:, 0] * scales, hidden_states)


class QuditFilter:
    """A singular ρ_B is inverted on its support, and its kernel is filled with noise, which no measure depends on."""

    def __init__(self, marginal: Floats) -> None:
        values, vectors = np.linalg.eigh(to_operators(marginal))
        size = values.shape[1]
        is_null = (values < size * NULL_EIGENVALUE)[:, None]
        roots = np.sqrt(np.where(is_null, 1, values[:, None]))
        inverse_root, root, kernel = (
            np.stack([~is_null / roots, ~is_null * roots, is_null]) * vectors @ vectors.conj().mT
        )
        self._forward, self._backward = (
            build_sandwich_maps(inverse_root, inverse_root),
            build_sandwich_maps(root, root),
        )
        self.kernel = to_components(kernel) / size  # (n, D): its projector

    def filter_members(self, sigma: Floats, probabilities: Floats) -> Floats:
        filtered = (sigma.reshape(len(sigma), -1, sigma.shape[-1]) @ self._forward).reshape(sigma.shape)
        if self.kernel.any():
            filtered += probabilities[..., None] * self.kernel[:, None, None]
        return np.asarray(filtered)

    def restore_witnesses(self, rows: Floats) -> None:
        rows[:] = rows @ self._forward

    def restore_hidden_states(self, scales: Floats, hidden_states: Floats) -> None:
        hidden_states[:] = hidden_states @ (scales[:, None, None] * self._backward)


def create_filter(marginal: Floats) -> QubitFilter | QuditFilter:
    """For ρ_B (n, D). Its `restore` methods work in place."""
    return QubitFilter(marginal) if marginal.shape[1] == 4 else QuditFilter(marginal)
