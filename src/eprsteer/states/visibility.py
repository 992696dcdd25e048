"""A visibility and its reciprocal g. The code works with g, which is finite and scales with the correlations."""

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.tolerances import STEERING_MARGIN


def compute_reciprocal(values: Floats) -> Floats:
    """A visibility from its g, or g from the visibility; infinite where the value is not positive."""
    return np.asarray(np.divide(1.0, values, out=np.full(np.shape(values), np.inf), where=values > 1e-300))


def is_steering(g: Floats, slack: Floats | float = 0.0) -> Bools:
    """Whether a proven lower bound on g shows steering."""
    return g > 1 + STEERING_MARGIN + slack


def compute_witnessed_visibility(g: Floats) -> Floats:
    """The visibility that a lower bound on g shows: below 1 only if it steers."""
    return compute_reciprocal(np.where(is_steering(g), g, np.minimum(g, 1)))
