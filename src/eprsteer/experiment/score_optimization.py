"""The scores that earn the most evidence per event from predicted probabilities q.

For an ideal laboratory they are q/p, where p is the local model nearest to q in Kullback-Leibler divergence. In general
they maximize `Objective`, subject to a mean of at most 1 under every pure local model. That is solved by sequential
quadratic programming with constraint generation.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.experiment.cells import Cells
from eprsteer.experiment.imperfections import Imperfections
from eprsteer.experiment.local_strategies import Pricer, PureModels
from eprsteer.experiment.score_objective import MIN_EVIDENCE, Objective

_MAX_ITERATIONS = 100
_MAX_AGE = 4  # iterations for which an inactive constraint is kept
_STARTS_PER_SETTING = 24  # random hidden states in each iteration
_STEP_LENGTHS = 0.5 ** np.arange(8)
_INFEASIBILITY_PENALTY = 1.5  # in the line search; the multipliers sum to about 1


class Optimum(NamedTuple):
    scores: Floats  # (nodes, cells, k, 2), with a local bound of 1 as far as the pricing can tell
    evidence: float  # the logarithm of the e-value, per event
    models: PureModels  # the active constraints
    multipliers: Floats
    prediction_gradient: Floats  # (cells, k, 2), of the evidence in share·q


def optimize_scores(
    cells: Cells,
    shares: Floats,
    predicted: Floats,
    imperfections: Imperfections,
    tolerance: float,
    start: Optimum | None = None,
    node_count: int = 1,
    negligible: float = MIN_EVIDENCE,
) -> Optimum:
    """Iterate until the evidence is within the relative `tolerance` of its maximum, or that is below `negligible`."""
    objective = Objective(cells, shares, predicted, imperfections.max_imbalance, node_count)
    pricer, rng = Pricer(cells, imperfections.radians), np.random.default_rng(0)
    shape, weights = (node_count, *predicted.shape), shares[:, None, None]
    if start:
        gains, estimate, models = np.broadcast_to(start.scores - 1, shape), start.evidence, start.models
    else:
        gains = np.broadcast_to(predicted / predicted.sum(axis=2, keepdims=True).clip(1e-9) - 0.5, shape)
        estimate, models = 0.01, pricer.find_best_models(weights * gains, cells.directions)[1]
    best, ages, point_weights = None, np.zeros(len(models.hidden)), objective.uniform_weights
    for _ in range(_MAX_ITERATIONS):
        objective.set_experiment_size(estimate)
        gains = objective.shrink_into_domain(gains)
        starts = rng.normal(size=(_STARTS_PER_SETTING * cells.settings, 3))
        starts = np.vstack([models.hidden[ages == 0], starts / np.linalg.norm(starts, axis=1, keepdims=True)])
        means, candidates = pricer.find_best_models(weights * gains, starts)
        excess = max(means[0], 0)
        models = models.concatenate(candidates.select(np.flatnonzero(means > 0)[: gains.size // 2]))
        constraints = weights * models.compute_probabilities(cells, imperfections.radians, shape)
        change, multipliers, point_weights = objective.compute_step(gains, constraints, point_weights)

        feasible, is_active = (gains - excess) / (1 + excess), multipliers > 0
        evidence = float(objective.evaluate(feasible))
        if best is None or evidence > best.evidence:
            gradient = objective.compute_prediction_gradient(gains, point_weights)
            best = Optimum(1 + feasible, evidence, models.select(is_active), multipliers[is_active], gradient)
        trials = gains + np.multiply.outer(_STEP_LENGTHS, change)
        values = objective.evaluate(trials)
        chosen = (values - _INFEASIBILITY_PENALTY * (1 - _STEP_LENGTHS) * excess).argmax()
        # After a full step, the value under the constraints so far estimates the maximum from above.
        is_full_step = chosen == 0 or np.abs(change).max() < 1e-3 * np.abs(gains).max()
        if is_full_step and (
            abs(values[0] - evidence) <= tolerance * values[0] or abs(values[0]) < negligible
        ):
            break
        gains, estimate = trials[chosen], float(values[chosen])
        ages = np.where(is_active, 0, np.append(ages + 1, np.full(len(is_active) - len(ages), _MAX_AGE - 1)))
        models, ages = models.select(ages < _MAX_AGE), ages[ages < _MAX_AGE]
    assert best
    return best
