"""Read the variables of an untrusted Dataset, and validate their dimensions and types."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError

SIZES = {
    "row": 4,
    "column": 4,
    "complex": 2,
    "axis": 3,
    "mesh_axis": 3,
    "result": 2,
    "click": 2,
    "corner": 3,
    "pauli": 4,
    "mean": 15,
    "other_mean": 15,
}


def read_array(result: xr.Dataset, name: str, *dims: str) -> NDArray[Any]:
    """The values of the variable `name`, which must have the dimensions `dims`, transposed to that order."""
    if name not in result.variables:
        raise InputError(f"incomplete result: it has no variable {name!r}")
    variable = result.variables[name]
    if set(variable.dims) != set(dims) or any(SIZES.get(str(d), n) != n for d, n in variable.sizes.items()):
        raise InputError(f"variable {name!r} must have the dimensions {dims}, not {dict(variable.sizes)}")
    return np.asarray(variable.transpose(*dims).values)


def read_floats(result: xr.Dataset, name: str, *dims: str) -> Floats:
    """`read_array` for a variable of real numbers, converted to float64."""
    array = read_array(result, name, *dims)
    if array.dtype.kind not in "fiub":
        raise InputError(f"variable {name!r} must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, copy=False)


def read_matrices(result: xr.Dataset, name: str) -> Complexes:
    """The variable `name` as complex matrices (n, 4, 4)."""
    parts = read_floats(result, name, "state", "row", "column", "complex")
    return np.ascontiguousarray(parts).view(np.complex128)[..., 0]
