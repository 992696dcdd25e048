"""The sets of measurements that papers use."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.errors import InputError
from eprsteer.states.parameters import call_with_parameters, get_entry, parse_count
from eprsteer.states.pauli import PAULI
from eprsteer.states.solids import PLATONIC

_MAX_DIMENSION, _MAX_SETTINGS = 32, 10_000


def _make_pauli(axes: str = "xyz") -> Floats:
    if not isinstance(axes, str) or not axes or not set(axes.lower()) <= set("xyz"):
        raise InputError(f"axes must consist of the letters x, y and z, got {axes!r}")
    return np.eye(3)[["xyz".index(axis) for axis in axes.lower()]]


def _make_platonic(m: int) -> Floats:
    if parse_count("m", m, min(PLATONIC), max(PLATONIC)) not in PLATONIC:
        raise InputError(f"m must be one of {', '.join(map(str, PLATONIC))}, got {m}")
    return np.array(PLATONIC[m])


def _make_planar_directions(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def _make_equatorial(m: int) -> Floats:
    return _make_planar_directions(np.pi * np.arange(parse_count("m", m, 1, _MAX_SETTINGS)) / m)


def _make_qubit_povm(vectors: Floats) -> Complexes:
    """One setting with the effects (I + n·σ)/k, for k unit vectors n that sum to zero."""
    return np.asarray((PAULI[0] + np.tensordot(vectors, PAULI[1:], 1))[None] / len(vectors))


def _build_projectors(kets: NDArray[Any]) -> Complexes:
    return np.asarray(kets[..., :, None] * kets[..., None, :].conj())


def _make_sic(d: int = 2) -> Complexes:
    if parse_count("d", d, 2, 3) == 2:
        return _make_qubit_povm(PLATONIC[4])
    phases = np.exp(2j * np.pi / 3 * np.outer(range(3), range(3)))
    kets = np.concatenate([np.roll(phases * [0, 1, -1], shift, axis=1) for shift in range(3)])
    return _build_projectors(kets)[None] / 6


def _find_quadratic_forms(prime: int, elements: Ints) -> Ints:
    """Symmetric matrices (prime^n, n, n) whose differences are invertible modulo `prime`.

    They are the Hankel matrices of all sequences that obey one linear recurrence of order n. These form a vector space,
    and every nonzero one is invertible exactly when the recurrence's polynomial is irreducible.
    """
    degree = elements.shape[1]
    for coefficients in elements:
        sequences = elements
        for _ in range(degree - 1):
            sequences = np.column_stack([sequences, sequences[:, -degree:] @ coefficients % prime])
        forms = sequences[:, np.add.outer(range(degree), range(degree))]
        if (np.rint(np.linalg.det(forms[1:])) % prime).all():
            return forms
    raise AssertionError("every finite field has an irreducible polynomial of each degree")


def _compute_unbiased_phases(d: int) -> Floats:
    """The phases (basis, outcome, component), in turns, of bases that are unbiased to the computational one."""
    prime = next(divisor for divisor in range(2, d + 1) if d % divisor == 0)
    degree = round(np.log(d) / np.log(prime))
    if prime**degree != d:  # the eigenbases of the shift operator, and of its product with the clock operator
        x = np.arange(d)
        return np.asarray((np.outer([0, 0.5], x * (x + d))[:, None] + np.outer(x, x)) / d)
    elements = np.array(list(product(range(prime), repeat=degree)))
    quadratic = np.einsum("xi,aij,xj->ax", elements, _find_quadratic_forms(prime, elements), elements)
    return np.asarray(quadratic[:, None] / (4 if prime == 2 else prime) + elements @ elements.T / prime)


def _make_mub(d: int = 2, m: int | None = None) -> Complexes:
    phases = _compute_unbiased_phases(d := parse_count("d", d, 2, _MAX_DIMENSION))
    kets = np.concatenate([np.eye(d)[None], np.exp(2j * np.pi * (phases % 1)) / np.sqrt(d)])
    return _build_projectors(kets if m is None else kets[: parse_count("m", m, 1, len(kets))])


MEASUREMENT_SETS: dict[str, Callable[..., NDArray[Any]]] = {
    "pauli": _make_pauli,
    "platonic": _make_platonic,
    "octahedron": lambda: _make_platonic(3),
    "tetrahedron": lambda: _make_platonic(4),
    "cube": lambda: _make_platonic(4),
    "icosahedron": lambda: _make_platonic(6),
    "dodecahedron": lambda: _make_platonic(10),
    "equatorial": _make_equatorial,
    "mub": _make_mub,
    "trine": lambda: _make_qubit_povm(_make_planar_directions(2 * np.pi * np.arange(3) / 3)),
    "sic": _make_sic,
}


def make_measurements(name: str, /, **parameters: Any) -> NDArray[Any]:
    """A named set of measurements, for `visibility`, `assemblage` and the other calls that take one.

    Bloch directions (m, 3) of a qubit:

    - "pauli" (axes="xyz"): those axes, in that order.
    - "octahedron", "cube" or "tetrahedron", "icosahedron" and "dodecahedron": the 3, 4, 6 and 10 axes through the
      vertices. "platonic" (m) selects them by number, with 2 for a square and 16 for the last two solids together.
      Saunders et al., Nat. Phys. 6, 845; Bennet et al., PRX 2, 031003.
    - "equatorial" (m): equally spaced axes in the xy plane. Jones and Wiseman, PRA 84, 012110.

    Effects (m, k, d, d):

    - "mub" (d=2, m=None): the first m mutually unbiased bases, from the computational one. There are d + 1 if d is a
      prime power, and otherwise 3 here. Wootters and Fields, Ann. Phys. 191, 363.
    - "trine": one POVM with three outcomes in the xy plane. Peres and Wootters, PRL 66, 1119.
    - "sic" (d=2): one symmetric informationally complete POVM, for d = 2 or 3. Renes et al., J. Math. Phys. 45, 2171.

    >>> make_measurements("icosahedron").shape, make_measurements("mub", d=3).shape
    ((6, 3), (4, 3, 3, 3))
    """
    return call_with_parameters(get_entry(MEASUREMENT_SETS, name, "measurement set"), name, parameters)
