"""Evenly spread points on the Bloch sphere, which sample the extreme rays of the Lorentz cone."""

from functools import cache

import numpy as np

from eprsteer.arrays import Floats

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@cache
def make_fibonacci_sphere(count: int, hemisphere: bool = False) -> Floats:
    """Unit vectors (count, 3) along the golden spiral."""
    index = np.arange(count)
    height = 1 - (index + 0.5) / count * (1 if hemisphere else 2)
    ring, angle = np.sqrt(1 - height**2), index * GOLDEN_ANGLE
    points = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    points.flags.writeable = False  # all callers share them
    return points
