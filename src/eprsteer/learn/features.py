"""The built-in features. Each public function maps states (n, 4, 4) to named columns and matrices (n, 2, 4, 4)."""

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.pauli import build_diagonal_states

type Columns = dict[str, Floats]

_PERMUTATION = np.random.default_rng(0).permutation(32)


def _split_complex(rho: Complexes) -> Floats:
    return np.stack([rho.real, rho.imag], axis=1)


def _pack_canonical_form(a: Floats, t: Floats) -> tuple[Columns, Floats]:
    columns = {f"{name}{i + 1}": x[:, i] for name, x in (("a", a), ("t", t)) for i in range(3)}
    return columns, _split_complex(build_diagonal_states(a, t))


def _shuffle_matrix(vector: Columns, matrix: Floats) -> tuple[Columns, Floats]:
    return vector, matrix.reshape(-1, 32)[:, _PERMUTATION].reshape(matrix.shape)


def compute_f1(rho: Complexes) -> tuple[Columns, Floats]:
    """Return the lower triangle of each state, column by column, without ρ44."""
    entries = {}
    for column in range(rho.shape[1] - 1):
        entries[f"rho{column + 1}{column + 1}"] = rho[:, column, column].real
        for row in range(column + 1, rho.shape[1]):
            name, values = f"rho{row + 1}{column + 1}", rho[:, row, column]
            entries |= {f"re_{name}": values.real, f"im_{name}": values.imag}
    return entries, _split_complex(rho)


def compute_f2(rho: Complexes) -> tuple[Columns, Floats]:
    """Return the canonical form (a1, a2, a3, t1, t2, t3)."""
    form = compute_canonical_form(rho)
    return _pack_canonical_form(form.a, form.t)


def compute_f2_scrambled(rho: Complexes, rng: np.random.Generator) -> tuple[Columns, Floats]:
    """Return F2 in a random gauge for each state: permuted axes, and random signs that preserve det T."""
    form = compute_canonical_form(rho)
    order = rng.random(form.a.shape).argsort(axis=1)
    a_signs, t_signs = rng.choice([-1.0, 1.0], (2, *form.a.shape))
    t_signs[:, 2] = t_signs[:, 0] * t_signs[:, 1]
    return _pack_canonical_form(
        *(np.take_along_axis(x, order, axis=1) for x in (form.a * a_signs, form.t * t_signs))
    )


def compute_f1_shuffled(rho: Complexes) -> tuple[Columns, Floats]:
    """Return F1 with the 32 matrix entries in one fixed random order, which removes the matrix structure."""
    return _shuffle_matrix(*compute_f1(rho))


def compute_f2_shuffled(rho: Complexes) -> tuple[Columns, Floats]:
    """Return F2 with the same permutation of the matrix entries."""
    return _shuffle_matrix(*compute_f2(rho))
