"""L-BFGS, which improves an ensemble or a witness.

Nothing here is trusted: the losses run in single precision, and the results are bounded afterwards.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import get_module, kernel, vectorized
from eprsteer.conic.cholesky import dot_prefix, solve_lower_triangular, solve_upper_triangular
from eprsteer.search.radius.ensemble_loss import EnsembleLoss
from eprsteer.search.radius.lossy_witness_loss import LossyWitnessLoss
from eprsteer.search.radius.witness_loss import WitnessLoss

type Loss = EnsembleLoss | WitnessLoss | LossyWitnessLoss

_MEMORY = 40  # pairs of a step and a gradient difference
# A rejected step is shortened by this factor, down to this length.
_BACKTRACKING_FACTOR, _MIN_STEP_LENGTH = (0.3, 1e-4)


@vectorized
def _dot(u: Floats, v: Floats) -> float:
    return dot_prefix(u, v, len(u))


@vectorized
def _axpby(out: Floats, first: float, u: Floats, second: float, v: Floats) -> None:
    for i in range(len(u)):
        out[i] = first * u[i] + second * v[i]


@vectorized
def _axpy(out: Floats, factor: float, v: Floats) -> None:
    for i in range(len(v)):
        out[i] += factor * v[i]


@vectorized
def _whiten(x: Floats, preconditioner: Floats) -> float:
    """Transform to coordinates in which the Hessian is about the identity. Returns the squared norm there."""
    if len(preconditioner) == 1:
        for i in range(len(x)):
            x[i] *= preconditioner[0, i]
    else:
        solve_lower_triangular(preconditioner, x)
    return _dot(x, x)


@vectorized
def _precondition(x: Floats, factor: float, preconditioner: Floats) -> None:
    """Multiply by `factor` times the inverse of the estimated Hessian."""
    _whiten(x, preconditioner)
    if len(preconditioner) == 1:
        _whiten(x, preconditioner)
    else:
        solve_upper_triangular(preconditioner, x)
    _axpby(x, factor, x, 0.0, x)


@kernel
def _run_lbfgs(loss: Loss, x: Floats, preconditioner: Floats, steps: int, target: float) -> None:
    size = len(x)
    gradient, next_gradient, trial, direction = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    x_differences, gradient_differences = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    curvatures, alphas = np.empty(_MEMORY), np.empty(_MEMORY)
    value, length, scale, pairs = np.inf, 1.0, 0.0, 0
    for step in range(steps):
        _axpby(trial, 1.0, x, -length, direction)
        next_value = get_module(loss).evaluate_loss(loss, trial.reshape(-1, 4), next_gradient.reshape(-1, 4))
        if not next_value < value:
            length *= _BACKTRACKING_FACTOR
            if length < _MIN_STEP_LENGTH:
                return
            continue
        _axpby(gradient, 1.0, next_gradient, -1.0, gradient)
        curvature, slot = -length * _dot(direction, gradient), pairs % _MEMORY
        if step == 0:
            scale = next_value / (loss.sharpness * _whiten(gradient, preconditioner) + 1e-300)
        elif curvature > 0:
            _axpby(x_differences[slot], 1.0, trial, -1.0, x)
            _axpby(gradient_differences[slot], 1.0, gradient, 0.0, x)
            curvatures[slot], scale = curvature, curvature / _whiten(gradient, preconditioner)
            pairs += 1
        _axpby(x, 1.0, trial, 0.0, trial)
        if next_value < target:
            return
        gradient, next_gradient = next_gradient, gradient
        _axpby(direction, 1.0, gradient, 0.0, x)
        value, length, oldest = next_value, 1.0, max(0, pairs - _MEMORY)
        for pair in range(pairs - 1, oldest - 1, -1):
            slot = pair % _MEMORY
            alphas[slot] = _dot(x_differences[slot], direction) / curvatures[slot]
            _axpy(direction, -alphas[slot], gradient_differences[slot])
        _precondition(direction, scale, preconditioner)
        for pair in range(oldest, pairs):
            slot = pair % _MEMORY
            _axpy(
                direction,
                alphas[slot] - _dot(gradient_differences[slot], direction) / curvatures[slot],
                x_differences[slot],
            )


def minimize_loss(loss: Loss, start: Floats, preconditioner: Floats, steps: int, target: float = 0) -> Floats:
    """Minimize the loss from `start` (count, 4), and stop early below `target`.

    `preconditioner` is one row with each entry's scale, or the Cholesky factor of the estimated Hessian.
    """
    x = start.flatten()
    _run_lbfgs(loss, x, preconditioner, steps, float(target))
    return x.reshape(-1, 4)
