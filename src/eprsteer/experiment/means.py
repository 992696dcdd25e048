"""Estimates whose errors are given: Pauli means, and matrices with an error on their entries."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.experiment.likelihood import fit_to_means
from eprsteer.states.estimate import Estimate
from eprsteer.states.pauli import from_theta
from eprsteer.states.region import Region


def compute_mean_variances(means: Floats, errors: Floats) -> Floats:
    """The variances of 15 Pauli means with these standard errors.

    The usual error √((1 − mean²)/N) vanishes when all shots agree. So N is inferred from the other means,
    and each variance gets what one pseudo-count per outcome would add.
    """
    is_informative = (np.abs(means) < 1) & (errors > 1e-100)
    shots = (
        np.median((1 - means[is_informative] ** 2) / errors[is_informative] ** 2).clip(1)
        if is_informative.any()
        else 1
    )
    return np.asarray(errors**2 + means**2 * (1 - (shots / (shots + 4)) ** 2) / shots)


def estimate_from_means(means: Floats, errors: Floats | None, shots: Floats | None) -> Estimate:
    """The estimate from 15 independent means. The shots behind them stand in for errors that are missing or 0."""
    rho = from_theta(np.append(1, means).reshape(1, 4, 4))
    if shots is not None:
        binomial = np.sqrt((1 - means**2).clip(0) / shots)
        errors = binomial if errors is None else np.where(errors > 0, errors, binomial)
    if errors is None:
        return Estimate(rho)
    variance = compute_mean_variances(means, errors)
    fit = fit_to_means(means, variance) if variance.all() else None
    return Estimate(rho, Region.from_errors(1, covariance=np.diag(variance)[None]), fit)


def compute_entry_covariance(errors: Floats) -> Floats:
    """The covariance (n, 15, 15) of Θ if the parts of each Hermitian matrix have the standard error (n,).

    IZ, ZI and ZZ each add up the four diagonal entries. Every other mean is twice the sum of two parts.
    """
    diagonal = np.outer([1, 0, 0, 1], [1, 0, 0, 1]).ravel()[1:]
    return np.asarray(errors[:, None, None] ** 2 * np.diag(np.where(diagonal, 4.0, 8.0)))
