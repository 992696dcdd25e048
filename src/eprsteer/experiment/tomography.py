"""The estimate of a state from the counts of any informationally complete set of product projectors.

A count's mean is brightness × exposure × Alice's efficiency × Bob's efficiency × probability. The estimate is the
linear one, which is not forced to be a state: that would bias it towards entanglement. docs/errors.md has the model.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.errors import StateError
from eprsteer.experiment.likelihood import fit_to_counts
from eprsteer.experiment.projectors import Projectors
from eprsteer.states.entanglement import is_entangled_within
from eprsteer.states.estimate import Estimate
from eprsteer.states.negativity import compute_negativity, detect_unphysical
from eprsteer.states.pauli import from_theta
from eprsteer.states.region import SIGMAS, Region

# The prior of the logarithm of two detectors' ratio. It matters only where the counts barely constrain it, and there it
# keeps a ratio of 2 within the 99.9% region.
_EFFICIENCY_PRIOR_SIGMA = 0.3
_GAUSS_NEWTON_STEPS = 8  # a ratio of 3 converges in six
_MISFIT_SIGMAS = 4  # χ² lies this many of its standard deviations above its mean about once in 500
_IMBALANCE_SIGMAS = 4.5  # shot noise moves one of six ratios this far in about 1 of 25,000 data sets
# The most standard errors of negativity that drift may explain; and the same where shot noise is far too small.
_DRIFT_SIGMAS, _GROSS_DRIFT_SIGMAS = 4, 2
_CHUNK_ELEMENTS = 2**19  # in each (states, k, k) array of a chunk, which is 4 MB


class Counts(NamedTuple):
    """What was recorded for n states. Each array broadcasts to (n, rows)."""

    counts: Floats
    exposure: Floats | float = 1.0  # in any one unit
    errors: Floats | None = None  # standard errors, where the counts are means or rates
    accidentals: Floats | float = 0.0


class Tomography(NamedTuple):
    estimate: Estimate
    misfit: Floats  # (n,), χ²/dof; NaN without redundancy
    # (n,), the largest significant ratio of two detectors' efficiencies: 1 if there is none, NaN if none was fitted
    imbalance: Floats
    drift: Floats  # (n,), the relative error of each setting's brightness that the covariance includes


class _Solution(NamedTuple):
    theta: Floats  # (n, 16)
    covariance: Floats  # (n, 15, 15), before it is widened by the misfit
    misfit: Floats  # (n,)
    efficiency: Floats  # (n, e), the logarithms of the ratios
    efficiency_variance: Floats  # (n, e), before it is widened by the misfit


def _compute_count_variance(counts: Floats, errors: Floats | None, accidentals: Floats) -> Floats:
    """Each count's variance. Without one pseudo-count, a count of 0 would have no error."""
    if errors is None:
        one_count, variance = np.ones((len(counts), 1)), counts
    else:
        # The error of a mean of few samples is often too small by chance, so the typical Poisson share is a floor.
        shares = np.where(counts > 0, errors**2 / counts.clip(1e-300), np.nan)
        one_count = np.nanmedian(shares, axis=1, keepdims=True)
        variance = np.maximum(errors**2, one_count * counts)
    # Accidentals add their noise to the raw count, and again if a measured background was subtracted.
    return np.asarray((variance + 2 * accidentals * one_count).clip(0) + one_count**2)


def _compute_pseudoinverse(projectors: Projectors, weights: Floats) -> Floats:
    """The least-squares maps (n, 16, k) from frequencies to a multiple of Θ."""
    weighted = projectors.design.T * (weights / weights.max(axis=1, keepdims=True))[:, None, :]
    return np.asarray(np.linalg.solve(weighted @ projectors.design, weighted))


def _validate_nonempty(totals: Floats, first_index: int, where: str) -> None:
    for state in np.flatnonzero(~(totals > 0).all(axis=1))[:1]:
        raise StateError(first_index + int(state), f"has no counts in {where}, so it cannot be normalised")


def _invert_linearly(
    projectors: Projectors, rates: Floats, exposure: Floats, first_index: int = 0
) -> tuple[Floats, Floats, Floats]:
    """Θ (n, 16), its slope (n, 15, k) by the frequencies, and the frequencies (n, k) within each group."""
    brightness = projectors.sum_by_group(rates)
    _validate_nonempty(brightness, first_index, "one of its bases")
    frequencies, inverse = rates / brightness, _compute_pseudoinverse(projectors, brightness * exposure)
    scaled = inverse @ frequencies[..., None]
    _validate_nonempty(scaled[:, 0].round(9), first_index, "the settings that fix the brightness")
    theta = scaled / scaled[:, :1]
    return theta[..., 0], (inverse - theta * inverse[:, :1])[:, 1:] / scaled[:, :1], frequencies


def _solve_least_squares(
    projectors: Projectors, counts: Floats, exposure: Floats, variance: Floats, fits_detectors: bool
) -> _Solution:
    """The linear estimate, with the efficiencies that minimise the misfit, or with equal ones."""
    null_space, detectors = projectors.null_space, projectors.detectors[:, : None if fits_detectors else 0]
    prior = np.eye(detectors.shape[1]) / _EFFICIENCY_PRIOR_SIGMA**2
    same_group = projectors.groups @ projectors.groups.T
    efficiency = change = np.zeros((len(counts), detectors.shape[1]))
    for _ in range(_GAUSS_NEWTON_STEPS if fits_detectors else 1):
        efficiency = efficiency + change
        effective = exposure * np.exp(efficiency @ detectors.T)
        rates = counts / effective
        theta, slope, frequencies = _invert_linearly(projectors, rates, effective)
        by_rate = np.eye(len(same_group)) - frequencies[..., None] * same_group
        by_rate /= projectors.sum_by_group(rates)[..., None]
        # How the frequencies respond to each count's error, and to each efficiency.
        by_noise = by_rate * (np.sqrt(variance) / effective)[:, None, :]
        by_efficiency = -(by_rate * rates[:, None, :]) @ detectors
        # In units of their noise, the combinations that should vanish are the residuals.
        residual_noise = null_space.T @ by_noise
        triangle = np.asarray(np.linalg.qr(residual_noise.mT, "r")).mT
        whitened = np.linalg.solve(triangle, null_space.T[None])
        residuals, residual_slope = whitened @ frequencies[..., None], whitened @ by_efficiency
        posterior = np.linalg.inv(residual_slope.mT @ residual_slope + prior)
        gradient = residual_slope.mT @ residuals + (efficiency @ prior)[..., None]
        # Clipped, so that data far from the model cannot overflow.
        change = -(posterior @ gradient)[..., 0].clip(-1, 1)

    through_efficiency = slope @ by_efficiency @ posterior
    noise = (slope - through_efficiency @ residual_slope.mT @ whitened) @ by_noise
    covariance = noise @ noise.mT + through_efficiency @ prior @ through_efficiency.mT
    # An efficiency costs one degree of freedom where the counts fix it, and none where the prior does.
    dof = null_space.shape[1] - len(prior) + np.trace(posterior @ prior, axis1=1, axis2=2)
    misfit = (residuals**2).sum(axis=(1, 2)) / np.where(null_space.size, dof, np.nan)
    return _Solution(theta, (covariance + covariance.mT) / 2, misfit, efficiency, posterior.diagonal(0, 1, 2))


def _is_significant(misfit: Floats, dof: Ints | int) -> Bools:
    return np.asarray(misfit > 1 + _MISFIT_SIGMAS * np.sqrt(2 / np.maximum(dof, 1)))


def _compute_covariance_scale(misfit: Floats, dof: Ints) -> Floats:
    """The factor on the covariance. Where the misfit sets the errors, its own uncertainty widens them further.

    With 6 degrees of freedom, 1 + 3/dof cuts Student's tail beyond 6.14 σ from 4 in 10,000 to 1.4.
    """
    return np.asarray(np.fmax(misfit, 1) * (1 + 3 / np.maximum(dof, 1) * _is_significant(misfit, dof)))


def _meets_unsteerability_criterion(theta: Floats) -> Bools:
    """Whether the left party's steering ellipsoid meets the criterion of Bowles et al., PRA 93, 022121."""
    a, b, t = theta[:, 1:, :1], theta[:, :1, 1:], theta[:, 1:, 1:]
    mixedness = (1 - b @ b.mT).clip(1e-9)
    center, correlation = (a - t @ b.mT) / mixedness, t - a @ b
    axes = np.linalg.eigvalsh(correlation @ (np.eye(3) + b.mT @ b / mixedness) @ correlation.mT / mixedness)
    return np.asarray((center**2).sum(axis=(1, 2)) + 2 * np.sqrt(axes[:, -1].clip(0)) <= 1)


def _needs_efficiency_fit(projectors: Projectors, equal: _Solution) -> Bools:
    """Where the counts show unequal detectors, or a difference too small to show could give a false steerable verdict.

    Elsewhere the fit is skipped, since it would only widen the errors of the marginals of a weakly correlated state.
    """
    dof, unknowns = projectors.null_space.shape[1], projectors.detectors.shape[1]
    if not 0 < unknowns < dof:
        return np.zeros(len(equal.theta), bool)
    theta = equal.theta.reshape(-1, 4, 4)
    entangled = is_entangled_within(
        from_theta(theta), Region.from_errors(len(theta), covariance=equal.covariance), share=0.5
    )
    may_steer = entangled & ~(
        _meets_unsteerability_criterion(theta) & _meets_unsteerability_criterion(theta.mT)
    )
    return np.asarray(may_steer | _is_significant(equal.misfit, dof))


class _Analysis(NamedTuple):
    theta: Floats  # (n, 16)
    covariance: Floats  # (n, 15, 15), widened by the misfit
    exposure: Floats  # (n, k), times the fitted efficiencies
    imbalance: Floats
    misfit: Floats
    dof: Ints  # (n,), the degrees of freedom of the misfit


def _analyze_counts(projectors: Projectors, counts: Floats, exposure: Floats, variance: Floats) -> _Analysis:
    """The estimate for equal detectors, or with fitted efficiencies where those matter."""
    theta, covariance, misfit, *_ = equal = _solve_least_squares(
        projectors, counts, exposure, variance, False
    )
    imbalance, exposure = np.full(len(counts), np.nan), exposure.copy()
    if (rows := _needs_efficiency_fit(projectors, equal)).any():
        theta[rows], covariance[rows], misfit[rows], efficiency, efficiency_variance = _solve_least_squares(
            projectors, counts[rows], exposure[rows], variance[rows], True
        )
        exposure[rows] *= np.exp(efficiency @ projectors.detectors.T)
        efficiency_error = np.sqrt(efficiency_variance * np.fmax(misfit[rows, None], 1))
        is_significant = np.abs(efficiency) > _IMBALANCE_SIGMAS * efficiency_error
        imbalance[rows] = np.exp(np.abs(efficiency * is_significant).max(axis=1))
    dof = projectors.null_space.shape[1] - projectors.detectors.shape[1] * rows
    covariance *= _compute_covariance_scale(misfit, dof)[:, None, None]
    return _Analysis(theta, covariance, exposure, imbalance, misfit, dof)


def _to_estimate(analysis: _Analysis) -> Estimate:
    rho = from_theta(analysis.theta.reshape(-1, 4, 4))
    return Estimate(rho, Region.from_errors(len(rho), covariance=analysis.covariance))


def _analyze_with_drift(
    projectors: Projectors, counts: Floats, exposure: Floats, variance: Floats, drift: float
) -> tuple[_Analysis, Floats]:
    """The estimate, and the relative brightness error (n,) that its covariance includes."""
    steady = _analyze_counts(projectors, counts, exposure, variance)
    has_whole_bases = projectors.groups.shape[1] > 1
    # Whole bases may have been counted at once, so they get drift only where their misfit is significant. Scaling
    # the covariance by the misfit is not enough there: the variance from drift grows with the square of a count.
    rows = np.flatnonzero((_is_significant(steady.misfit, steady.dof) | (not has_whole_bases)) & (drift > 0))
    if len(rows):
        if has_whole_bases:
            variance = variance * _compute_covariance_scale(steady.misfit, steady.dof)[:, None]
        drifting = _analyze_counts(
            projectors, counts[rows], exposure[rows], (variance + (drift * counts) ** 2)[rows]
        )
        # Drift must not excuse the negative eigenvalue by which a wrong label or exposure shows.
        negativity, error = compute_negativity(_to_estimate(drifting))
        is_gross = detect_unphysical(_to_estimate(steady))[1][rows]
        is_faulty = negativity > np.where(is_gross, _GROSS_DRIFT_SIGMAS, _DRIFT_SIGMAS) / SIGMAS * error
        rows = rows[~is_faulty]
        for name in ("theta", "covariance", "exposure", "imbalance"):
            getattr(steady, name)[rows] = getattr(drifting, name)[~is_faulty]
    return steady, drift * np.isin(np.arange(len(counts)), rows)


def _merge_repeated_counts(projectors: Projectors, raw_counts: Counts, states: slice) -> list[Floats]:
    """The counts, exposures and variances (n, k) of some states, with repeated projectors merged."""
    counts, exposure, errors, accidentals = (
        np.broadcast_to(np.asarray(values, float), raw_counts.counts.shape)[states] for values in raw_counts
    )
    variance = _compute_count_variance(counts, None if raw_counts.errors is None else errors, accidentals)
    return [projectors.merge_repeats(values) for values in (counts, exposure, variance)]


def compute_misfit(directions: Floats, raw_counts: Counts) -> float:
    """χ²/dof of the first state, with the efficiencies fitted."""
    projectors = Projectors.from_directions(directions)
    counts, exposure, variance = _merge_repeated_counts(projectors, raw_counts, slice(1))
    return float(_solve_least_squares(projectors, counts, exposure, variance, True).misfit[0])


def estimate_from_counts(
    directions: Floats, raw_counts: Counts, needs_errors: bool = True, drift: float = 0.0
) -> Tomography:
    """The estimates from counts of the projectors along `directions` (rows, 2, 3), Alice's first.

    Without `needs_errors` there is only the linear estimate for equal detectors, which is far faster.
    `drift` is the relative standard error of each projector's brightness.
    """
    projectors, (count, rows) = Projectors.from_directions(directions), raw_counts.counts.shape
    size, error_count = max(1, _CHUNK_ELEMENTS // rows**2), count if needs_errors else 0
    rho, fit = np.empty((count, 4, 4), complex), np.empty((error_count, 4, 4), complex)
    covariance, (misfit, imbalance) = np.empty((error_count, 15, 15)), np.full((2, count), np.nan)
    drifts = np.zeros(count)
    for start in range(0, count, size):
        states = slice(start, start + size)
        counts, exposure, variance = _merge_repeated_counts(projectors, raw_counts, states)
        theta = _invert_linearly(projectors, counts / exposure, exposure, start)[0]
        if needs_errors:
            analysis, drifts[states] = _analyze_with_drift(projectors, counts, exposure, variance, drift)
            theta, covariance[states], exposure, imbalance[states], misfit[states], _ = analysis
            fit[states] = fit_to_counts(projectors, counts, exposure)
        rho[states] = from_theta(theta.reshape(-1, 4, 4))
    estimate = (
        Estimate(rho, Region.from_errors(count, covariance=covariance), fit)
        if needs_errors
        else Estimate(rho)
    )
    return Tomography(estimate, misfit, imbalance, drifts)
