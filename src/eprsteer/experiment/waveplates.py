"""Wave-plate angles that measure a polarization along a Bloch direction."""

import numpy as np

from eprsteer.arrays import Floats


def describe_convention(retardance: int) -> str:
    return (
        "Light passes the quarter-wave plate (QWP), the half-wave plate (HWP), then a polariser; "
        "H is outcome +1. Angles are of the fast axes, from H towards D. "
        f"The QWP at 0° is diag(1, {'+' if retardance > 0 else '-'}i), so QWP -45°, HWP 0° passes "
        f"(H{'-' if retardance > 0 else '+'}iV)/√2; --quarter-wave sets that sign."
    )


def compute_plate_angles(directions: Floats, retardance: int = -1) -> tuple[Floats, Floats]:
    """The quarter- and half-wave plate angles, in degrees, for unit vectors (..., 3).

    z is H, x is D, and the quarter-wave plate at 0° is diag(1, i·retardance). It lies along the major axis of the
    polarization ellipse, which makes the polarization linear; the half-wave plate then rotates it to H.
    """
    x, y, z = np.moveaxis(directions, -1, 0)
    linear = np.hypot(x, z)
    azimuth = np.where(linear < 1e-9, 0, np.arctan2(x, z)) / 2
    ellipticity = np.arctan2(-retardance * y, linear) / 2
    return np.degrees(azimuth), np.degrees(azimuth + ellipticity) / 2


def compute_plate_directions(quarter: Floats, half: Floats, retardance: int = -1) -> Floats:
    """The directions (..., 3) that plates at these angles measure: the inverse of `compute_plate_angles`."""
    longitude, latitude = np.radians(2 * quarter), np.radians(4 * half - 2 * quarter)
    x, z = np.cos(latitude) * np.sin(longitude), np.cos(latitude) * np.cos(longitude)
    return np.stack([x, -retardance * np.sin(latitude), z], axis=-1)
