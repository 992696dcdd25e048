"""Standard errors of the quantities that `check` reports, by Monte Carlo. They describe, and decide no verdict."""

from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.experiment.means import compute_entry_covariance
from eprsteer.results.estimates import read_estimate
from eprsteer.states.estimate import Estimate
from eprsteer.states.measures import compute_chsh, compute_concurrence
from eprsteer.states.pauli import from_theta, to_theta
from eprsteer.states.repair import compute_nearest_states

_DRAW_COUNT = 400


def _draw_pauli_matrices(estimate: Estimate) -> Floats:
    """Θ (n, draws, 4, 4) around each repaired state. An error per entry counts as one standard error."""
    region = estimate.region
    covariance = compute_entry_covariance(region.entry_error)
    variances, axes = np.linalg.eigh(
        covariance if region.covariance is None else covariance + region.covariance
    )
    # The same whitened draws for every state, so that a result does not depend on the batch.
    normal = np.random.default_rng(0).normal(size=(_DRAW_COUNT, 15))
    normal = np.linalg.qr(normal - normal.mean(axis=0))[0] * _DRAW_COUNT**0.5
    deviations = normal @ (axes * np.sqrt(variances.clip(0))[:, None] @ axes.mT)
    deviations = np.insert(deviations, 0, 0, axis=2).reshape(-1, _DRAW_COUNT, 4, 4)
    return np.asarray(to_theta(estimate.states)[:, None] + deviations)


def _compute_visibility_errors(theta: Floats, witnesses: Floats) -> Floats:
    """The scatter (n, m) of the visibility that each witness (n, m, 1 + settings, 4) shows on the draws."""
    errors = np.empty(witnesses.shape[:2])
    for k in range(witnesses.shape[1]):
        images = theta @ witnesses[:, None, k].mT
        with np.errstate(all="ignore"):  # a state without correlations has an infinite visibility
            visibility = images[:, :, 0, 0] / np.linalg.norm(images[:, :, 1:, 1:], axis=2).sum(axis=2)
            errors[:, k] = (visibility - visibility[:, :1]).std(axis=1)
    return errors


def compute_error_bars(result: xr.Dataset) -> dict[str, Any]:
    """The variables `concurrence_error`, `chsh_error` and `visibility_error` for a result of `check_sample`."""
    theta, witnesses = _draw_pauli_matrices(read_estimate(result)), result["ladder_witness"].values
    draws = from_theta(theta).reshape(-1, 4, 4)
    no_errors = np.zeros(len(draws))
    states = compute_nearest_states(draws, no_errors, no_errors, is_statistical=np.ones(len(draws), bool))
    variables: dict[str, Any] = {}
    for name, compute_measure in (("concurrence", compute_concurrence), ("chsh", compute_chsh)):
        values = compute_measure(states).reshape(-1, _DRAW_COUNT)
        variables[f"{name}_error"] = "state", (values - values[:, :1]).std(axis=1)
    errors = [_compute_visibility_errors(each, witnesses[:, k]) for k, each in enumerate((theta, theta.mT))]
    return variables | {"visibility_error": (("state", "steerer", "m"), np.stack(errors, axis=1))}
