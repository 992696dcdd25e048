"""Datasets on disk: versioned netCDF, with complex matrices as a trailing (real, imaginary) dimension."""

import math
import os
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes
from eprsteer.atomic import write_atomically
from eprsteer.errors import InputError

FORMAT_VERSION = 3

_MAX_EXPANSION_BYTES = 2 * 2**30  # what decompression or fill values may add to a file's size
_STRING_BYTES = 64  # the least memory that a string takes
_OTHER_SUFFIXES = re.compile(
    r"\.(csv|tsv|txt|jsonl?|ya?ml|xml|html?|md|tex|xls[xm]?|ods|np[yz]|mat|jld2|parquet|feather|arrow|pkl|pickle"
    r"|zarr|zip|gz|png|jpe?g|svg|pdf)"
)
_NETCDF_LOCK = threading.Lock()  # the netCDF library crashes if two threads enter it


def build_states_variable(rho: Complexes) -> xr.Variable[Any, Any]:
    """Return matrices (n, 4, 4) as a real variable (state, row, column, complex). Larger ones have ket and bra."""
    size = np.shape(rho)[-1]
    parts = np.array(rho, dtype=np.complex128, order="C").view(np.float64).reshape(-1, size, size, 2)
    return xr.Variable(("state", *(("row", "column") if size == 4 else ("ket", "bra")), "complex"), parts)


def extract_states(dataset: xr.Dataset) -> Complexes:
    """Return the complex matrices (n, 4, 4) in a dataset's `rho`, or the larger ones of qudits."""
    rho = dataset["rho"]
    axes, size = (("ket", "bra"), rho.sizes["ket"]) if "ket" in rho.dims else (("row", "column"), 4)
    parts = rho.transpose(..., *axes, "complex").values
    return np.ascontiguousarray(parts, dtype=np.float64).view(np.complex128).reshape(-1, size, size)


def save(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a result to a netCDF file atomically. `load` has an example.

    A `path` whose suffix denotes another format, such as .csv, is refused.
    """
    if _OTHER_SUFFIXES.fullmatch(suffix := Path(path).suffix.lower()):
        raise InputError(
            f"cannot write {path}: save writes netCDF, and the suffix {suffix} denotes another format. End the "
            "name in .nc; for a table, call result[[names]].to_dataframe().to_csv(path)"
        )
    stamped = dataset.drop_encoding().assign_attrs(format_version=FORMAT_VERSION)
    with _NETCDF_LOCK, write_atomically(path) as temporary:
        try:
            stamped.to_netcdf(temporary, engine="netcdf4")
        except OSError, RuntimeError, UnicodeError:
            # HDF5 needs a UTF-8 path and file locks, which some network mounts lack, and it hides the cause of any
            # failure. A file built in memory avoids these, but netCDF cannot append to it, so it is the fallback.
            temporary.write_bytes(stamped.to_netcdf(engine="netcdf4"))


def _compute_loaded_size(content: bytes) -> int:
    """Return the bytes that a file's variables take in memory, from their declared shapes."""
    import netCDF4

    with netCDF4.Dataset("memory", memory=content) as file:
        variables = file.variables.values()
        return sum(math.prod(x.shape) * (np.dtype(x.dtype).itemsize or _STRING_BYTES) for x in variables)


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a result from a netCDF file into memory."""
    try:
        content = Path(path).read_bytes()  # so that HDF5 takes no file lock
        with _NETCDF_LOCK:
            if (size := _compute_loaded_size(content)) > len(content) + _MAX_EXPANSION_BYTES:
                raise ValueError(
                    f"it is too large: it expands to {size:,} bytes, and the limit is 2 GiB more than the file"
                )
            dataset = xr.load_dataset(content, engine="netcdf4", decode_times=False, decode_timedelta=False)
    except (OSError, RuntimeError, ValueError, TypeError, LookupError) as error:
        raise InputError(f"cannot read {path} as netCDF: {getattr(error, 'strerror', error)}") from error
    version = dataset.attrs.get("format_version", FORMAT_VERSION)
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(
            f"{path} has format version {version}; this eprsteer reads up to {FORMAT_VERSION}. Upgrade it."
        )
    return dataset.drop_encoding()  # it holds the width of this file's strings, which would cut longer ones
