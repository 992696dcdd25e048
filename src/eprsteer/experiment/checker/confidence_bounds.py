"""One-sided confidence bounds from a steering experiment. docs/experiment_bounds.md has the proof.

Let a quantity q ≥ 0 limit the mean gain of an event to slope·q. Then the product of the factors 1 + t·gain over N
events, times exp(−t N slope q), is an e-value. The bound is the q at which that falls to 1/(1 − confidence).
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.experiment.cells import COUNTS, compute_frequencies
from eprsteer.experiment.checker.assemblage_bound import add_guess_rewards, compute_assemblage_bound
from eprsteer.experiment.checker.e_value import (
    STAKES,
    ConfidenceRegion,
    Inequality,
    compute_score_moments,
    compute_sequential_log_products,
)
from eprsteer.experiment.checker.experiment import Experiment
from eprsteer.results.variables import read_floats

_DIMENSIONS = {
    "weight_shift": ("split", "setting", "axis"),
    "robustness_shift": ("split", "setting", "axis"),
    "guess_score": ("split", *COUNTS),
    "guess_shift": ("split", "guess", "setting", "axis"),
}
_MAX_QUANTITY = 64  # above any weight, robustness or probability
_STAKE_COUNT = 3  # that are evaluated. Leaving the others out of the mean only lowers it


class BoundWitnesses(NamedTuple):
    """Any values give valid bounds, as long as the scored events did not choose them."""

    weight_shift: Floats
    robustness_shift: Floats
    guess_score: Floats  # its mean is about the probability of a wrong guess, at most
    guess_shift: Floats

    @classmethod
    def from_result(cls, result: xr.Dataset) -> BoundWitnesses:
        return cls(*(read_floats(result, name, *_DIMENSIONS[name]) for name in cls._fields))

    def to_variables(self) -> dict[str, Any]:
        return {name: (_DIMENSIONS[name], array) for name, array in self._asdict().items()}


def validate_confidence(confidence: float) -> float:
    if isinstance(confidence, bool) or not (isinstance(confidence, Real) and 0.5 <= confidence < 1):
        raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.999, got {confidence!r}")
    return float(confidence)


def _compute_log_products(
    experiment: Experiment, gains: Floats, level: float, systematic_error: float
) -> Floats:
    """(splits, stakes), or (1, stakes) for blocks of trials. The charge for misfit is subtracted."""
    cells, parts, imperfections = experiment.cells, experiment.parts, experiment.imperfections
    sizes = parts.sum(axis=(1, 2, 3))
    moments = map(
        compute_score_moments, experiment.shares, map(compute_frequencies, parts), gains, strict=True
    )
    charges = np.outer(systematic_error * sizes * np.sqrt([variance for _, variance in moments]), STAKES)
    if experiment.trials:
        log_products = compute_sequential_log_products(cells, gains, parts, imperfections.detector_ratio)
        return (log_products - charges.sum(axis=0))[None]
    best = np.sqrt(2 * level / (parts * gains**2).sum(axis=(1, 2, 3)).clip(1e-100))
    nearest = np.abs(np.log(STAKES / best[:, None])).argsort(axis=1)[:, :_STAKE_COUNT]
    region = ConfidenceRegion.from_counts(experiment.counts, level)
    rows = [
        Inequality(cells, each[None], imperfections.max_imbalance).compute_log_products(
            part[None], region, stakes if each.any() else stakes[:0]
        )[0]
        for each, part, stakes in zip(gains, parts, nearest, strict=True)
    ]
    return np.asarray(rows - charges)


def _invert_e_value(experiment: Experiment, log_products: Floats, slopes: Floats, level: float) -> float:
    """The largest quantity that the mean e-value rejects, or 0."""
    exposures = experiment.parts.sum(axis=(1, 2, 3)) * slopes.clip(0)
    rates = np.outer(exposures.sum() if experiment.trials else exposures, STAKES).ravel()
    if not np.isfinite(rates).all():
        return math.nan
    low, high = 0.0, float(_MAX_QUANTITY)
    for _ in range(10):  # each pass narrows the interval 16 times
        grid = np.linspace(low, high, 17)
        log_means = np.logaddexp.reduce(log_products.ravel() - np.outer(grid[1:-1], rates), axis=1)
        index = np.count_nonzero(log_means >= level + math.log(len(rates)))
        low, high = grid[index : index + 2]
    return float(low)


def compute_confidence_bounds(
    experiment: Experiment,
    local_bounds: Floats,
    systematic_error: float,
    witnesses: BoundWitnesses,
    confidence: float,
) -> dict[str, float]:
    """Each bound holds with the probability `confidence`, under the assumptions of the p-value."""
    cells, level = experiment.cells, -math.log1p(-confidence)
    misalignment, shares = (
        experiment.imperfections.misalignment + experiment.rounding,
        experiment.shares[..., None, None],
    )
    scores, bounds = experiment.balanced_scores, {}
    gains = np.where(
        np.ptp(scores, axis=(1, 2, 3), keepdims=True) > 0, scores / local_bounds[:, None, None, None] - 1, 0
    )
    log_products = _compute_log_products(experiment, gains, level, systematic_error)
    # With weight w, σ = (1 − w) local + w other. With robustness r, σ = (1 + r) local − r other.
    for name, sign, shifts in (
        ("weight", 1, witnesses.weight_shift),
        ("robustness", -1, witnesses.robustness_shift),
    ):
        extremes = compute_assemblage_bound(cells, sign * shares * scores, shifts, misalignment)
        bounds[f"{name}_lower"] = _invert_e_value(
            experiment, log_products, extremes / local_bounds - sign, level
        )

    rewarded = add_guess_rewards(cells, shares * witnesses.guess_score)
    offsets = compute_assemblage_bound(cells, rewarded, witnesses.guess_shift, misalignment).max(axis=1) - 1
    gains = np.where(
        witnesses.guess_score.any(axis=(1, 2, 3), keepdims=True),
        witnesses.guess_score - offsets[:, None, None, None],
        0,
    )
    scales = (-gains.min(axis=(1, 2, 3))).clip(1)
    log_products = _compute_log_products(
        experiment, gains / scales[:, None, None, None], level, systematic_error
    )
    wrong_guess = _invert_e_value(experiment, log_products, gains.any(axis=(1, 2, 3)) / scales, level)
    return bounds | {"min_entropy_lower": math.log2(1 / (1 - min(wrong_guess, 1 - 1 / scores.shape[2])))}
