"""Certificates of any length (ensembles, covers, response models, and witnesses with many settings) share pools.

Each state points into a pool by a start and a size. So a large batch stays small, and selecting states keeps their
certificates.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.results.variables import SIZES, read_floats

# Each pool's dimension, and its variables with their second dimensions.
POOLS: dict[str, dict[str, tuple[str, ...]]] = {
    "ensemble": {"ensemble_weight": (), "ensemble_bloch": ("axis",)},
    "cloud": {"cloud_weight": (), "cloud_bloch": ("axis",)},
    "many": {"many_directions": ("axis",), "many_witness": ("pauli",)},
    "cover": {"cover_split": ()},
    "lossy": {"lossy_directions": ("axis",), "lossy_witness": ("click", "pauli")},
    "hidden": {"hidden_weight": (), "hidden_bloch": ("axis",)},
    "vertex": {"vertex_position": ("axis",), "vertex_scores": ("click", "pauli")},
    "facet": {"facet_vertices": ("corner",)},
}
_INTEGER_DTYPES = {"cover": np.int8, "facet": np.int16}


def read_pool(result: xr.Dataset, pool: str) -> dict[int, tuple[Any, ...]]:
    """The arrays of each state that has an entry in a pool. A range outside the pool reads as NaN."""
    starts, sizes = (
        read_floats(result, f"{pool}_start", "state"),
        read_floats(result, f"{pool}_size", "state"),
    )
    arrays = [read_floats(result, name, pool, *dims) for name, dims in POOLS[pool].items()]
    entries = {}
    for state in np.flatnonzero(sizes != 0).tolist():
        if 0 <= starts[state] < starts[state] + sizes[state] <= len(arrays[0]):
            span = slice(int(starts[state]), int(starts[state] + sizes[state]))
            entries[state] = tuple(array[span] for array in arrays)
        else:
            entries[state] = tuple(np.full((1, *array.shape[1:]), np.nan) for array in arrays)
    return entries


def build_pool_variables(pool: str, entries: Mapping[int, tuple[Any, ...]], count: int) -> dict[str, Any]:
    """The variables that hold a pool for `count` states: the inverse of `read_pool`."""
    states = sorted(entries)
    sizes = np.zeros(count, np.int64)
    sizes[states] = [len(entries[state][0]) for state in states]
    variables: dict[str, Any] = {
        f"{pool}_start": ("state", np.cumsum(sizes) - sizes),
        f"{pool}_size": ("state", sizes),
    }
    for index, (name, dims) in enumerate(POOLS[pool].items()):
        empty = np.empty((0, *(SIZES[dim] for dim in dims)), _INTEGER_DTYPES.get(pool, np.float64))
        variables[name] = (pool, *dims), np.concatenate([empty, *(entries[state][index] for state in states)])
    return variables


def concatenate_pool(results: list[xr.Dataset], pool: str) -> dict[str, Any]:
    """One pool for results that follow each other along `state`, with only the entries in use."""
    entries: dict[str, list[Floats]] = {name: [] for name in POOLS[pool]}
    all_sizes = []
    for result in results:
        start, size = (
            result.variables[f"{pool}_{part}"].transpose("state", ...) for part in ("start", "size")
        )
        starts, sizes = (
            np.nan_to_num(variable.values).astype(np.int64).ravel() for variable in (start, size)
        )
        rows = np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        state_indices = np.repeat(np.indices(size.shape)[0].ravel(), sizes)
        for name in entries:
            array = result.variables[name].transpose("state", pool, ..., missing_dims="ignore")
            entries[name].append(
                array.values[state_indices, rows] if "state" in array.dims else array.values[rows]
            )
        all_sizes.append(sizes.reshape(size.shape))
    sizes = np.concatenate(all_sizes)
    return {
        f"{pool}_start": (size.dims, np.cumsum(sizes).reshape(sizes.shape) - sizes),
        f"{pool}_size": (size.dims, sizes),
        **{name: ((pool, *dims), np.concatenate(entries[name])) for name, dims in POOLS[pool].items()},
    }
