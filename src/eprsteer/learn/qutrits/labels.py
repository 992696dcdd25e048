"""Steering labels for two qutrits, by the best projective measurements that the see-saw finds."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes
from eprsteer.errors import InputError
from eprsteer.learn.balancing import draw_balanced
from eprsteer.learn.qutrits.ensembles import QUTRIT_ENSEMBLES
from eprsteer.verdicts.qudits import find_best_qudit_measurements

_NEAR_BOUNDARY = 0.02  # in 1/visibility
_TRIAL_DRAWS = 500


def _search_measurements(rho: Complexes, m: int, effort: float) -> xr.Dataset:
    return find_best_qudit_measurements(rho, m, 1.0, (3, 3), "alice", max(effort, 0.25))  # at least one start


def label_by_best_settings(rho: Complexes, m: int, effort: float, boundary_effort: float = 0) -> xr.Dataset:
    """Label as steerable if the best m bases found steer. The result holds their visibility and witness.

    States that the first search leaves just short of steering get a second one, with `boundary_effort`.
    """
    best = _search_measurements(rho, m, effort)
    visibility = best["visibility"].values
    rows = np.flatnonzero((visibility >= 1) & (visibility < 1 / (1 - _NEAR_BOUNDARY)))
    if boundary_effort > effort and len(rows):
        refined = _search_measurements(rho[rows], m, boundary_effort)
        is_better = refined["visibility"].values < visibility[rows]
        order = np.arange(len(rho))
        order[rows[is_better]] = len(rho) + np.flatnonzero(is_better)
        best = xr.concat([best, refined], "state").isel(state=order)
    return best.assign(steerable=best["visibility"] < 1)


def generate_dataset(
    m: int,
    rows_per_class: int,
    rng: np.random.Generator,
    ensemble: str,
    effort: float,
    boundary_effort: float,
) -> xr.Dataset:
    """Draw and label random states until each class has `rows_per_class`."""
    drawn_count = 0
    labels: set[bool] = set()

    def draw_labeled(count: int) -> xr.Dataset:
        nonlocal drawn_count
        # The search is too slow to spend the general limit of draws on an ensemble that lacks a class.
        if drawn_count >= _TRIAL_DRAWS and len(labels) < 2:
            raise InputError(
                f"the ensemble {ensemble} gave only one class in {drawn_count} draws with m = {m}: set "
                "generated.ensemble to mixture"
            )
        labeled = label_by_best_settings(QUTRIT_ENSEMBLES[ensemble](count, rng), m, effort, boundary_effort)
        labels.update(labeled["steerable"].values)
        drawn_count += count
        return labeled

    return draw_balanced(draw_labeled, rows_per_class, ensemble)
