"""The storage layout of witnesses."""

from typing import Any

import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.results.pools import read_pool
from eprsteer.results.variables import read_floats


def build_witness_variables(directions: Floats, rows: Floats, offset: Floats) -> dict[str, Any]:
    """The variables that hold one witness per state."""
    return {
        "directions": (("state", "setting", "axis"), directions),
        "witness": (("state", "setting", "pauli"), rows),
        "offset": (("state", "pauli"), offset),
    }


def read_witnesses(result: xr.Dataset) -> tuple[Floats, Floats, Floats]:
    """The inverse of `build_witness_variables`."""
    return (
        read_floats(result, "directions", "state", "setting", "axis"),
        read_floats(result, "witness", "state", "setting", "pauli"),
        read_floats(result, "offset", "state", "pauli"),
    )


def witness_of(result: xr.Dataset, state: int) -> tuple[Floats, Floats, Floats]:
    """One state's directions (m, 3), witness rows (m, 4) and offset (4,), for any m, without padding."""
    selected = result.isel(state=[state])
    (directions,), (rows,), (offset,) = read_witnesses(selected)
    if "many_size" in selected:
        directions, rows = read_pool(selected, "many").get(0, (directions, rows))
    used = directions.any(axis=1)
    return directions[used], rows[used], offset
