"""The best response function of a fixed ensemble to each of many axes, at the efficiency ε.

The hidden state u answers + and − with probabilities proportional to exp(Z_±·(1, u)), and no click with 1. For an axis
with the correlations C = (a·n, Tᵀn), the scores Z minimize the convex function

    Σ_i μ_i log(1 + exp Z_+·(1, u_i) + exp Z_−·(1, u_i)) − ε (Z_+0 + Z_−0)/2   subject to   ε (Z_+ − Z_−)·C/2 = β.

At the minimum the answers give the assemblage ε ((1, 0) ± ηC)/2, with the multiplier η. As the inverse temperature β
grows, η approaches the largest visibility that the ensemble allows. This runs in single precision, untrusted.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats

_BLOCK_SIZE = 1 << 15  # pairs of an axis and a hidden state in one block, which then fits the cache
_MIN_EXPONENT = -20.0  # keeps products of probabilities and weights clear of subnormal numbers
_VALUE_NOISE = 2e-6  # of the objective in single precision, relative to β
_INITIAL_TRUST_RADIUS = 8.0  # of a step in the scores
SIGNS = np.array([[1.0], [-1.0]])


class LossyEnsemble(NamedTuple):
    """What the axes share."""

    points: Floats  # (N, 4), the vectors (1, u)
    weights: Floats  # (N,), which average u to 0
    efficiency: float
    inverse_temperature: float


class Responses(NamedTuple):
    """The solution for m axes."""

    scores: Floats  # (m, 2, 4)
    visibility: Floats  # (m,), η
    hessian: Floats  # (m, 8, 8)
    steps: Floats  # (m, 8), the next Newton step
    residual: Floats  # (m,), the largest error of an outcome, relative to its probability


def compute_probabilities(scores: Floats, points: Floats) -> tuple[Floats, Floats]:
    """For scores (m, 2, 4) and points (N, 4): the probabilities (3, m, N), and the log-partition function (m, N)."""
    exponents = np.zeros((3, len(scores), len(points)), np.float32)
    np.matmul(scores.swapaxes(0, 1).astype(np.float32), points.T.astype(np.float32, "C"), out=exponents[:2])
    largest = exponents.max(axis=0)
    exponents -= largest
    probabilities = np.exp(np.maximum(exponents, _MIN_EXPONENT, out=exponents), out=exponents)
    total = probabilities.sum(axis=0)
    probabilities /= total
    largest += np.log(total, out=total)
    return probabilities, largest


def _evaluate_objective(
    scores: Floats, points: Floats, moments: Floats, efficiency: float
) -> tuple[Floats, Floats, Floats]:
    """The objective (m,), its gradient (m, 8) and its Hessian (m, 8, 8). `moments` (N, 16) holds μ (1, u)⊗(1, u)."""
    m, step = len(scores), max(1, _BLOCK_SIZE // len(points))
    value, means, curvatures = np.empty(m), np.empty((3, m, 4)), np.empty((3, m, 16))
    weights, first_moments = moments[:, 0].copy(), moments[:, :4].copy()
    for block in (slice(start, start + step) for start in range(0, m, step)):
        probabilities, log_partition = compute_probabilities(scores[block], points)
        value[block], means[:, block] = log_partition @ weights, probabilities @ first_moments
        curvatures[2, block] = probabilities[0] * probabilities[1] @ moments
        probabilities[:2] *= probabilities[2]
        curvatures[:2, block] = probabilities[:2] @ moments
    means[:, :, 0] -= np.array([[efficiency / 2], [efficiency / 2], [1 - efficiency]])
    # The three sum to zero but for rounding, which is taken from each in proportion to its probability.
    gradient = means[:2] - efficiency / 2 * means.sum(axis=0)
    plus, minus, cross = curvatures.reshape(3, m, 4, 4)
    hessian = np.block([[plus + cross, -cross], [-cross, minus + cross]])
    hessian += (1e-6 * hessian.trace(0, 1, 2) + 1e-12)[:, None, None] * np.eye(8) / 8
    return (
        value - efficiency / 2 * scores[:, :, 0].sum(axis=1),
        gradient.swapaxes(0, 1).reshape(m, 8),
        hessian,
    )


def build_constraints(correlations: Floats, efficiency: float) -> Floats:
    """The vectors (m, 8) whose products with the scores are β."""
    return np.asarray(efficiency / 2 * SIGNS * correlations[:, None]).reshape(-1, 8)


def normalize_correlations(correlations: Floats) -> tuple[Floats, Floats]:
    """Scale each axis's correlations (m, 4) so that a visibility of 1 gives a pure state. Return the scales too."""
    scales = (np.abs(correlations[:, 0]) + np.linalg.norm(correlations[:, 1:], axis=1)).clip(1e-300)
    return correlations / scales[:, None], scales


def solve_responses(
    ensemble: LossyEnsemble, correlations: Floats, scores: Floats, tolerance: float, max_iterations: int
) -> Responses:
    """Newton's method with a trust region for each axis, from `scores`, until its residual is within `tolerance`."""
    points, weights, efficiency, inverse_temperature = ensemble
    m, constraints = len(scores), build_constraints(correlations, efficiency)
    moments = (
        (weights[:, None, None] * points[:, :, None] * points[:, None]).reshape(-1, 16).astype(np.float32)
    )
    scores = scores.reshape(m, 8)
    scores = scores * (inverse_temperature / np.vecdot(scores, constraints))[:, None]
    value, visibility, residual = np.full(m, np.inf), np.zeros(m), np.full(m, np.inf)
    hessian, steps = np.empty((m, 8, 8)), np.zeros((m, 8))
    radii, active = np.full(m, _INITIAL_TRUST_RADIUS), np.arange(m)
    for _ in range(max_iterations):
        lengths = np.linalg.norm(steps[active], axis=1)
        trial = scores[active] + steps[active] * np.minimum(1, radii[active] / lengths.clip(1e-30))[:, None]
        trial_value, gradient, trial_hessian = _evaluate_objective(
            trial.reshape(-1, 2, 4), points, moments, efficiency
        )
        is_better = trial_value < value[active] + _VALUE_NOISE * inverse_temperature
        lengths = lengths.clip(max=radii[active])
        radii[active] = np.where(is_better, np.maximum(radii[active], 3 * lengths), lengths / 4)
        rows, gradient = active[is_better], gradient[is_better]
        scores[rows], value[rows], hessian[rows] = (
            trial[is_better],
            trial_value[is_better],
            trial_hessian[is_better],
        )
        normals = constraints[rows]
        newton, correction = np.linalg.solve(hessian[rows], np.stack([gradient, normals], axis=2)).transpose(
            2, 0, 1
        )
        multiplier = np.vecdot(normals, newton) / np.vecdot(normals, correction)
        steps[rows] = multiplier[:, None] * correction - newton
        visibility[rows] = np.vecdot(normals, gradient) / np.vecdot(normals, normals)
        errors = (gradient - visibility[rows, None] * normals).reshape(-1, 2, 4)
        residual[rows] = np.maximum(
            np.abs(errors).max(axis=(1, 2)) * 2 / efficiency,
            np.abs(errors.sum(axis=1)).max(axis=1) / (1 - efficiency),
        )
        if not len(active := active[residual[active] > tolerance]):
            break
    # At the minimum, the objective is βη plus the entropy of the answers. That limits the error of an unconverged η.
    max_entropy = -efficiency * np.log(efficiency / 2) - (1 - efficiency) * np.log(1 - efficiency)
    bounded = visibility.clip((value - max_entropy) / inverse_temperature, value / inverse_temperature)
    visibility = np.where(residual > tolerance, bounded, visibility)
    return Responses(scores.reshape(m, 2, 4), visibility, hessian, steps, residual)
