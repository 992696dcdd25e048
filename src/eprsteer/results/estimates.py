"""Estimates as the variables of a result, so that a verdict can be checked and made again."""

from typing import Any

import numpy as np
import xarray as xr

from eprsteer.results import parts
from eprsteer.results.netcdf import build_states_variable
from eprsteer.results.variables import read_floats, read_matrices
from eprsteer.states.estimate import Estimate
from eprsteer.states.region import Region

ESTIMATE_VARIABLES = ["rho", "measured", "stated_error", "rounding_error", "covariance"]
_COVARIANCE = ("state", "mean", "other_mean")


def build_estimate_variables(estimate: Estimate) -> dict[str, Any]:
    """The variables that hold a repaired estimate."""
    region = estimate.region
    return {
        "rho": build_states_variable(estimate.states),
        "measured": build_states_variable(estimate.rho),
        "stated_error": ("state", np.array(region.stated)),
        "rounding_error": ("state", np.array(region.rounding)),
        **({} if region.covariance is None else {"covariance": (_COVARIANCE, np.array(region.covariance))}),
    }


def read_estimate(result: xr.Dataset) -> Estimate:
    """The inverse of `estimate_variables`."""
    covariance = (
        read_floats(result, "covariance", *_COVARIANCE) if parts.COVARIANCE.is_declared_in(result) else None
    )
    region = Region(
        read_floats(result, "stated_error", "state"),
        read_floats(result, "rounding_error", "state"),
        covariance,
    )
    return Estimate(read_matrices(result, "measured"), region, read_matrices(result, "rho"))
