"""The two families whose best measurements are published for each number of settings."""

import numpy as np
import pandas as pd

from eprsteer.arrays import Floats
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.threshold import threshold

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
_DECIMALS = 5


def make_bowles_state(alpha: float) -> Floats:
    """Return a state of Bowles et al.'s family. Bob cannot steer Alice for α ≤ 1/2."""
    noise = np.kron(np.diag([2, 0]), np.eye(2)) + np.kron(np.eye(2), np.diag([0, 3]))
    return np.asarray(alpha * SINGLET + (1 - alpha) * noise / 10)


def _compute_threshold(family: str, m: int) -> float:
    if family == "singlet":
        return float(best_measurements(SINGLET, m)["visibility"].item())
    return float(threshold(make_bowles_state, 0.4, 0.8, m)["upper"].item())


def build_ladder_table(published: pd.DataFrame) -> pd.DataFrame:
    """Add the column `ours` to rows of `family` and `m`. It is rounded up, so that the printed value steers."""
    thresholds = np.array([_compute_threshold(row.family, row.m) for row in published.itertuples()])
    rounded = np.ceil(thresholds * 10**_DECIMALS) / 10**_DECIMALS
    return published.assign(ours=rounded)[["family", "m", "ours", "published", "source"]]
