"""Random states and random directions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError
from eprsteer.states.pauli import build_diagonal_states


def _draw_gaussian(count: int, rng: np.random.Generator, rank: int = 4) -> Complexes:
    return rng.standard_normal((count, 4, 2 * rank)).view(np.complex128)


def _compute_gram_matrix(factor: Complexes) -> Complexes:
    return factor @ factor.conj().mT


def _draw_ginibre(count: int, rng: np.random.Generator, rank: int = 4) -> Complexes:
    return _compute_gram_matrix(_draw_gaussian(count, rng, rank))


def _draw_uniform(count: int, rng: np.random.Generator) -> Complexes:
    """Ren and Chen's: GG† with real and imaginary parts uniform on [0, 1]."""
    return _compute_gram_matrix(rng.random((count, 4, 8)).view(np.complex128))


def _draw_bures(count: int, rng: np.random.Generator) -> Complexes:
    q, r = np.linalg.qr(_draw_gaussian(count, rng))
    haar = q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None, :]
    return _compute_gram_matrix((np.eye(4) + haar) @ _draw_gaussian(count, rng))


def _draw_x_states(count: int, rng: np.random.Generator) -> Complexes:
    """Rank-2 states with everything off the two diagonals removed."""
    return np.asarray(_draw_ginibre(count, rng, 2) * (np.eye(4) + np.eye(4)[::-1]))


def _draw_canonical_shapes(count: int, rng: np.random.Generator) -> Complexes:
    """Canonical states of every shape (a : t), scaled to the edge of the states, the extreme shapes included."""
    t = np.cumprod(np.column_stack([np.ones(count), rng.beta(0.9, 0.6, (count, 2))]), axis=1)
    a = rng.standard_normal((count, 3)) * rng.beta(0.7, 0.7, (count, 3))
    a *= (np.tan(np.pi / 2 * rng.beta(0.7, 1.6, count)) / np.linalg.norm(a, axis=1))[:, None]
    traceless = build_diagonal_states(a, -t) - np.eye(4) / 4
    return np.asarray(traceless - np.linalg.eigvalsh(traceless)[:, :1, None] * np.eye(4))


# Each draws positive matrices of any trace.
ENSEMBLES: dict[str, Callable[[int, np.random.Generator], Complexes]] = {
    "ginibre": _draw_ginibre,
    "uniform": _draw_uniform,
    "bures": _draw_bures,
    **{f"rank{rank}": partial(_draw_ginibre, rank=rank) for rank in (1, 2, 3)},
    "x": _draw_x_states,
    "shapes": _draw_canonical_shapes,
}


def draw_states(name: str, count: int, rng: np.random.Generator) -> Complexes:
    """`count` random states (count, 4, 4) from one of `ENSEMBLES`."""
    if name not in ENSEMBLES:
        raise InputError(f"unknown ensemble {name!r}: choose from {', '.join(ENSEMBLES)}")
    rho = ENSEMBLES[name](count, rng)
    return np.asarray(rho / np.trace(rho, axis1=1, axis2=2).real[:, None, None])


def draw_directions(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Unit vectors (*shape, 3), uniform on the sphere."""
    vectors = rng.standard_normal((*shape, 3))
    return np.asarray(vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None])
