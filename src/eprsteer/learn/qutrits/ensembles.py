"""Random states of two qutrits."""

from collections.abc import Callable
from functools import partial

import numpy as np

from eprsteer.arrays import Complexes

_SIZE = 9


def _draw_ginibre(count: int, rng: np.random.Generator, rank: int = _SIZE) -> Complexes:
    factor = rng.standard_normal((count, _SIZE, 2 * rank)).view(np.complex128)
    factor /= np.linalg.norm(factor, axis=(1, 2), keepdims=True)
    return factor @ factor.conj().mT


def _draw_mixtures(count: int, rng: np.random.Generator) -> Complexes:
    """A random pure state and a Ginibre state, mixed with a uniform weight. Both classes are common."""
    weight = rng.random((count, 1, 1))
    return np.asarray(weight * _draw_ginibre(count, rng, 1) + (1 - weight) * _draw_ginibre(count, rng))


QUTRIT_ENSEMBLES: dict[str, Callable[[int, np.random.Generator], Complexes]] = {
    "mixture": _draw_mixtures,
    "ginibre": _draw_ginibre,
    **{f"rank{rank}": partial(_draw_ginibre, rank=rank) for rank in range(1, _SIZE)},
}
