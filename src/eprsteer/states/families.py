"""The families of states that papers use. docs/hierarchy.md lists their definitions and sources."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Complexes
from eprsteer.errors import InputError
from eprsteer.states.parameters import (
    call_with_parameters,
    get_entry,
    parse_count,
    parse_numbers,
    parse_range,
)
from eprsteer.states.pauli import PAULI

_MAX_DIMENSION, _MAX_QUBITS = 32, 10
_TOLERANCE = 1e-12  # on the trace and the eigenvalues
_KETS = np.eye(4)[..., None]  # |00⟩, |01⟩, |10⟩ and |11⟩, as columns
_UNITS = np.eye(16).reshape(4, 4, 4, 4)  # _UNITS[i, j] = |i⟩⟨j|
_CORRELATORS = [np.kron(pauli, pauli).real for pauli in PAULI[1:]]
_BELL_KETS = {"phi+": (1, 0, 0, 1), "phi-": (1, 0, 0, -1), "psi+": (0, 1, 1, 0), "psi-": (0, 1, -1, 0)}

type Matrices = NDArray[Any]


def _build_projector(ket: Any) -> Matrices:
    """The projector on one real ket, which need not be normalized."""
    return np.asarray(np.outer(ket, ket) / np.dot(ket, ket))


def _build_superposition(theta: Any, first: int = 0, second: int = 3) -> Matrices:
    """The projectors on cos θ |first⟩ + sin θ |second⟩."""
    angle = parse_numbers("theta", theta)
    ket = np.cos(angle) * _KETS[first] + np.sin(angle) * _KETS[second]
    return np.asarray(ket * ket.mT)


def _mix_states(p: Any, state: Matrices, noise: Matrices | None = None, low: float = 0) -> Matrices:
    """p · state + (1 − p) · noise, for `low` ≤ p ≤ 1. The noise is white by default."""
    weight, size = parse_range("p", p, low), state.shape[-1]
    return np.asarray(weight * state + (1 - weight) * (np.eye(size) / size if noise is None else noise))


def _validate_positive(rho: Matrices, **parameters: Any) -> Matrices:
    min_eigenvalues = np.linalg.eigvalsh(rho)[..., 0]
    if (is_negative := min_eigenvalues < -_TOLERANCE).any():
        values = (
            f"{name}={np.broadcast_to(x, is_negative.shape)[is_negative][0]}"
            for name, x in parameters.items()
        )
        raise InputError(
            f"{', '.join(values)} give the negative eigenvalue {min_eigenvalues[is_negative][0]:.3g}"
        )
    return rho


def _make_bell(label: str = "phi+") -> Matrices:
    return _build_projector(get_entry(_BELL_KETS, label, "label"))


def _make_werner(p: Any, d: int = 2) -> Matrices:
    d = parse_count("d", d, 2, _MAX_DIMENSION)
    identity = np.eye(d * d)
    swap = identity.reshape(d, d, -1).swapaxes(0, 1).reshape(d * d, -1)
    return _mix_states(p, (identity - swap) / (d * (d - 1)), low=(1 - d) / (1 + d))


def _make_isotropic(p: Any, d: int = 2) -> Matrices:
    d = parse_count("d", d, 2, _MAX_DIMENSION)
    return _mix_states(p, _build_projector(np.eye(d).ravel()), low=1 / (1 - d * d))


def _make_bell_diagonal(t1: Any, t2: Any, t3: Any) -> Matrices:
    t = parse_range("t1", t1, -1), parse_range("t2", t2, -1), parse_range("t3", t3, -1)
    terms = [weight * correlator for weight, correlator in zip(t, _CORRELATORS, strict=True)]
    return _validate_positive(sum(terms, start=np.eye(4)) / 4, t1=t1, t2=t2, t3=t3)


def _make_axial(s: Any, t: Any) -> Matrices:
    return _make_bell_diagonal(s, s, t)


def _make_x(a: Any, b: Any, c: Any, d: Any, w: Any = 0, z: Any = 0) -> Matrices:
    populations = {"a": a, "b": b, "c": c, "d": d}
    diagonal = sum(parse_range(*item) * _UNITS[k, k] for k, item in enumerate(populations.items()))
    upper = parse_numbers("w", w, "fiuc") * _UNITS[0, 3] + parse_numbers("z", z, "fiuc") * _UNITS[1, 2]
    trace = np.trace(diagonal, axis1=-2, axis2=-1)
    if (is_wrong := np.abs(trace - 1) > _TOLERANCE).any():
        raise InputError(f"a + b + c + d must be 1, got {trace[is_wrong][0]}")
    return _validate_positive(diagonal + upper + upper.conj().mT, **populations, w=w, z=z)


def _make_bowles(p: Any, theta: Any) -> Matrices:
    pure = _build_superposition(theta)
    return _mix_states(p, pure, np.diagonal(pure, 0, -2, -1)[..., None, [0, 0, 3, 3]] * np.eye(4) / 2)


def _make_bowles_2014(p: Any) -> Matrices:
    return _mix_states(p, _make_bell("psi-"), np.diag([0.2, 0.5, 0, 0.3]))


def _make_tilted_werner(p: Any, theta: Any) -> Matrices:
    return _mix_states(p, _build_superposition(theta))


def _make_gisin(p: Any, theta: Any) -> Matrices:
    return _mix_states(p, _build_superposition(theta, 1, 2), np.diag([0.5, 0, 0, 0.5]))


def _make_avn(p: Any, theta: Any) -> Matrices:
    return _mix_states(p, _build_superposition(theta), _build_superposition(theta, 2, 1))


def _make_mems(concurrence: Any) -> Matrices:
    coherence = parse_range("concurrence", concurrence)[..., 0, 0] / 2
    population = np.maximum(coherence, 1 / 3)
    return _make_x(population, 1 - 2 * population, 0, population, coherence)


def _make_ghz(p: Any = 1, n: int = 3) -> Matrices:
    indices = np.arange(2 ** parse_count("n", n, 2, _MAX_QUBITS))
    return _mix_states(p, _build_projector(1.0 * (np.bitwise_count(indices) % n == 0)))


def _make_w(p: Any = 1, n: int = 3) -> Matrices:
    indices = np.arange(2 ** parse_count("n", n, 2, _MAX_QUBITS))
    return _mix_states(p, _build_projector(1.0 * (np.bitwise_count(indices) == 1)))


FAMILIES: dict[str, Callable[..., Matrices]] = {
    "bell": _make_bell,
    "werner": _make_werner,
    "isotropic": _make_isotropic,
    "bell_diagonal": _make_bell_diagonal,
    "axial": _make_axial,
    "x": _make_x,
    "bowles": _make_bowles,
    "bowles_2014": _make_bowles_2014,
    "tilted_werner": _make_tilted_werner,
    "gisin": _make_gisin,
    "avn": _make_avn,
    "mems": _make_mems,
    "ghz": _make_ghz,
    "w": _make_w,
}


def make_state(name: str, /, **parameters: Any) -> Complexes:
    """The density matrix of a named family. Array parameters broadcast, and give a batch (..., D, D).

    With |θ⟩ = cos θ|00⟩ + sin θ|11⟩, and with I normalized to unit trace:

    - "bell" (label="phi+"): "phi+", "phi-", "psi+" or "psi-", the singlet.
    - "werner" (p, d=2): p A + (1 − p) I, with A the antisymmetric state: for d = 2, the singlet. Werner, PRA 40, 4277.
    - "isotropic" (p, d=2): p Φ+ + (1 − p) I. Horodecki and Horodecki, PRA 59, 4206.
    - "bell_diagonal" (t1, t2, t3): zero Bloch vectors, and T = diag(t1, t2, t3). Horodecki and Horodecki, PRA 54, 1838.
    - "axial" (s, t): the same with T = diag(s, s, t).
    - "x" (a, b, c, d, w=0, z=0): the diagonal (a, b, c, d), ρ₁₄ = w and ρ₂₃ = z. Yu and Eberly, QIC 7, 459.
    - "bowles" (p, theta): p |θ⟩⟨θ| + (1 − p) ρ_A ⊗ I, with ρ_A the reduced state of |θ⟩. Bowles et al., PRA 93, 022121.
    - "bowles_2014" (p): p Ψ− + (1 − p) (2 |0⟩⟨0| ⊗ I + 3 I ⊗ |1⟩⟨1|)/5. Bowles et al., PRL 112, 200402.
    - "tilted_werner" (p, theta): p |θ⟩⟨θ| + (1 − p) I. Hirsch et al., PRL 117, 190402.
    - "gisin" (p, theta): cos θ|01⟩ + sin θ|10⟩ with weight p, else |00⟩ or |11⟩. Gisin, Phys. Lett. A 210, 151.
    - "avn" (p, theta): |θ⟩ with weight p, else cos θ|10⟩ + sin θ|01⟩. Chen et al., Sci. Rep. 3, 2143.
    - "mems" (concurrence): the state of least purity with that concurrence. Munro et al., PRA 64, 030302.
    - "ghz" and "w" (p=1, n=3): that state of n qubits with weight p, else I. Dür, Vidal and Cirac, PRA 62, 062314.

    >>> make_state("werner", p=0.6).real.diagonal().round(3).tolist()
    [0.1, 0.4, 0.4, 0.1]
    >>> make_state("bowles", p=np.linspace(0, 1, 5)[:, None], theta=[0.1, 0.2, 0.3]).shape
    (5, 3, 4, 4)
    """
    return call_with_parameters(get_entry(FAMILIES, name, "state family"), name, parameters).astype(complex)
