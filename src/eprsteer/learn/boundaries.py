"""The best m-setting boundaries of the axially symmetric states.

g scales with (|s|, |t|), so one search on each ray from the origin serves the whole triangle.
"""

import numpy as np
import xarray as xr

from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.states.axial import build_axial_states
from eprsteer.states.settings import FEW_SETTINGS

_EFFORT = 8
_RADIUS = 0.25  # every ray is inside the triangle here


def solve_boundary_rays(size: int) -> xr.DataArray:
    """Return g (angle, m) at |s| = cos(angle) and |t| = sin(angle), on enough rays for a family of `size` states."""
    angle = np.linspace(0, np.pi / 2, min(181, size // 4))
    rho = build_axial_states(_RADIUS * np.cos(angle), _RADIUS * np.sin(angle))
    visibility = compute_best_visibilities(rho, FEW_SETTINGS, _EFFORT, 0)["visibility"]
    return (1 / (_RADIUS * visibility)).rename(state="angle").assign_coords(angle=angle).rename("g")
