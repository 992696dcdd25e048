"""Convert a user's argument to a batch of matrices, by default 4×4."""

import os
from typing import Any

import numpy as np

from eprsteer.arrays import Complexes
from eprsteer.errors import InputError, StateError

STEERERS = ("alice", "bob")
PARTIES = {"alice": ("Alice", "Bob"), "bob": ("Bob", "Alice")}  # who steers whom

_SWAP = [0, 2, 1, 3]
_KET_NORM_TOLERANCE = 0.015  # how far from 1 it may be, which allows for (0.7, 0, 0, 0.7)


def _unwrap_qobj(rho: Any) -> Any:
    """QuTiP objects do not convert to arrays by themselves; Qiskit's do."""
    if hasattr(rho, "full"):
        return rho.full().conj().T if getattr(rho, "isbra", False) else rho.full()
    if isinstance(rho, list | tuple) and any(hasattr(item, "full") for item in rho):
        return [_unwrap_qobj(item) for item in rho]
    return rho


def to_complex_array(rho: Any) -> Complexes:
    """Any shape."""
    if isinstance(rho, str | os.PathLike) or hasattr(rho, "uncertainty"):
        raise InputError("rho must be an array of numbers: only `classify` takes a file or a sample")
    try:
        array = np.asarray(_unwrap_qobj(rho), dtype=np.complex128, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"rho is not an array of numbers: {error}") from error
    if array.size == 0:
        raise InputError("rho is empty: give at least one 4×4 matrix")
    return array


def get_state_size(rho: Any) -> int:
    """The dimension of the whole system, from matrices or kets."""
    shape = (1, 1, *to_complex_array(rho).shape)
    return shape[-1] if shape[-1] > 1 else shape[-2]


def to_array(rho: Any, size: int = 4) -> Complexes:
    """Matrices (..., size, size) or kets (..., size, 1) as a complex array."""
    array = to_complex_array(rho)
    if array.shape[-1:] == (size,) and array.shape[-2:] != (size, size):
        array = array[..., None]
    if array.shape[-2:] not in ((size, size), (size, 1)):
        raise InputError(
            f"rho must have shape (..., {size}, {size}), or (..., {size}) for kets, not {array.shape}"
        )
    return array


def to_matrices(rho: Any, size: int = 4) -> Complexes:
    """One matrix or ket, or many in any grid, as a finite complex array (n, size, size). They need not be states."""
    array = to_array(rho, size)
    array = array.reshape(-1, *array.shape[-2:])
    finite = np.isfinite(array.view(np.float64))
    if not finite.all():
        raise StateError(int(np.argmin(finite.all(axis=(1, 2)))), "is not finite: it holds NaN or infinity")
    if array.shape[2] == size:
        return array
    norms = np.linalg.norm(array, axis=(1, 2))
    for row in np.flatnonzero(np.abs(norms - 1) > _KET_NORM_TOLERANCE)[:1]:
        raise StateError(int(row), f"has the shape of a ket, but the norm {norms[row]:.4g}, not 1")
    return array @ array.conj().mT


def swap_qubits(rho: Complexes) -> Complexes:
    """Exchange Alice and Bob."""
    return np.ascontiguousarray(rho[..., _SWAP, :][..., _SWAP])


def validate_steerer(steerer: str) -> str:
    if steerer not in STEERERS:
        raise InputError(f"steerer must be 'alice' or 'bob', not {steerer!r}")
    return steerer


def orient_states(rho: Complexes, steerer: str) -> Complexes:
    """The matrices with this party as the left tensor factor."""
    return swap_qubits(rho) if validate_steerer(steerer) == "bob" else rho


def parse_oriented_states(rho: Any, steerer: str) -> Complexes:
    """A user's argument as matrices (n, 4, 4) with the steering party on the left."""
    return orient_states(to_matrices(rho), steerer)
