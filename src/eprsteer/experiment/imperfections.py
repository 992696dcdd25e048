"""The imperfections of the trusted party's analyzer that a steering test allows for.

Bob's two detectors have the efficiencies w₊ and w₋. Their **imbalance** is ε = (w₊ − w₋)/(w₊ + w₋).
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.tolerances import DEFAULT_DETECTOR_RATIO, DEFAULT_MISALIGNMENT

MAX_MISALIGNMENT, MAX_DETECTOR_RATIO = 30.0, 10.0
RESULTS = np.array([1.0, -1.0])  # Bob's, in the order of the last axis of counts and scores


class Imperfections(NamedTuple):
    misalignment: float = DEFAULT_MISALIGNMENT  # degrees on the Bloch sphere, for each direction
    detector_ratio: float = DEFAULT_DETECTOR_RATIO  # the limit on w₊/w₋ and on w₋/w₊, for each axis

    @property
    def max_imbalance(self) -> float:
        return (self.detector_ratio - 1) / (self.detector_ratio + 1)

    @property
    def radians(self) -> float:
        return math.radians(self.misalignment)


IDEAL = Imperfections(0.0, 1.0)


def validate_imperfections(misalignment: float, detector_ratio: float) -> Imperfections:
    limits = {
        "misalignment": (misalignment, 0, MAX_MISALIGNMENT, " degrees"),
        "detector_ratio": (detector_ratio, 1, MAX_DETECTOR_RATIO, ""),
    }
    for name, (value, low, high, unit) in limits.items():
        if isinstance(value, bool) or not (isinstance(value, Real) and low <= value <= high):
            raise InputError(f"{name} must be a number from {low} to {high:g}{unit}, got {value!r}")
    return Imperfections(float(misalignment), float(detector_ratio))


def apply_imbalance(probabilities: Floats, imbalance: Floats) -> Floats:
    """The probabilities (..., cells, k, 2) among the detected events, for the imbalances (..., cells)."""
    detected = probabilities * (1 + imbalance[..., None, None] * RESULTS)
    return np.asarray(detected / detected.sum(axis=(-2, -1), keepdims=True).clip(1e-300))


def compute_importance_weights(imbalance: Floats, mean_result: Floats) -> Floats:
    """The ratios (..., 1, 2) of a result's true probability to that among the detected events.

    `mean_result` is the mean of Bob's ±1 over the detected events.
    """
    weights = (1 - imbalance[..., None] * RESULTS) / (1 - imbalance * mean_result)[..., None]
    return np.asarray(weights[..., None, :])


def make_interpolation(positions: Floats, node_count: int) -> Floats:
    """The weights (positions, nodes) of linear interpolation between equidistant nodes on [−1, 1]."""
    nodes = np.linspace(-1, 1, node_count)
    return np.array([np.interp(positions, nodes, unit) for unit in np.eye(node_count)]).T
