"""The assemblage that explains a steering experiment's counts best: positive, and without signalling.

It maximizes the likelihood times Π det(σ_a|x)^h. That keeps every probability above 0, as if each had been seen about h
times more (hedged maximum likelihood: Blume-Kohout, PRL 105, 200504). The detectors' imbalance on each axis is fitted
too, and the same kind of barrier keeps it within its limit.
"""

import numpy as np
from scipy.linalg import block_diag

from eprsteer.arrays import Floats
from eprsteer.experiment.cells import Cells
from eprsteer.experiment.checker.misfit import Fit
from eprsteer.experiment.imperfections import RESULTS

_BARRIER_WEIGHT = 0.5
_MAX_EVENTS = 1e10  # more count as this many, or an empty outcome would be lost in rounding
_RIDGE = 1e-13  # keeps the Newton step regular where one outcome is empty and the others are not
# The counts are phased in by this factor at a time, which keeps the steps off the cone's boundary.
_GROWTH = 10
_MAX_STEPS = 40  # at each size
_STEP_LENGTHS = np.append(0.5 ** np.arange(20), 0)
_METRIC = np.array([1.0, -1, -1, -1])


class _Likelihood:
    """Its parameters (..., count) are the assemblage, flattened, and then each axis's imbalance over the limit."""

    def __init__(self, cells: Cells, outcome_count: int, max_imbalance: float) -> None:
        m, k, axis = cells.settings, outcome_count, cells.axis
        self._cells, self._shape, self._max_imbalance = cells, (m, k, 4), max_imbalance
        self._size, self._axis = m * k * 4, axis
        self._cell_parameters = np.column_stack(
            [4 * k * cells.setting[:, None] + np.arange(4 * k), self._size + axis]
        )
        # The changes that keep the trace, and keep the settings' sums equal.
        within = np.kron(np.kron(np.eye(m), np.eye(k)[:, 1:] - np.eye(k)[:, :1]), np.eye(4))
        common = np.kron(np.ones((m * k, 1)), np.eye(4)[:, 1:])
        self._basis = block_diag(np.hstack([within, common]), np.eye(axis.max() + 1))
        self.start = np.append(np.tile([1 / k, 0, 0, 0], m * k), np.zeros(axis.max() + 1))

    def to_fit(self, parameters: Floats) -> Fit:
        sigma = parameters[..., : self._size].reshape(*parameters.shape[:-1], *self._shape)
        return Fit(sigma, self._max_imbalance * parameters[..., self._size + self._axis])

    def evaluate(self, counts: Floats, parameters: Floats) -> Floats:
        """−∞ outside the cone and the limits."""
        fit, leading = self.to_fit(parameters), parameters.shape[:-1]
        determinants = np.minimum(fit.sigma**2 @ _METRIC, fit.sigma[..., 0]).reshape(*leading, -1)
        barriers = np.concatenate([determinants, 1 - parameters[..., self._size :] ** 2], axis=-1)
        value = (counts * np.log(fit.compute_probabilities(self._cells).clip(1e-300))).sum(axis=(-3, -2, -1))
        value += _BARRIER_WEIGHT * np.log(barriers.clip(1e-300)).sum(axis=-1)
        return np.where((barriers > 0).all(axis=-1), value, -np.inf)

    def compute_newton_step(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """The Gauss-Newton step (n, count), and twice the gain that it expects."""
        (n, cell_count, k, _), fit = counts.shape, self.to_fit(parameters)
        by_element = self._cells.projectors[:, None] / self._cells.compute_probabilities(fit.sigma)[..., None]
        of_sigma = (by_element[..., None, :] * np.eye(k)[:, None, :, None]).reshape(*counts.shape, 4 * k)
        of_imbalance = self._max_imbalance * RESULTS / (1 + fit.imbalance[..., None, None] * RESULTS)
        slopes = np.concatenate([of_sigma, np.broadcast_to(of_imbalance, counts.shape)[..., None]], axis=-1)
        slopes -= np.einsum("ncab,ncabi->nci", fit.compute_probabilities(self._cells), slopes)[
            :, :, None, None
        ]
        weighted = (counts[..., None] * slopes).reshape(n, cell_count, 2 * k, -1)

        determinants, relative = (fit.sigma**2 @ _METRIC).reshape(n, -1, 1), parameters[:, self._size :]
        inverses = (fit.sigma * _METRIC).reshape(n, -1, 4) / determinants
        gradient = 2 * _BARRIER_WEIGHT * np.hstack([inverses.reshape(n, -1), -relative / (1 - relative**2)])
        hessian = np.zeros((n, gradient.shape[1], gradient.shape[1]))
        elements, axes = np.arange(self._size).reshape(-1, 4), np.arange(self._size, gradient.shape[1])
        barrier = (
            2 * inverses[..., None] * inverses[..., None, :] - np.diag(_METRIC) / determinants[..., None]
        )
        hessian[:, elements[..., None], elements[:, None]] = 2 * _BARRIER_WEIGHT * barrier
        hessian[:, axes, axes] = 2 * _BARRIER_WEIGHT * (1 + relative**2) / (1 - relative**2) ** 2
        indices, all_rows = self._cell_parameters, slice(None)
        np.add.at(gradient, (all_rows, indices), weighted.sum(axis=2))  # type: ignore[arg-type]
        blocks = weighted.mT @ slopes.reshape(weighted.shape)
        np.add.at(hessian, (all_rows, indices[..., None], indices[:, None]), blocks)  # type: ignore[arg-type]

        gradient, hessian = gradient @ self._basis, self._basis.T @ hessian @ self._basis
        step = np.linalg.solve(hessian * (1 + _RIDGE * np.eye(gradient.shape[1])), gradient[..., None])[
            ..., 0
        ]
        return step @ self._basis.T, (step * gradient).sum(axis=1)


def fit_assemblages(cells: Cells, counts: Floats, max_imbalance: float) -> Fit:
    """One for each of n sets of counts (n, cells, k, 2)."""
    likelihood, event_counts = _Likelihood(cells, counts.shape[2], max_imbalance), counts.sum(axis=(1, 2, 3))
    parameters, size = np.tile(likelihood.start, (len(counts), 1)), float(len(likelihood.start))
    while True:
        scaled = counts * (size / event_counts.clip(1)).clip(max=1)[:, None, None, None]
        for _ in range(_MAX_STEPS):
            step, gain = likelihood.compute_newton_step(scaled, parameters)
            trials = parameters + np.multiply.outer(_STEP_LENGTHS, step)
            parameters = trials[likelihood.evaluate(scaled, trials).argmax(axis=0), np.arange(len(counts))]
            if gain.max() < 1e-3:
                break
        if size >= min(float(event_counts.max()), _MAX_EVENTS):
            return likelihood.to_fit(parameters)
        size = min(size * _GROWTH, _MAX_EVENTS)


def fit_maximum_likelihood(cells: Cells, counts: Floats, max_imbalance: float) -> Fit:
    """With so little hedging that it adds nothing to the misfit."""
    sigma, imbalance = fit_assemblages(cells, 100 * counts[None], max_imbalance)
    return Fit(sigma[0], imbalance[0])
