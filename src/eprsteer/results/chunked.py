"""Read and write netCDF files in chunks along `state`, for data sets that need not fit in memory."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Ints
from eprsteer.atomic import write_atomically
from eprsteer.errors import InputError
from eprsteer.results.netcdf import FORMAT_VERSION

READ_SIZE = 2**14  # rows per read; it affects no result


def list_slices(row_count: int, chunk_size: int = READ_SIZE) -> list[slice]:
    return [slice(start, min(start + chunk_size, row_count)) for start in range(0, row_count, chunk_size)]


def iterate_chunks(dataset: xr.Dataset, chunk_size: int = READ_SIZE) -> Iterator[xr.Dataset]:
    return (dataset.isel(state=rows) for rows in list_slices(dataset.sizes["state"], chunk_size))


@contextmanager
def open_lazily(path: Path) -> Iterator[xr.Dataset]:
    """Yield a file's Dataset, whose values are read on each access. Use it only for the workflow's own files."""
    with netCDF4.Dataset(os.path.relpath(path)) as file:  # the working directory's path need not be UTF-8
        store = xr.backends.NetCDF4DataStore(file)  # type: ignore[no-untyped-call]
        yield xr.open_dataset(store, cache=False, decode_times=False, decode_timedelta=False)


def gather_rows(array: xr.DataArray, rows: Ints) -> NDArray[Any]:
    """Return `array.values[rows]` in one sequential pass. netCDF would read scattered rows one at a time."""
    order = np.argsort(rows, axis=None, kind="stable")
    sorted_rows = rows.ravel()[order]
    result = np.empty((rows.size, *array.shape[1:]), array.dtype)
    for window in list_slices(len(array)):
        start, stop = np.searchsorted(sorted_rows, [window.start, window.stop])
        if start < stop:
            result[order[start:stop]] = array.variable[window].values[sorted_rows[start:stop] - window.start]
    return result.reshape(*rows.shape, *array.shape[1:])


def save_chunks(chunks: Iterable[xr.Dataset], row_count: int, path: Path) -> None:
    """Write the concatenation of `chunks`, which has `row_count` rows, atomically.

    The first chunk supplies the attributes, and the variables without the dimension `state`.
    """
    chunks = iter(chunks)
    first = next(chunks).drop_encoding().assign_attrs(format_version=FORMAT_VERSION)
    variables = {str(name): each for name, each in first.variables.items() if "state" in each.dims}
    with write_atomically(path) as temporary:
        try:
            with netCDF4.Dataset(os.path.relpath(temporary), "w") as file:
                file.set_fill_off()
                store = xr.backends.NetCDF4DataStore(file)  # type: ignore[no-untyped-call]
                first.drop_vars(variables).dump_to_store(store)
                for dimension, size in first.sizes.items():
                    if dimension not in file.dimensions:
                        file.createDimension(str(dimension), row_count if dimension == "state" else size)
                for name, variable in variables.items():
                    _create_variable(file, name, variable)
                end = 0
                for chunk in chain([first], chunks):
                    _validate_layout(chunk, first)
                    start, end = end, end + chunk.sizes["state"]
                    for name, variable in variables.items() if start < end else ():
                        index = tuple(
                            slice(start, end) if x == "state" else slice(None) for x in variable.dims
                        )
                        file[name][index] = _encode_values(chunk[name].values)
                assert end == row_count, f"expected {row_count} rows, got {end}"
        except RuntimeError as error:  # netCDF's error for a full disk
            if not str(error).startswith("NetCDF"):
                raise
            raise OSError(f"{error}; the disk may be full") from error


def _validate_layout(chunk: xr.Dataset, first: xr.Dataset) -> None:
    for name, variable in first.variables.items():
        if name not in chunk.variables or not (
            np.array_equal(variable, chunk[name])
            if name in first.indexes
            else variable.dims == chunk[name].dims
        ):
            raise InputError(f"the chunks of rows differ in {name}, which must not depend on the rows")


def _encode_values(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(
        {"b": np.int8, "U": object, "T": object}.get(values.dtype.kind, values.dtype), copy=False
    )


def _create_variable(file: netCDF4.Dataset, name: str, variable: xr.Variable[Any, Any]) -> None:
    """Create the variable in xarray's encoding: booleans as bytes, and text with variable length."""
    kind = variable.dtype.kind
    dtype: Any = str if kind in "UOT" else np.int8 if kind == "b" else variable.dtype
    created = file.createVariable(name, dtype, tuple(map(str, variable.dims)))
    created.setncatts(variable.attrs | ({"dtype": "bool"} if kind == "b" else {}))
