"""The steering parameter S_n = (1/n) Σ |⟨A_x B_x⟩|, over the events in which Alice clicks, and its local bound.

For any prices β_x, the scores a·b/ε_x − β_x·[a clicks] have the mean n S_n − Σ β_x ε_x at the efficiencies ε_x. So
their local bound gives one on S_n, and the best prices give C_n(ε) (Bennet et al., PRX 2, 031003).
"""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.experiment.cells import Cells, compute_frequencies
from eprsteer.experiment.checker.e_value import compute_mean_results
from eprsteer.experiment.checker.experiment import Experiment
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.imperfections import compute_importance_weights
from eprsteer.results.variables import read_floats

_PRODUCTS, _CLICKS = np.outer([1, -1, 0], [1, -1]), np.outer([1, 1, 0], [1, 1])  # by outcome and result
# A misalignment makes the maximum flat, and so slow to enclose.
_IDEAL_TOLERANCE, _MISALIGNED_TOLERANCE, _CLAIM_TOLERANCE = 1e-8, 5e-6, 1e-5


class Axes(NamedTuple):
    """Bob's one axis for each setting."""

    directions: Floats  # (n, 3)
    efficiencies: Floats  # (n,)
    misalignment: float

    @property
    def cells(self) -> Cells:
        return Cells(np.arange(len(self.directions)), self.directions)

    def make_scores(self, prices: Floats) -> Floats:
        """(n, 3, 2)."""
        return np.asarray(_PRODUCTS / self.efficiencies[:, None, None] - prices[:, None, None] * _CLICKS)

    def prove_bound(self, prices: Floats) -> float:
        """An upper bound on S_n, for equal detectors."""
        shares, scores = np.full(len(prices), 1 / len(prices)), 1 + self.make_scores(prices)[None]
        tolerance = _MISALIGNED_TOLERANCE if self.misalignment > 0.01 else _IDEAL_TOLERANCE
        highest = compute_local_bound(self.cells, shares, scores, self.misalignment, tolerance) - 1
        return float(highest + shares @ (prices * self.efficiencies))


def _sum_clicks(experiment: Experiment) -> tuple[Floats, Floats]:
    """Each setting's events in which Alice clicked, and all its events."""
    by_outcome = experiment.cells.sum_by_setting(experiment.counts.sum(axis=2))
    return by_outcome[:, :2].sum(axis=1), by_outcome.sum(axis=1)


def find_axes(experiment: Experiment) -> Axes | None:
    """None unless each setting has clicks, and one axis of Bob's."""
    cells, (clicks, events) = experiment.cells, _sum_clicks(experiment)
    first = np.unique(cells.setting, return_index=True)[1]
    if not clicks.all() or ((axis := cells.axis) != axis[first[cells.setting]]).any():
        return None
    spread = np.linalg.norm(np.cross(cells.directions, cells.directions[first[cells.setting]]), axis=1).max()
    misalignment = (
        experiment.imperfections.misalignment + experiment.rounding + math.degrees(math.asin(spread))
    )
    return Axes(cells.directions[first], clicks / events, misalignment)


def _compute_imbalance_allowance(experiment: Experiment, scores: Floats) -> float:
    """By how much unequal detectors can have raised the sum of the settings' mean scores (cells, k, 2)."""
    cells, counts = experiment.cells, experiment.counts
    sizes, frequencies = counts.sum(axis=(1, 2)), compute_frequencies(counts)
    limits = experiment.imperfections.max_imbalance * np.array(
        [[-1], [1]]
    )  # a cell's mean is monotonic between them
    weights = compute_importance_weights(limits, compute_mean_results(counts))
    increases = (frequencies * (1 - weights) * scores).sum(axis=(-2, -1)).max(axis=0)
    return float(increases @ (sizes / cells.sum_by_setting(sizes)[cells.setting]))


def evaluate_steering_parameter(experiment: Experiment, prices: Floats) -> dict[str, Any]:
    """The variables of the result. `prices` (settings,) are not trusted."""
    cells, counts, (clicks, events) = experiment.cells, experiment.counts, _sum_clicks(experiment)
    n, efficiencies = cells.settings, clicks / events.clip(1)
    correlations, (value, error, bound, bound_error) = np.full(n, np.nan), [math.nan] * 4
    if axes := find_axes(experiment):
        orientation = np.sign((cells.directions * axes.directions[cells.setting]).sum(axis=1))
        products = orientation * (counts[:, :2] * _PRODUCTS[:2]).sum(axis=(1, 2))
        correlations = cells.sum_by_setting(products) / clicks
        hedged = correlations * clicks / (clicks + 1)  # so that a few perfect events have an error
        value, error = float(np.abs(correlations).mean()), math.sqrt(((1 - hedged**2) / clicks).sum()) / n
        scores = axes.make_scores(prices)[cells.setting, : counts.shape[1]]
        is_reversed = orientation * correlations[cells.setting] < 0
        scores[is_reversed] = scores[is_reversed, :, ::-1]
        bound = float(
            np.minimum(axes.prove_bound(prices) + _compute_imbalance_allowance(experiment, scores) / n, 1)
        )
        slopes = (prices - bound / efficiencies) / n
        bound_error = math.sqrt(slopes**2 @ (efficiencies * (1 - efficiencies) / events))
    return {
        "steering_parameter": value,
        "steering_parameter_error": error,
        "steering_bound": bound,
        "steering_bound_error": bound_error,
        "correlation": ("setting", correlations),
        "heralding_efficiency": ("setting", efficiencies),
        "click_price": ("setting", prices),
    }


def check_steering_parameter(result: xr.Dataset, experiment: Experiment) -> dict[str, bool]:
    expected = xr.Dataset(
        evaluate_steering_parameter(experiment, read_floats(result, "click_price", "setting"))
    )
    return {
        str(name): np.allclose(
            read_floats(result, str(name), *map(str, array.dims)), array, 0, _CLAIM_TOLERANCE, equal_nan=True
        )
        for name, array in expected.drop_vars("click_price").items()
    }
