"""The e-value of a steering experiment, whose reciprocal is its p-value. docs/theory.md has the proof.

If no local-hidden-state model has a mean score above B, the product of score/B over all events has a mean of at most 1
under each of them (Zhang, Glancy and Knill, PRA 84, 062118). With unequal detectors each event is weighted to undo
the imbalance, and the e-value is the least over all imbalances that are allowed.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.experiment.cells import Cells, make_membership
from eprsteer.experiment.imperfections import RESULTS, compute_importance_weights, make_interpolation

FIVE_SIGMA = math.erfc(5 / math.sqrt(2)) / 2

# An event's factor is 1 + t·weight·(score/B − 1), and the products are averaged over these stakes t. The high ones win
# if the prediction was right. The low ones still show any violation, and no single event can ruin them.
STAKES = np.array([0.99, 0.9, 0.75, 0.5, 0.25, 0.1, 0.03, 0.01, 0.001])
_STAKE_WEIGHTS = 0.5 ** np.arange(1, len(STAKES) + 1)
_ALL_STAKES = np.arange(len(STAKES))
_INTERVAL_COUNT = 48  # of imbalances. Each has one inequality, interpolated at its center
_CONFIDENCE_SHARE = 0.03  # of the p-value, spent on a confidence region for the means of Bob's results
_GRID_SIZE = 9  # points in each cell's confidence interval
_MULTIPLIER = (
    0.4  # any value gives a valid bound. This one is near the best, relative to the loss within the box
)


def compute_score_moments(shares: Floats, probabilities: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of one event's score (..., cells, k, 2). The cells' sizes add no variance."""
    means = (probabilities * scores).sum(axis=(-2, -1))
    squares = (probabilities * (scores - means[..., None, None]) ** 2).sum(axis=(-2, -1))
    return means @ shares, squares @ shares


def compute_mean_results(counts: Floats) -> Floats:
    """The mean (cells,) of Bob's ±1."""
    return np.asarray(counts.sum(axis=1) @ RESULTS / counts.sum(axis=(1, 2)).clip(1e-300))


class ConfidenceRegion(NamedTuple):
    """For the means m of Bob's results: every |m − center| ≤ radius, and Σ ((m − center)/semi-axis)² ≤ 1."""

    centers: Floats  # (cells,)
    radii: Floats
    semi_axes: Floats

    @classmethod
    def from_counts(cls, counts: Floats, log_e_value: float) -> ConfidenceRegion:
        """It misses the true means with a probability of at most `_CONFIDENCE_SHARE` over the e-value.

        √N (center − m) is sub-Gaussian (Hoeffding), so the sum of its squares obeys Chernoff's bound for χ².
        """
        sizes, cell_count = counts.sum(axis=(1, 2)).clip(1e-100), len(counts)
        level = max(log_e_value, 0) + math.log(2 / _CONFIDENCE_SHARE)
        chi2 = cell_count + 2 * math.sqrt(cell_count * level) + 2 * level
        for _ in range(4):  # falls toward the root from above
            chi2 = cell_count * (1 + math.log(chi2 / cell_count)) + 2 * level
        radii = np.sqrt(2 * (level + math.log(2 * cell_count)) / sizes)
        return cls(compute_mean_results(counts), radii, np.sqrt(chi2 / sizes))


def mix_stakes(log_products: Floats) -> Floats:
    """The logarithm of the weighted mean of the products (..., stakes)."""
    return np.asarray(np.logaddexp.reduce(log_products + np.log(_STAKE_WEIGHTS), axis=-1))


class Inequality(NamedTuple):
    """Scores divided by their local bound, less 1. Under a local model their mean is at most 0."""

    cells: Cells
    gains: Floats  # (nodes, cells, k, 2), at equidistant imbalances from −max_imbalance to max_imbalance
    max_imbalance: float

    def weight_gains(self, mean_results: Floats) -> Floats:
        """(intervals, 2, ..., cells, k, 2): the weighted gains at both ends of each interval of imbalances."""
        ends = np.linspace(-1, 1, (_INTERVAL_COUNT if self.max_imbalance else 1) + 1)
        gains = np.tensordot(make_interpolation((ends[1:] + ends[:-1]) / 2, len(self.gains)), self.gains, 1)
        imbalances = self.max_imbalance * np.column_stack([ends[:-1], ends[1:]])
        weights = compute_importance_weights(
            imbalances.reshape(-1, 2, *[1] * mean_results.ndim), mean_results
        )
        return np.asarray(np.expand_dims(gains, tuple(range(1, mean_results.ndim + 1))) * weights)

    def minimize_over_imbalances(self, totals: Floats) -> Floats:
        """A lower bound (...) on the sum over the cells of totals (intervals, 2, ..., cells).

        A cell's total is concave in its weights, which move on a line. So on one axis the minimum is at an end, but
        for the cells passing along their lines at slightly different rates.
        """
        membership = make_membership(self.cells.axis).T
        rate_difference = self.max_imbalance / (2 * _INTERVAL_COUNT * (1 - self.max_imbalance))
        allowance = rate_difference * np.abs(totals[:, 1] - totals[:, 0]) @ membership
        lowest = (totals @ membership).min(axis=1) - allowance * (membership.sum(axis=0) > 1)
        return np.asarray(lowest.min(axis=0).sum(axis=-1))

    def compute_lowest_mean(self, shares: Floats, frequencies: Floats) -> float:
        """The mean of the weighted gains at the worst imbalances."""
        means = (self.weight_gains(compute_mean_results(frequencies)) * frequencies).sum(axis=(-2, -1))
        return float(self.minimize_over_imbalances(means * shares))

    def minimize_over_region(self, totals: Floats, means: Floats, region: ConfidenceRegion) -> Floats:
        """The same for totals (intervals, 2, grid, samples, cells) at the `means` (grid, cells), by Lagrangian duality.

        Between grid points a total is at least its chord, and `squares` is lowered so that the same holds for it.
        """
        in_box = self.minimize_over_imbalances(totals.min(axis=2))
        drop = np.mean(self.minimize_over_imbalances(totals[:, :, len(means) // 2]) - in_box)
        spacing = np.diff(means, axis=0).max(axis=0)
        sag = spacing**2 * (
            0.25 + region.radii.clip(max=2) * self.max_imbalance / (2 - 2 * self.max_imbalance)
        )
        squares = ((means - region.centers) ** 2 - sag) / region.semi_axes**2
        multiplier = _MULTIPLIER * max(drop, 0)
        in_ellipsoid = self.minimize_over_imbalances((totals + multiplier * squares[:, None]).min(axis=2))
        return np.asarray(np.maximum(in_box, in_ellipsoid - multiplier))

    def compute_log_products(
        self, counts: Floats, region: ConfidenceRegion | None, stakes: Ints = _ALL_STAKES
    ) -> Floats:
        """(samples, stakes) for counts (samples, cells, k, 2). Without a region, Bob's means are as observed.

        The products are 0 but for the indices `stakes`.
        """
        log_products = np.full((len(counts), len(STAKES)), -np.inf)
        if not len(stakes):
            return log_products
        if region is None or not self.max_imbalance:
            means, region = compute_mean_results(counts[0])[None], None
        else:
            low, high = ((region.centers + side * region.radii).clip(-1, 1) for side in (-1, 1))
            means = np.linspace(low, high, _GRID_SIZE)
        gains = self.weight_gains(means)
        by_cell = np.moveaxis(gains, 3, 0).reshape(counts.shape[1], -1, counts[0, 0].size)
        samples = counts.reshape(*counts.shape[:2], -1).transpose(1, 2, 0)
        # A stake at which a factor could be negative earns nothing.
        for index in stakes[STAKES[stakes] * gains.min() > -1]:
            totals = np.moveaxis(np.log1p(STAKES[index] * by_cell) @ samples, 0, -1)
            totals = totals.reshape(*gains.shape[:3], *counts.shape[:2])
            log_products[:, index] = (
                self.minimize_over_region(totals, means, region) + math.log1p(-_CONFIDENCE_SHARE)
                if region
                else self.minimize_over_imbalances(totals[:, :, 0])
            )
        return log_products


def compute_log_e_value(inequalities: list[Inequality], parts: Floats, counts: Floats) -> float:
    """The logarithm of the mean e-value of the parts (splits, cells, k, 2) of the counts, each with its inequality."""

    def average_splits(region: ConfidenceRegion | None) -> float:
        log_products = [
            inequality.compute_log_products(part[None], region)[0]
            for inequality, part in zip(inequalities, parts, strict=True)
        ]
        return float(np.logaddexp.reduce(mix_stakes(np.array(log_products))) - math.log(len(parts)))

    # The e-value at the observed means sets the region's level, and so caps the result.
    optimistic = average_splits(None)
    if not inequalities[0].max_imbalance or optimistic <= 0:
        return optimistic
    return float(np.minimum(optimistic, average_splits(ConfidenceRegion.from_counts(counts, optimistic))))


def compute_sequential_log_products(
    cells: Cells, gains: Floats, blocks: Floats, detector_ratio: float
) -> Floats:
    """(stakes,) for blocks of trials (blocks, cells, k, 2) whose cells are drawn at random, and each block's gains.

    An event's weight is the lowest of Bob's efficiencies over that of the detector that clicked, on that axis. With the
    true weights the product is a supermartingale. Its logarithm is concave in each weight, so the least is at an end.
    """
    stakes = np.multiply.outer(STAKES, [1, 1 / detector_ratio])
    totals = np.einsum("twncab,ncab->twcb", np.log1p(np.multiply.outer(stakes, gains)), blocks)
    return np.asarray((make_membership(cells.axis) @ totals).min(axis=1).sum(axis=(1, 2)))
