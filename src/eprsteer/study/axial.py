"""Read a classifier's predictions on the grid of axially symmetric states."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.results.netcdf import extract_states
from eprsteer.states.axial import get_axial_coordinates


def select_axial_predictions(families: xr.Dataset, scores: xr.Dataset) -> tuple[Floats, Floats, Bools]:
    """Return the grid's s and t, and where the scored model predicts "steerable"."""
    rows = np.isfinite(families["truth"].values[families["test"].values == "axial"][0])
    return *get_axial_coordinates(extract_states(families)[rows]), scores["steerable"].values[rows]
