"""Rotation gates that measure a qubit along a Bloch direction."""

import numpy as np

from eprsteer.arrays import Floats

GATE_CONVENTION = "Apply Rz, then Ry, with angles in radians, and measure Z. The bit 0 is the outcome +1."


def compute_gate_angles(directions: Floats) -> tuple[Floats, Floats]:
    """The angles of Rz and then Ry that rotate unit vectors (..., 3) to +z, where R_n(θ) = exp(−iθ n·σ/2)."""
    x, y, z = np.moveaxis(directions, -1, 0)
    transverse = np.hypot(x, y)
    return -np.where(transverse < 1e-9, 0, np.arctan2(y, x)), -np.arctan2(transverse, z)
