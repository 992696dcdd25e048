"""The public call for a phase diagram."""

import inspect
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.certificates.phase_diagram import GRID, decide_from_bounds, make_exact_estimate
from eprsteer.errors import InputError, StateError
from eprsteer.results import kinds
from eprsteer.results.dataset import Result
from eprsteer.results.hierarchy_parts import NO_STATE
from eprsteer.results.netcdf import build_states_variable
from eprsteer.states.batch import STEERERS, orient_states, to_array, to_matrices
from eprsteer.states.parameters import parse_numbers
from eprsteer.states.validity import validate_states
from eprsteer.verdicts.anchor_search import AnchorSearch
from eprsteer.verdicts.hierarchy import build_level_variables

MAX_POINT_COUNT = 1_000_000  # a point takes 1 kB in the result, and several times that while it is computed
_FILL_VALUES = {"U": NO_STATE, "i": -1, "f": np.nan}

type Family = Callable[[float, float], Any]


def _parse_axis(name: str, values: Any) -> Floats:
    axis = parse_numbers(name, values)[..., 0, 0]
    if axis.ndim != 1 or not axis.size:
        raise InputError(
            f"{name} must be a one-dimensional array of parameter values, got the shape {axis.shape}"
        )
    if not ((np.diff(axis) > 0).all() or (np.diff(axis) < 0).all()):
        raise InputError(f"{name} must be strictly increasing or decreasing")
    return axis


def _evaluate_point(family: Family, x: float, y: float) -> Complexes | None:
    try:
        if (state := family(x, y)) is None:
            return None
        array = to_array(state)
        if array.size > array.shape[-2] * array.shape[-1]:
            raise InputError(f"expected one state, got the shape {array.shape}")
        # The copy allows `family` to reuse its array.
        return array.reshape(4, 4).copy() if array.shape[-1] == 4 else to_matrices(array)[0]
    except InputError as error:
        raise InputError(f"family({x}, {y}): {error}") from error


def _evaluate_family(family: Family, x: Floats, y: Floats) -> tuple[Ints, Complexes]:
    """The flat indices of the grid's points at which `family` returns a state, and those states."""
    points = list(product(x.tolist(), y.tolist()))
    values = [_evaluate_point(family, *point) for point in points]
    rows = np.flatnonzero([value is not None for value in values])
    if not len(rows):
        raise InputError("family returned None at every point")
    try:
        validate_states(rho := to_matrices([values[row] for row in rows]))
    except StateError as error:
        raise InputError(
            f"family{points[rows[error.row]]} {error.cause}. Return None where it has no state"
        ) from error
    return rows, rho


def _get_parameter_names(family: Family) -> list[str]:
    names = [
        parameter.name
        for parameter in inspect.signature(family).parameters.values()
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]
    return names[:2] if len(names) >= 2 else list(GRID)


def _scatter_to_grid(values: NDArray[Any], rows: Ints, shape: tuple[int, int]) -> NDArray[Any]:
    grid = np.full((shape[0] * shape[1], *values.shape[1:]), _FILL_VALUES[values.dtype.kind], values.dtype)
    grid[rows] = values
    return grid.reshape(*shape, *values.shape[1:])


def compute_phase_diagram(family: Family, x: Any, y: Any) -> xr.Dataset:
    """The proved levels of `classify_hierarchy` for the states `family(x, y)`, on the grid of the arrays `x` and `y`.

    `family` takes two numbers, and returns a matrix or a ket, which is taken as exact. Where it is not defined it may
    return None, which gives the level "no_state".

    The result has `level`, `entangled`, `one_way`, `concurrence`, `negativity`, `chsh` and `rho` along (x, y), and
    `verdict` along (x, y, steerer), with bounds `lower` and `upper` on the critical radius that suffice for it. Only a
    few states are solved, mostly near the boundaries. Their certificates are transferred to the other points, and are
    checked at each. Nothing is interpolated, so `family` need not be continuous. `verify` returns one boolean per
    point, row by row, and `plot_phase_diagram` draws the result.

    >>> import eprsteer
    >>> def bowles(p, theta):
    ...     return eprsteer.make_state("bowles", p=p, theta=theta)
    >>> compute_phase_diagram(bowles, [0.3, 0.6], [0.25, 0.75]).level.values.tolist()
    [['separable', 'separable'], ['one_way', 'two_way']]
    """
    if not callable(family):
        raise InputError(f"family must be a function of two numbers that returns a state, got {family!r}")
    axes = _parse_axis("x", x), _parse_axis("y", y)
    shape = len(axes[0]), len(axes[1])
    if shape[0] * shape[1] > MAX_POINT_COUNT:
        raise InputError(f"the grid may have at most {MAX_POINT_COUNT:,} points, got {shape[0]} × {shape[1]}")
    rows, rho = _evaluate_family(family, *axes)

    # Both directions share their anchors.
    search = AnchorSearch(np.concatenate([orient_states(rho, steerer) for steerer in STEERERS]))
    search.run()
    columns: dict[Any, tuple[tuple[Any, ...], NDArray[Any]]] = {
        name: (("steerer", *dims), np.stack(np.split(values, 2), axis=1))
        for name, (dims, values) in search.build_point_variables().items()
    }
    verdicts = decide_from_bounds(columns["lower"][1], columns["upper"][1])
    levels = build_level_variables(make_exact_estimate(rho), verdicts, np.ones(2))
    variables = xr.Dataset(
        levels | {"verdict": (("state", "steerer"), verdicts), "rho": build_states_variable(rho)}
    )
    columns = {name: (array.dims[1:], array.values) for name, array in variables.items()} | columns
    gridded = {
        name: ((*GRID, *dims), _scatter_to_grid(values, rows, shape))
        for name, (dims, values) in columns.items()
    }
    coordinates = {
        dim: (dim, axis, {"long_name": name})
        for dim, axis, name in zip(GRID, axes, _get_parameter_names(family), strict=True)
    }
    return kinds.PHASE_DIAGRAM.declare(
        Result(
            gridded | dict(search.build_anchor_variables().data_vars),
            coordinates | {"steerer": list(STEERERS)},
        )
    )
