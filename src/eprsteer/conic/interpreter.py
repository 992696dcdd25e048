"""Run the source of a kernel module on NumPy arrays, uncompiled, with any number of lanes.

A SIMD scalar is an array (lanes,), and a vector is (dimension, lanes). This suits programs whose time is spent in BLAS
and LAPACK: they take the same interior-point step as all others, and never wait for a compiler.
"""

from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from eprsteer.arrays import Floats


def _store(array: Floats, row: int, column: int, value: Floats) -> None:
    """A value that is the same in all lanes may be stored in an array with a single lane."""
    value = np.atleast_2d(value)
    array[row, column : column + len(value)] = value[:, : array.shape[-1]]


_PRIMITIVES: dict[str, Any] = {
    "absolute": np.abs,
    "broadcast": lambda number, like: np.full(like.shape[-1], float(number)),
    "load": lambda array, row, column: array[row, column].copy(),
    "load_vector": lambda cone, array, row, column: array[row, column : column + len(cone.identity)].copy(),
    "maximum": lambda x, y: np.where(x > y, x, y),
    "minimum": lambda x, y: np.where(y > x, x, y),
    "select_greater": lambda x, y, then, otherwise: np.where(x > y, then, otherwise),
    "store": _store,
    "sum_components": lambda x: x.sum(axis=0),
    "zeros_like": np.zeros_like,
}


def interpret_module(module: ModuleType) -> Any:
    """The module's compiled functions as Python functions, which call each other and NumPy in place of `simd.py`."""
    namespace = vars(module) | _PRIMITIVES
    for name, value in vars(module).items():
        if name not in _PRIMITIVES and hasattr(value, "py_func"):
            namespace[name] = FunctionType(value.py_func.__code__, namespace)
    return SimpleNamespace(**namespace)
