"""Local noise channels on two-qubit states."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError
from eprsteer.states.batch import to_array, to_matrices
from eprsteer.states.parameters import call_with_parameters, get_entry, parse_range
from eprsteer.states.pauli import PAULI

# A channel is a real matrix (4, 4) on a qubit's (ρ00, ρ01, ρ10, ρ11). Unlike the Pauli form, this keeps zeros exact.
_IDENTITY, _TRACE = np.eye(4), np.array([1.0, 0, 0, 1])
_SUBSCRIPTS = {"alice": "...ikmn,...mjnl->...ijkl", "bob": "...jlmn,...imkn->...ijkl"}
_PARTIES = {"alice": ["alice"], "bob": ["bob"], "both": ["alice", "bob"]}
_AXES = dict(zip("xyz", PAULI[1:], strict=True))


def _mix_with_identity(strength: Any, channel: Floats) -> Floats:
    weight = parse_range("strength", strength)
    return np.asarray((1 - weight) * _IDENTITY + weight * channel)


def _make_flip(axis: str) -> Floats:
    pauli = get_entry(_AXES, axis, "axis")
    return np.asarray(np.kron(pauli, pauli.conj()).real)


def _make_depolarizing(strength: Any) -> Floats:
    return _mix_with_identity(strength, np.outer(_TRACE, _TRACE) / 2)


def _make_dephasing(strength: Any, axis: str = "z") -> Floats:
    return _mix_with_identity(strength, (_IDENTITY + _make_flip(axis)) / 2)


def _make_amplitude_damping(strength: Any, excitation: Any = 0) -> Floats:
    decay, excited = parse_range("strength", strength), parse_range("excitation", excitation)
    equilibrium = (1 - excited) * _IDENTITY[:, :1] + excited * _IDENTITY[:, 3:]
    kept = (1 - decay) * np.diag(_TRACE) + np.sqrt(1 - decay) * np.diag(1 - _TRACE)
    return np.asarray(kept + decay * equilibrium * _TRACE)


CHANNELS: dict[str, Callable[..., Floats]] = {
    "depolarizing": _make_depolarizing,
    "dephasing": _make_dephasing,
    "amplitude_damping": _make_amplitude_damping,
    "bit_flip": lambda strength: _mix_with_identity(strength, _make_flip("x")),
    "bit_phase_flip": lambda strength: _mix_with_identity(strength, _make_flip("y")),
    "phase_flip": lambda strength: _mix_with_identity(strength, _make_flip("z")),
}


def apply_channel(rho: Any, name: str, strength: Any, *, party: str, **parameters: Any) -> Complexes:
    """Two-qubit states (..., 4, 4) after local noise on the qubit of `party`: "alice", "bob" or "both".

    `strength` lies in [0, 1], where 0 is no noise, and broadcasts against the batch of states.

    - "depolarizing": with that probability the qubit is replaced by I/2.
    - "dephasing" (axis="z"): the coherences in that basis are multiplied by 1 − strength.
    - "amplitude_damping" (excitation=0): |1⟩ decays to |0⟩ with that probability. At a finite temperature,
      `excitation` is the population of |1⟩ in equilibrium.
    - "bit_flip", "bit_phase_flip" and "phase_flip": σ_x, σ_y or σ_z is applied with that probability.

    See Nielsen and Chuang, Quantum Computation and Quantum Information, section 8.3.

    >>> damped = apply_channel([0, 0, 0, 1], "amplitude_damping", 0.25, party="bob")
    >>> damped.real.diagonal().tolist()
    [0.0, 0.0, 0.25, 0.75]
    """
    channel = call_with_parameters(
        get_entry(CHANNELS, name, "channel"), name, {"strength": strength} | parameters
    )
    batch_shape, channel_shape = to_array(rho).shape[:-2], channel.shape[:-2]
    try:
        shape = np.broadcast_shapes(batch_shape, channel_shape)
    except ValueError as error:
        raise InputError(
            f"strength {channel_shape} does not broadcast against the states {batch_shape}"
        ) from error
    tensor = to_matrices(rho).reshape(*batch_shape, 2, 2, 2, 2)
    for each in get_entry(_PARTIES, party, "party"):
        tensor = np.einsum(_SUBSCRIPTS[each], channel.reshape(*channel_shape, 2, 2, 2, 2), tensor)
    return tensor.reshape(*shape, 4, 4)
