"""What no assemblage explains in the counts of a steering experiment: misfit, and the signalling that is part of it."""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, compute_norms
from eprsteer.experiment.cells import Cells, compute_frequencies
from eprsteer.experiment.imperfections import RESULTS, apply_imbalance

_CHANCE_SIGMAS = 3.09  # chance exceeds this in 1 of 1,000 experiments
_CHANCE_LOG = 7  # the same as a logarithm


class Fit(NamedTuple):
    sigma: Floats  # (..., m, k, 4), an assemblage
    imbalance: Floats  # (..., cells), of Bob's detectors

    def compute_probabilities(self, cells: Cells) -> Floats:
        """Among the detected events."""
        return apply_imbalance(cells.compute_probabilities(self.sigma), self.imbalance)


class Deviation(NamedTuple):
    """How far counts are from their expected values. χ² is the likelihood-ratio statistic."""

    chi2: float
    dof: int
    shift: float  # the largest difference between a frequency and its probability


def compute_chance_limit(dof: int) -> float:
    """The χ² that chance exceeds in 1 of 1,000 experiments, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * max(dof, 1))
    return max(dof, 1) * (1 - variance + _CHANCE_SIGMAS * math.sqrt(variance)) ** 3


def _compute_deviation(counts: Floats, probabilities: Floats, dof: int) -> Deviation:
    sizes, frequencies, seen = counts.sum(axis=(1, 2)), compute_frequencies(counts), counts > 0
    chi2 = 2 * counts[seen] @ np.log(frequencies[seen] / probabilities[seen])
    shift = np.abs(frequencies - probabilities)[sizes > 0].max(initial=0)
    return Deviation(float(np.maximum(chi2, 0)), dof, float(shift))


def _count_free_frequencies(counts: Floats) -> int:
    return int(counts.any(axis=(1, 2)).sum() * (counts[0].size - 1))


def _compute_misfit(cells: Cells, counts: Floats, fit: Fit, max_imbalance: float) -> Deviation:
    """A fit that is not positive, signals or has imbalances that are not allowed explains nothing."""
    (sigma, imbalance), axis = fit, cells.axis
    marginals, k = sigma.sum(axis=1), sigma.shape[1]
    violations = [
        compute_norms(sigma[..., 1:]) - sigma[..., 0],
        np.abs(marginals - [1, *marginals[0, 1:]]),
        np.abs(imbalance) - max_imbalance,
        np.abs(imbalance - imbalance[:, None]) * (axis == axis[:, None]),
    ]
    if not all((violation <= CLAIM_TOLERANCE).all() for violation in violations):
        return Deviation(math.nan, 0, math.nan)
    used = counts.any(axis=(1, 2))
    spans = [cells.directions[used & (cells.setting == x)] for x in range(cells.settings)]
    ranks = [
        int(np.linalg.matrix_rank(span, tol=1e-3)) for span in (cells.directions[used], *spans) if len(span)
    ]
    parameter_count = ranks[0] + (k - 1) * sum(1 + rank for rank in ranks[1:])
    parameter_count += len(set(axis[used])) if max_imbalance else 0
    dof = max(0, _count_free_frequencies(counts) - parameter_count)
    return _compute_deviation(counts, fit.compute_probabilities(cells), dof)


def _compare_marginals(marginals: Floats, groups: Ints) -> Deviation:
    """How far the cells of each group are from having the same marginal (cells, outcomes)."""
    used = marginals.any(axis=1)
    counts, groups = marginals[used, :, None], groups[used]
    pooled = (groups[:, None] == groups) @ counts[..., 0]
    dof = (len(groups) - len(set(groups))) * (counts.shape[1] - 1)
    return _compute_deviation(counts, compute_frequencies(pooled[..., None]), dof)


def compute_deviations(cells: Cells, counts: Floats, fit: Fit, max_imbalance: float) -> dict[str, Deviation]:
    """The misfit; how Bob's results on one axis move with Alice's setting; and her outcomes with his direction."""
    corrected = counts / (1 + fit.imbalance[:, None, None] * RESULTS)
    results = corrected.sum(axis=1)
    signalling = _compare_marginals(
        np.where(cells.orientation[:, None] > 0, results, results[:, ::-1]), cells.axis
    )
    # On an axis with exchanged detectors, the fitted imbalance takes one degree of freedom.
    fitted_count = len(set(cells.axis[cells.orientation < 0])) if max_imbalance else 0
    return {
        "misfit": _compute_misfit(cells, counts, fit, max_imbalance),
        "signalling": signalling._replace(dof=max(0, signalling.dof - fitted_count)),
        "back_signalling": _compare_marginals(corrected.sum(axis=2), cells.setting),
    }


def compute_min_systematic_error(counts: Floats, chi2: float) -> float:
    """The misfit beyond chance, even if nothing was fitted (Laurent and Massart, Ann. Statist. 28, 1302)."""
    free = _count_free_frequencies(counts)
    excess = chi2 - free - 2 * math.sqrt(free * _CHANCE_LOG) - 2 * _CHANCE_LOG
    return float(np.sqrt(np.maximum(excess, 0) / counts.sum()))


def compute_systematic_error(cells: Cells, counts: Floats, fit: Fit, max_imbalance: float) -> float:
    """The largest deviation beyond chance, as the root mean square of the probabilities' relative errors.

    An error of that size moves a mean score by at most this times the score's standard deviation (Cauchy and Schwarz).
    """
    misfit, *signalling = compute_deviations(cells, counts, fit, max_imbalance).values()
    # A parameter at its limit absorbs less than a free one, so the misfit can have more degrees of freedom.
    smallest_eigenvalues = fit.sigma[..., 0] - compute_norms(fit.sigma[..., 1:])
    at_limit = (smallest_eigenvalues * cells.sum_by_setting(counts.sum(axis=(1, 2)))[:, None] < 1).sum()
    at_limit += len(set(cells.axis[np.abs(fit.imbalance) > 0.99 * max_imbalance]))
    excess = max(
        misfit.chi2 - compute_chance_limit(misfit.dof + int(at_limit)),
        *(each.chi2 - compute_chance_limit(each.dof) for each in signalling),
    )
    return max(math.sqrt(max(excess, 0) / counts.sum()), compute_min_systematic_error(counts, misfit.chi2))
