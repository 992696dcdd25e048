"""The local bound C_n(ε) of the steering parameter: a linear program over Alice's strategies, by column generation."""

import numpy as np
from scipy.optimize import linprog

from eprsteer.arrays import Floats
from eprsteer.experiment.checker.experiment import Experiment
from eprsteer.experiment.checker.steering_parameter import Axes, find_axes
from eprsteer.experiment.local_strategies import Pricer

_MAX_ITERATIONS = 100
_STARTS_PER_AXIS = 40  # random hidden states in each iteration
_TOLERANCE = 1e-7


def optimize_click_prices(axes: Axes) -> Floats:
    """Minimize h + Σ price·efficiency, where no strategy earns more than h after paying for its clicks."""
    n, radians, rng = len(axes.directions), np.radians(axes.misalignment), np.random.default_rng(0)
    if (axes.efficiencies == 1).all():
        return np.zeros(n)
    pricer, earnings = Pricer(axes.cells, radians), axes.make_scores(np.zeros(n))[None]
    # Each axis by itself, and no click at all.
    clicks, values = np.eye(n + 1, n), np.append(1 / axes.efficiencies, 0)
    prices, limit, hidden = 0.5 / axes.efficiencies, -np.inf, axes.directions
    for _ in range(_MAX_ITERATIONS):
        starts = np.vstack([hidden, rng.normal(size=(_STARTS_PER_AXIS * n, 3))])
        starts /= np.linalg.norm(starts, axis=1, keepdims=True)
        profits, models = pricer.find_best_models(axes.make_scores(prices)[None], starts)
        if profits[0] <= limit + _TOLERANCE * n:
            break
        models = models.select(np.arange(len(profits))[: 10 * n])
        probabilities, hidden = (
            models.compute_probabilities(axes.cells, radians, earnings.shape),
            models.hidden,
        )
        clicks = np.vstack([clicks, models.answer < 2])
        values = np.append(values, np.tensordot(probabilities, earnings, 4))
        bounds = [*((0, 1 / efficiency) for efficiency in axes.efficiencies), (0, None)]
        matrix = -np.column_stack([clicks, np.ones(len(clicks))])
        solution = linprog(np.append(axes.efficiencies, 1), matrix, -values, bounds=bounds).x
        prices, limit = solution[:-1], solution[-1]
    return prices


def choose_click_prices(experiment: Experiment) -> Floats:
    axes = find_axes(experiment)
    return optimize_click_prices(axes) if axes else np.zeros(experiment.cells.settings)


def compute_bound(axes: Axes) -> float:
    return min(axes.prove_bound(optimize_click_prices(axes)), 1.0)
