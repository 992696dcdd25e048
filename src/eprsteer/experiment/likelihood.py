"""The state under which the data are most likely. Reports and plans use it; no verdict depends on it."""

from collections.abc import Callable

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.experiment.projectors import Projectors
from eprsteer.states.pauli import from_theta

_PRODUCTS = from_theta(np.eye(16).reshape(16, 4, 4))[1:].reshape(15, 16)  # ρ's slope by Θ's free entries
# The barrier's last weight, for a likelihood whose curvature is about 1: roughly the smallest eigenvalue of a fit.
_FINAL_BARRIER_WEIGHT = 1e-10
_BARRIER_DECAY = 0.2  # of the weight, each time that the state is near its maximum
_MAX_ITERATIONS = 200  # 60 are usual, and every step leaves a state
_MIN_EIGENVALUE = 1e-12  # data that are far from any state push it down to where doubles fail


def _maximize_likelihood(count: int, derivatives: Callable[[Floats], tuple[Floats, Floats]]) -> Complexes:
    """Follow the maximum of log L + weight · log det ρ from I/4, by damped Newton steps, as the weight falls.

    `derivatives` takes Θ (n, 16), and gives the gradient (n, 15) of log L and a root R of its curvature −RᵀR.
    """
    theta = np.tile(np.eye(16)[0], (count, 1))
    weight, is_active = np.full((count, 1), 0.1), np.ones((count, 1), bool)
    for _ in range(_MAX_ITERATIONS):
        gradient, curvature_root = derivatives(theta)
        root = np.linalg.inv(np.linalg.cholesky(from_theta(theta.reshape(-1, 4, 4))))
        is_active &= np.abs(root).max(axis=(1, 2))[:, None] ** -2 > _MIN_EIGENVALUE
        # The products in the frame where ρ is I. Their traces and overlaps are the derivatives of log det ρ.
        relative = _PRODUCTS @ np.einsum("nab,ndc->nbcad", root, root.conj()).reshape(-1, 16, 16)
        gradient = gradient / weight + relative[..., ::5].real.sum(axis=2)
        # Square-root factors keep the precision that a small eigenvalue of ρ would lose.
        stacked = np.concatenate(
            [curvature_root / np.sqrt(weight[..., None]), relative.view(float).mT], axis=1
        )
        inverse = np.linalg.inv(np.asarray(np.linalg.qr(stacked, "r")))
        scaled = inverse.mT @ gradient[..., None]
        decrement = np.linalg.norm(scaled, axis=1)
        # A step this short leaves each eigenvalue at least a tenth of its size.
        theta[:, 1:] += is_active * (inverse @ scaled)[..., 0] / (1 + decrement / 0.9)
        is_active &= (weight > _FINAL_BARRIER_WEIGHT) | (decrement > 0.1)
        weight = np.where((decrement < 1) & (weight > _FINAL_BARRIER_WEIGHT), weight * _BARRIER_DECAY, weight)
        if not is_active.any():
            break
    return from_theta(theta.reshape(-1, 4, 4))


def fit_to_counts(projectors: Projectors, counts: Floats, exposure: Floats) -> Complexes:
    """The states (n, 4, 4) of largest Poisson likelihood, each group at its best brightness."""
    events = counts.clip(0)  # subtracting accidentals can leave a count below 0
    events /= events.sum(axis=1, keepdims=True)
    slope, groups = projectors.design[:, 1:], projectors.groups

    def derivatives(theta: Floats) -> tuple[Floats, Floats]:
        probabilities = theta @ projectors.design.T
        scaled_exposure = exposure / projectors.sum_by_group(exposure * probabilities)
        # The slope of the logarithm of each count's share of its group.
        scores = slope / probabilities[..., None] - groups @ (
            (groups.T * scaled_exposure[:, None, :]) @ slope
        )
        return (events[:, None, :] @ scores)[:, 0], scores * np.sqrt(events[..., None])

    return _maximize_likelihood(len(counts), derivatives)


def fit_to_means(means: Floats, variance: Floats) -> Complexes:
    """The state (1, 4, 4) nearest to 15 Pauli means, each weighted by its precision."""
    weights = variance.mean() / variance
    return _maximize_likelihood(
        1, lambda theta: (weights * (means - theta[:, 1:]), np.diag(np.sqrt(weights))[None])
    )
