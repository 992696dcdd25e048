"""The evidence per event that gains F = score − 1 earn from predicted probabilities q, and its quadratic model.

It is Σ share·q·ln(1 + weight·F) at the worst detector imbalance on each axis. That minimum is taken over a few points,
each an imbalance with a mean of Bob's results.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from eprsteer.arrays import Floats
from eprsteer.experiment.cells import Cells, make_membership
from eprsteer.experiment.checker.e_value import FIVE_SIGMA, STAKES, ConfidenceRegion
from eprsteer.experiment.imperfections import compute_importance_weights, make_interpolation

MIN_EVIDENCE = 1e-12  # per event; less is rounding
_STAKE = STAKES[0]
_RIDGE = 1e-6  # added to q in the Hessian
_DAMPING = 0.1  # the weight of the inactive points in the Hessian
_MIN_SHARE = 1e-3  # in the scaling of the quadratic model
# By chance the evidence differs between the points, and the test takes the least. This is the price of that variance.
_VARIANCE_PENALTY = 1.5


class Step(NamedTuple):
    change: Floats  # of the gains
    constraint_multipliers: Floats
    point_weights: Floats  # (points, axes), which sum to 1 on each axis


def _solve_least_distance(matrix: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """The shortest z with matrix·z ≤ limits, and the multipliers (Lawson and Hanson's reduction to NNLS)."""
    norms = np.linalg.norm(matrix, axis=1).clip(1e-100)
    system = -np.vstack([matrix.T, limits]) / norms
    solution = nnls(system, np.append(np.zeros(matrix.shape[1]), 1), maxiter=50 * len(limits))[0]
    fitted = system @ solution
    residual = max(1 - fitted[-1], 1e-15)  # rounding can make it negative where cells are nearly empty
    return fitted[:-1] / residual, solution / norms / residual


class Objective:
    """Gains have the shape (nodes, cells, k, 2)."""

    def __init__(
        self, cells: Cells, shares: Floats, predicted: Floats, max_imbalance: float, node_count: int
    ) -> None:
        self._shares, self._axis = shares, cells.axis
        self._weighted, self._membership = shares[:, None, None] * predicted, make_membership(self._axis)
        self._axis_shares = (self._membership @ shares).clip(_MIN_SHARE)
        self._penalty = _VARIANCE_PENALTY / np.sqrt(self._axis_shares)[self._axis, None, None]
        positions = np.linspace(-1, 1, max(2, 2 * node_count - 1)).repeat(2) if max_imbalance else np.zeros(1)
        self._sides = np.resize([-1, 1], (len(positions), 1))
        self._imbalances = max_imbalance * positions[:, None]
        self._interpolation = make_interpolation(positions, node_count)[:, :, None, None, None]
        self.uniform_weights = np.full((len(positions), len(self._membership)), 1 / len(positions))

    def set_experiment_size(self, evidence: float) -> None:
        """Take the confidence intervals of an experiment that reaches 5σ at this evidence per event."""
        level = -np.log(FIVE_SIGMA)
        region = ConfidenceRegion.from_counts(self._weighted * level / max(evidence, MIN_EVIDENCE), level)
        means = (region.centers + self._sides * region.radii).clip(-1, 1)
        weights = _STAKE * compute_importance_weights(self._imbalances, means)
        self._jacobian = self._interpolation * weights[:, None]  # (points, nodes, cells, 1, 2)

    def _compute_factors(self, gains: Floats) -> Floats:
        """(..., points, cells, k, 2)."""
        return np.asarray(1 + (self._jacobian * gains[..., None, :, :, :, :]).sum(axis=-4))

    def _sum_by_axis(self, log_factors: Floats) -> Floats:
        return np.asarray((self._weighted * log_factors).sum(axis=(-2, -1)) @ self._membership.T)

    def shrink_into_domain(self, gains: Floats) -> Floats:
        """Scale the gains down until every factor is at least 1 − stake."""
        return np.asarray(gains / max(1, (1 - self._compute_factors(gains).min()) / _STAKE))

    def evaluate(self, gains: Floats) -> Floats:
        log_factors = np.log(self._compute_factors(gains).clip(1e-300))
        variance = (self._penalty * self._weighted * log_factors.var(axis=-4)).sum(axis=(-3, -2, -1))
        return np.asarray(self._sum_by_axis(log_factors).min(axis=-2).sum(axis=-1) - variance / 2)

    def compute_prediction_gradient(self, gains: Floats, point_weights: Floats) -> Floats:
        """The gradient (cells, k, 2) in share·q."""
        log_factors = np.log(self._compute_factors(gains))
        active = np.einsum("pc,pcab->cab", point_weights[:, self._axis], log_factors)
        return np.asarray(active - self._penalty * log_factors.var(axis=0) / 2)

    def compute_step(self, gains: Floats, constraints: Floats, point_weights: Floats) -> Step:
        """Maximize the quadratic model subject to constraint·gains ≤ 0 for the `constraints` (count, *gains.shape)."""
        factors = self._compute_factors(gains)
        slopes, log_factors = self._jacobian / factors[:, None], np.log(factors)
        centered, penalty = slopes - slopes.mean(axis=0), self._penalty * self._weighted / len(factors)
        gradient = -penalty * np.einsum("pcab,pncab->ncab", log_factors - log_factors.mean(axis=0), centered)
        curvature = self._weighted + _RIDGE * self._shares.clip(_MIN_SHARE)[:, None, None]
        curvature = (
            curvature * (point_weights + _DAMPING * self.uniform_weights)[:, None, self._axis, None, None]
        )
        hessian = np.einsum("pncab,pmcab->cabnm", slopes * curvature, slopes)
        hessian += np.einsum("pncab,pmcab->cabnm", centered * penalty, centered)
        whitening = np.linalg.inv(np.linalg.cholesky(hessian))

        def whiten(rows: Floats) -> Floats:
            """Append a column for each axis: its epigraph variable, at most its evidence at every point."""
            whitened = np.einsum("cabnm,rmcab->rncab", whitening, rows).reshape(len(rows), gains.size)
            return np.hstack([whitened, np.zeros((len(rows), len(self._membership)))])

        evidence, scales = self._sum_by_axis(log_factors), np.sqrt(self._axis_shares)
        by_axis = (slopes * self._weighted)[:, None] * self._membership[None, :, None, :, None, None]
        epigraph, center = -whiten(by_axis.reshape(-1, *gains.shape)), whiten(gradient[None])[0]
        epigraph[:, gains.size :], center[gains.size :] = np.tile(np.diag(scales), (len(factors), 1)), scales
        matrix = np.vstack([whiten(constraints), epigraph])
        limits = np.append(-np.tensordot(constraints, gains, 4), evidence - evidence.min(axis=0))
        floors, is_bounded = np.maximum(0.1 * factors, 1 - _STAKE), np.zeros(factors.shape, bool)
        is_violated = factors < 2 * (1 - _STAKE)
        while True:  # a factor gets its lower bound once it is near it, or a step has violated it
            is_bounded |= is_violated
            point, cell, outcome, result = np.nonzero(is_violated)
            bounds = np.zeros((len(point), *gains.shape))
            bounds[np.arange(len(point)), :, cell, outcome, result] = -self._jacobian[
                point, :, cell, 0, result
            ]
            matrix = np.vstack([matrix, whiten(bounds)])
            limits = np.append(limits, (factors - floors)[is_violated])
            shift, multipliers = _solve_least_distance(matrix, limits - matrix @ center)
            change = np.einsum(
                "cabnm,ncab->mcab", whitening, (center + shift)[: gains.size].reshape(gains.shape)
            )
            is_violated = (self._compute_factors(gains + change) < floors - 1e-6) & ~is_bounded
            if not is_violated.any():
                break
        weights = multipliers[len(constraints) :][: evidence.size].reshape(evidence.shape)
        return Step(change, multipliers[: len(constraints)], weights / weights.sum(axis=0).clip(1e-300))
