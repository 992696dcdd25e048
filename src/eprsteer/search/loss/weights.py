"""The weights of the hidden states that maximize the least visibility of many axes.

Each axis's visibility η_x is concave in the weights μ, and its gradient is the log-partition function of its responses.
The problem is the saddle point of Σ α_x log η_x over μ and over the axes' weights α. Each step is a Newton step for
both, damped by the relative entropy of μ and smoothed by the entropy of α.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.parallel import stop_if_cancelled
from eprsteer.search.loss.responses import (
    SIGNS,
    LossyEnsemble,
    Responses,
    build_constraints,
    compute_probabilities,
    normalize_correlations,
    solve_responses,
)

_MIN_LOG_WEIGHT = -20.0  # relative to the largest weight
_INITIAL_TEMPERATURE, _INITIAL_DAMPING, _FINAL_DAMPING = 0.2, 0.08, 0.015
_SMOOTHING = 0.05  # the temperature of α, as a multiple of the damping
_MAX_STEP_ERROR = 0.4  # by which the sum of the updated weights may differ from its linear prediction
_MAX_DECREASE = 5e-3  # of the least log-visibility, beyond which a step is taken back
_RESPONSE_TOLERANCE, _RESPONSE_ITERATIONS = 3e-3, 20
_MAX_CG_ITERATIONS = 20


class Iterate(NamedTuple):
    ensemble: LossyEnsemble
    responses: Responses
    log_visibilities: Floats  # (m,)
    axis_weights: Floats  # (m,), α


def _normalize_weights(log_weights: Floats) -> Floats:
    weights = np.exp((log_weights - log_weights.max()).clip(_MIN_LOG_WEIGHT))
    return np.asarray(weights / weights.sum())


def center_weights(log_weights: Floats, points: Floats) -> Floats:
    """The weights proportional to exp(`log_weights` + y·u) that average u to 0, by Newton's method on y."""
    bloch, weights = points[:, 1:], _normalize_weights(log_weights)
    for _ in range(40):
        if np.abs(mean := weights @ bloch).max() < 1e-10:
            break
        step = np.linalg.solve((bloch.T * weights) @ bloch - np.outer(mean, mean), mean)
        weights = _normalize_weights(np.log(weights) - bloch @ step / max(1, np.linalg.norm(step) / 2))
    return weights


def _limit_steps(steps: Floats, scores: Floats) -> Floats:
    """Shorten the steps (m, 8) to half the length of the scores."""
    ratios = 2 * np.linalg.norm(steps, axis=1) / np.linalg.norm(scores, axis=(1, 2))
    return np.asarray(steps / ratios.clip(1)[:, None]).reshape(-1, 2, 4)


def _compute_newton_step(
    iterate: Iterate, correlations: Floats, damping: float
) -> tuple[Floats, Floats, Floats]:
    """The changes of log μ (N,), log α (m,) and the scores (m, 2, 4), by conjugate gradients on √μ δ log μ."""
    (points, weights, efficiency, inverse_temperature), responses, log_visibilities, axis_weights = iterate
    m, smoothing, roots = len(axis_weights), _SMOOTHING * damping, np.sqrt(weights)
    probabilities, log_partition = compute_probabilities(responses.scores, points)
    clicks, scaled_points = probabilities[:2].reshape(2 * m, -1), points * roots[:, None]
    basis = np.linalg.qr(scaled_points)[0]  # a step keeps the weights' sum and mean
    factors = 1 / (inverse_temperature * responses.visibility.clip(0.01, 1))
    gradients = log_partition * factors[:, None] * roots
    gradients -= gradients @ basis @ basis.T

    # How the scores respond to a change of the moments, under their constraint.
    constraints, inverse = build_constraints(correlations, efficiency), np.linalg.inv(responses.hessian)
    corrections = np.matvec(inverse, constraints)
    inverse -= (
        corrections[:, :, None] * corrections[:, None] / np.vecdot(corrections, constraints)[:, None, None]
    )

    def compute_score_changes(step: Floats) -> Floats:
        moments = clicks @ (scaled_points * step[:, None]).astype(np.float32)
        return np.asarray(-np.matvec(inverse, moments.reshape(2, m, 4).swapaxes(0, 1).reshape(m, 8)))

    def compute_gradient_change(changes: Floats) -> Floats:
        weighted = changes.reshape(m, 2, 4) * (axis_weights * factors)[:, None, None]
        change = np.einsum(
            "jn,nj->n", weighted.transpose(2, 1, 0).reshape(4, -1).astype(np.float32) @ clicks, scaled_points
        )
        return np.asarray(change - basis @ (change @ basis))

    mean_gradient = axis_weights @ gradients
    gradients -= mean_gradient
    imbalance = -log_visibilities / smoothing - np.log(axis_weights)
    imbalance -= axis_weights @ imbalance
    # The preconditioner is the Hessian without the responses' curvature, inverted by the Woodbury identity.
    stiff = np.sqrt(axis_weights / smoothing)[:, None] * gradients
    core = np.linalg.inv(stiff @ stiff.T + damping * np.eye(m))
    pending = _limit_steps(responses.steps, responses.scores)
    residual = mean_gradient + (axis_weights * imbalance) @ gradients + compute_gradient_change(pending)
    step, direction, previous_norm = np.zeros(len(points)), np.zeros(len(points)), 1.0
    for _ in range(_MAX_CG_ITERATIONS):
        preconditioned = (residual - core @ (stiff @ residual) @ stiff) / damping
        if not (norm := residual @ preconditioned) > 1e-3 * damping * step.any():
            break
        direction, previous_norm = preconditioned + norm / previous_norm * direction, norm
        product = (
            damping * direction
            + stiff @ direction @ stiff
            - compute_gradient_change(compute_score_changes(direction))
        )
        length = norm / (direction @ product)
        step, residual = step + length * direction, residual - length * product
    score_changes = _limit_steps(pending.reshape(m, 8) + compute_score_changes(step), responses.scores)
    return step / roots, imbalance - gradients @ step / smoothing, score_changes


def _find_step_length(weights: Floats, changes: Floats) -> float:
    """The longest step along log-weights that keeps the weights near their linear prediction."""
    length = 1.0
    while weights @ (np.expm1((length * changes).clip(max=50)) - length * changes) > _MAX_STEP_ERROR:
        length *= 0.7
    return length


def optimize_weights(
    points: Floats,
    correlations: Floats,
    efficiency: float,
    temperature: float,
    cooling_steps: int,
    final_steps: int,
) -> Iterate:
    """The best iterate for axes with these `correlations` (m, 4), cooled down to `temperature`.

    The responses are cooled to `temperature` times √ε, which costs about 1.6 `temperature`² of the visibility.
    """
    normalized, scales = normalize_correlations(correlations)

    def solve_iterate(weights: Floats, temperature: float, scores: Floats, axis_weights: Floats) -> Iterate:
        ensemble = LossyEnsemble(points, weights, efficiency, efficiency**0.5 / temperature)
        responses = solve_responses(ensemble, normalized, scores, _RESPONSE_TOLERANCE, _RESPONSE_ITERATIONS)
        return Iterate(ensemble, responses, np.log(responses.visibility.clip(0.01, 1) / scales), axis_weights)

    temperatures = np.pad(
        np.geomspace(_INITIAL_TEMPERATURE, temperature, cooling_steps), (0, final_steps), "edge"
    )
    dampings = np.pad(np.geomspace(_INITIAL_DAMPING, _FINAL_DAMPING, cooling_steps), (0, final_steps), "edge")
    scores = SIGNS * normalized[:, None] / np.vecdot(normalized, normalized)[:, None, None]
    scores[:, :, 0] -= (1 - efficiency) / np.linalg.norm(normalized, axis=1)[:, None]
    iterate = solve_iterate(center_weights(np.zeros(len(points)), points), temperatures[0], scores, scales)
    best = iterate = iterate._replace(
        axis_weights=_normalize_weights(-iterate.log_visibilities / _INITIAL_DAMPING)
    )
    caution = 1.0
    for next_temperature, damping in zip(temperatures[1:], dampings[:-1], strict=True):
        stop_if_cancelled()
        weights, axis_weights = iterate.ensemble.weights, iterate.axis_weights
        weight_changes, axis_changes, score_changes = _compute_newton_step(
            iterate, normalized, caution * damping
        )
        length = min(
            _find_step_length(weights, weight_changes), _find_step_length(axis_weights, axis_changes)
        )
        iterate = solve_iterate(
            center_weights(np.log(weights) + length * weight_changes, points),
            next_temperature,
            iterate.responses.scores + length * score_changes,
            _normalize_weights(np.log(axis_weights) + length * axis_changes),
        )
        if (gain := iterate.log_visibilities.min() - best.log_visibilities.min()) > 0:
            best = iterate
        elif not gain > -_MAX_DECREASE * max(1, (next_temperature / 0.05) ** 2):
            iterate, caution = best, 2 * caution
    return best
