"""The see-saw for any measure of steering, over projective measurements or POVMs.

An inequality's value is linear in the effects. So a step solves the measure's program, and then gives each setting the
effects that lower that value most. Effects are 4-vectors e, for E = e·σ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.formulations import build_programs
from eprsteer.conic.program import ProgramShape, StoppingCriteria
from eprsteer.conic.solver import solve_once
from eprsteer.parallel import stop_if_cancelled
from eprsteer.states.effects import MeasurementBatch, build_effects

_METRIC = np.array([1.0, -1, -1, -1])
_MIN_EFFECT = 1e-7  # of the identity in each effect, since an outcome that never occurs leaves no interior
_POVM_REGULARIZATION = 1e-10  # the iteration would magnify a negative eigenvalue that rounding leaves
_POVM_STEP_COUNT = 12
_OVERRELAXATION = 0.7  # a direction moves this much beyond the see-saw's update


def _sandwich(outer: Floats, inner: Floats) -> Floats:
    """The 4-vector of R E R."""
    determinant = np.einsum("...i,...i", outer, _METRIC * outer)[..., None]
    return np.asarray(
        2 * np.einsum("...i,...i", outer, inner)[..., None] * outer - determinant * _METRIC * inner
    )


def normalize_povms(operators: Floats) -> Floats:
    """S^(−1/2) E S^(−1/2) for positive operators (..., k, 4), where S is their sum."""
    total = operators.sum(axis=-2, keepdims=True)
    root = np.sqrt(np.einsum("...i,...i", total, _METRIC * total))[..., None]
    inverse_root = (_METRIC * total + root * np.eye(1, 4)) / (root * np.sqrt(2 * (total[..., :1] + root)))
    return _sandwich(inverse_root, operators)


def _update_povms(effects: Floats, costs: Floats) -> Floats:
    """Lower Σ_a costs·e by the iteration of Ježek, Řeháček and Fiurášek, PRA 65, 060301."""
    centered = costs.mean(axis=-2, keepdims=True) - costs
    scale = (np.linalg.norm(centered[..., 1:], axis=-1) - centered[..., 0]).max(axis=-1)[..., None, None]
    rewards = centered / (1.05 * scale + 1e-12) + np.eye(1, 4)  # positive definite
    for _ in range(_POVM_STEP_COUNT):
        effects = normalize_povms(_sandwich(rewards, effects) + _POVM_REGULARIZATION * np.eye(1, 4))
    return effects


def _update_projectors(effects: Floats, costs: Floats) -> Floats:
    gradients, directions = costs[..., 1, 1:] - costs[..., 0, 1:], 2 * effects[..., 0, 1:]
    norms = np.linalg.norm(gradients, axis=-1, keepdims=True)
    best = np.where(norms > 1e-100, gradients / norms.clip(1e-100), directions)
    best += _OVERRELAXATION * (best - directions)
    return build_projectors(best / np.linalg.norm(best, axis=-1, keepdims=True))


def build_projectors(directions: Floats) -> Floats:
    """The effects (n, m, 2, 4) of unit directions (n, m, 3)."""
    return build_effects(MeasurementBatch(directions, None, np.ones(1)), lossy=False)


@dataclass(frozen=True)
class EffectSeesaw:
    """For n states. `slack_sign` and `formulate_program` are those of a `Measure`."""

    slack_sign: int
    formulate_program: Callable[[Floats, Floats, Floats], tuple[Any, ...]]
    theta: Floats  # (n, 4, 4), after Bob's filter if the measure uses it
    trace: Floats  # (n, 4), as for `formulate_program`
    efficiency: float

    def _solve(self, effects: Floats, width: float) -> tuple[Floats, Floats]:
        """For effects (n · starts, m, k, 4): the programs' optima, and the inequalities as costs of each effect."""
        count, m, k, _ = effects.shape
        theta, trace = (np.repeat(array, count // len(array), axis=0) for array in (self.theta, self.trace))
        regular = (1 - k * _MIN_EFFECT) * effects + _MIN_EFFECT * np.eye(1, 4)
        detected = build_effects(
            MeasurementBatch(None, regular, np.full((count, m), self.efficiency)), self.efficiency < 1
        )
        shape, probabilities = ProgramShape(m, detected.shape[2], self.slack_sign), detected[..., 0]
        program = self.formulate_program(detected @ theta[:, None], probabilities, trace)
        solution = solve_once(shape, build_programs(shape, probabilities, *program), StoppingCriteria(width))
        costs = shape.convert_to_terms(solution.dual, probabilities)[:, :, :k] @ theta.mT[:, None]
        if not self.slack_sign:  # the inequality is tight on the state with noise, at the visibility 1/g
            costs[..., 0] *= solution.g_lower[:, None, None]
        return np.nan_to_num(solution.g_lower, nan=-np.inf), np.nan_to_num(costs)

    def run(self, starts: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """From effects (n, starts, m, k, 4), one step for each of the solver's `widths`.

        Returns the best value (n, starts) and effects of each start. Two outcomes stay projective.
        """
        effects = starts.reshape(-1, *starts.shape[2:])
        update = _update_projectors if starts.shape[3] == 2 else _update_povms
        best_values, best_effects = np.full(len(effects), -np.inf), effects.copy()
        for width in widths.tolist():
            stop_if_cancelled()
            values, costs = self._solve(effects, width)
            is_better = values > best_values
            best_values[is_better], best_effects[is_better] = values[is_better], effects[is_better]
            effects = update(effects, costs)
        return best_values.reshape(starts.shape[:2]), best_effects.reshape(starts.shape)
