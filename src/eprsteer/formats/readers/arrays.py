"""Readers of NumPy, MATLAB, HDF5 and JLD2 files. Nothing is unpickled."""

import math
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from eprsteer.formats.limits import MAX_ARRAY_BYTES, validate_size
from eprsteer.formats.registry import Document, register_reader
from eprsteer.formats.tree import PICKLED

_NODE_BYTES = 2048  # what an HDF5 node counts towards the size limit, besides its data
_HDF5_NOTE = (
    "HDF5 does not record the order of the axes, so they are read as Python writes them. From Julia or MATLAB "
    "that gives ρ transposed: the same verdict, with y mirrored."
)


def _is_pickled(file: IO[bytes]) -> bool:
    start = file.read(4096)
    file.seek(0)
    return start.startswith(np.lib.format.MAGIC_PREFIX) and b"'|O'" in start.partition(b"\n")[0]


@register_reader(".npy")
def read_npy(path: Path) -> Any:
    with path.open("rb") as file:
        return PICKLED if _is_pickled(file) else np.lib.format.open_memmap(path, mode="r")


@register_reader(".npz")
def read_npz(path: Path) -> Document:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        validate_size(sum(member.file_size for member in archive.infolist()), MAX_ARRAY_BYTES)
        for name in archive.namelist():
            with archive.open(name) as member:
                array = PICKLED if _is_pickled(member) else np.lib.format.read_array(member)
            arrays[name.removesuffix(".npy")] = array
    return Document(arrays, prefers_arrays=True)


def _simplify_matlab(value: Any) -> Any:
    """Convert structs to dicts and cell arrays to lists, in MATLAB's linear order, and drop axes of size 1."""
    if hasattr(value, "toarray") and math.prod(value.shape) <= 16:
        value = value.toarray()
    if not isinstance(value, np.ndarray | np.void):
        return value
    array = np.asarray(value).squeeze()
    if array.dtype != object and not array.dtype.names:
        return array if array.ndim else array.item()
    if not array.ndim:
        fields = {name: _simplify_matlab(array[name][()]) for name in array.dtype.names or ()}
        return fields or _simplify_matlab(array.item())
    items = list(map(_simplify_matlab, array.ravel(order="F")))
    is_table = array.ndim == 2 and all(map(np.isscalar, items))
    return [items[k :: len(array)] for k in range(len(array))] if is_table else items


@register_reader(".mat")
def read_mat(path: Path) -> Document:
    import h5py

    # Version 7.3 is HDF5, where sizes can be checked node by node. Only its objects need mat-io.
    data, names = {}, None
    if h5py.is_hdf5(path):
        data = _load_hdf5(path, "F")
        names = [name for name, value in data.items() if value is NotImplemented]
    if names != []:
        with warnings.catch_warnings(
            action="ignore"
        ):  # about a pandas option, and classes that it leaves opaque
            import matio

            shapes = [shape for shape, _ in matio.whosmat(path).values()]
            validate_size(8 * sum(map(math.prod, shapes)), MAX_ARRAY_BYTES)
            variables = matio.load_from_mat(path, variable_names=names, spmatrix=False)
        data |= {name: _simplify_matlab(value) for name, value in variables.items() if name[:2] != "__"}
    return Document(data, "F", prefers_arrays=True)


def _load_hdf5(path: Path, order: Literal["C", "F"]) -> Any:
    """Load groups as dicts and references as lists. Links and data outside the file are not followed."""
    import h5py

    byte_count = 0

    def convert_value(value: Any) -> Any:
        if isinstance(value, h5py.Reference):
            return convert_node(file[value]) if value else None
        array = np.asarray(value)
        names = array.dtype.names
        if names in (("real", "imag"), ("re", "im")):
            array = array[names[0]] + 1j * array[names[1]]
        elif names and not array.ndim:  # a struct
            return {name: convert_value(array[name][()]) for name in names}
        elif array.dtype.hasobject and array.ndim:
            return list(map(convert_value, array.ravel()))
        return array.item() if not array.ndim else array.T.squeeze() if order == "F" else array

    def convert_node(node: Any) -> Any:
        nonlocal byte_count
        byte_count += _NODE_BYTES + getattr(node, "nbytes", 0)
        validate_size(byte_count, MAX_ARRAY_BYTES)
        if "MATLAB_object_decode" in node.attrs or "MATLAB_sparse" in node.attrs:
            return NotImplemented
        if isinstance(node, h5py.Group):
            children = {}
            for name in (name for name in node if name not in ("#refs#", "#subsystem#", "_types")):
                is_local = isinstance(node.get(name, getlink=True), h5py.HardLink)
                children[name] = convert_node(node[name]) if is_local else None
                if is_local and order == "C":
                    children |= {f"{name}@{attribute}": None for attribute in node[name].attrs}
            return children
        if not isinstance(node, h5py.Dataset) or not node.size or node.external or node.is_virtual:
            return None
        if node.attrs.get("MATLAB_class") == b"char":
            return node[()].astype("<u2").tobytes().decode("utf-16-le", "replace")
        return convert_value(node[()])

    # File locks fail on some network drives, and reading needs none.
    with h5py.File(path, "r", locking=False) as file:
        return convert_node(file) | {f"@{name}": None for name in file.attrs if order == "C"}


@register_reader(".h5", ".hdf5", ".hdf")
def read_hdf5(path: Path) -> Document:
    return Document(_load_hdf5(path, "C"), prefers_arrays=True, notes=(_HDF5_NOTE,))


@register_reader(".jld2")
def read_jld2(path: Path) -> Document:
    return Document(_load_hdf5(path, "F"), "F", prefers_arrays=True)
