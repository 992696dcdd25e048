"""Validate the names and parameters of state families, measurement sets and channels."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.errors import InputError

_RANGE_TOLERANCE = 1e-14  # arithmetic on the end of a range may leave it by a rounding error


def get_entry[Entry](table: Mapping[str, Entry], name: str, subject: str) -> Entry:
    if not isinstance(name, str) or name.lower() not in table:
        raise InputError(f"unknown {subject} {name!r}: choose from {', '.join(table)}")
    return table[name.lower()]


def call_with_parameters[Value](
    function: Callable[..., Value], name: str, parameters: dict[str, Any]
) -> Value:
    """Call `function`, and raise an InputError if `parameters` do not match its signature or do not broadcast."""
    try:
        return function(**parameters)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except TypeError as error:
        expected = ", ".join(inspect.signature(function).parameters) or "none"
        raise InputError(
            f"{name}: the parameters are {expected}, got {', '.join(parameters) or 'none'}"
        ) from error
    except ValueError as error:
        shapes = ", ".join(f"{key} {np.shape(value)}" for key, value in parameters.items())
        raise InputError(f"{name}: the shapes of the parameters do not broadcast: {shapes}") from error


def parse_numbers(name: str, value: Any, kinds: str = "fiu") -> NDArray[Any]:
    """Finite numbers of the dtype `kinds`, with two trailing axes of length 1 that broadcast against matrices."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must be a number or a rectangular array") from error
    if array.dtype.kind not in kinds or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite{'' if 'c' in kinds else ' and real'}, got {value!r}")
    return array[..., None, None].astype(complex if "c" in kinds else float)


def parse_range(name: str, value: Any, low: float = 0, high: float = 1) -> NDArray[Any]:
    """`parse_numbers` for real numbers in [low, high]."""
    array = parse_numbers(name, value)
    clipped = np.minimum(np.maximum(array, low), high)
    if (is_outside := np.abs(array - clipped) > _RANGE_TOLERANCE).any():
        raise InputError(f"{name} must be in [{low:.6g}, {high:.6g}], got {array[is_outside][0]}")
    return np.asarray(clipped)


def parse_count(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or not low <= value <= high:
        raise InputError(f"{name} must be an integer from {low} to {high}, got {value!r}")
    return int(value)
