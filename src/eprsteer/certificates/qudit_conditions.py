"""Check the cone conditions of a qudit's inequality: offset + Σ_x F_λ(x)|x ≥ 0 for every strategy λ.

Few strategies are enumerated. Many are searched by branch and bound, which rests on λ_min(A + B) ≥ λ_min(A) + λ_min(B),
with A the sum over the assigned settings and B any sum over the others.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON, compute_norms
from eprsteer.certificates.spectra import (
    compute_max_eigenvalue,
    compute_negativity,
    is_positive,
    make_identity,
)
from eprsteer.states.hermitian import to_components, to_operators

_MAX_ENUMERATED = 2**15  # strategies
_CHUNK_ELEMENTS = 2**18
_TIE_TOLERANCE = 1e-13  # relative; without it, the search would visit all strategies that tie for the minimum


def _enumerate_negativity(offset: Floats, terms: Floats) -> Floats:
    sums = offset[None]
    for setting in terms.transpose(1, 2, 0, 3):
        sums = (setting[:, None] + sums).reshape(-1, *offset.shape)
    return np.asarray(compute_negativity(sums).max(axis=0))


def _search_minimum(offset: Floats, terms: Floats, floors: Floats, ceiling: float) -> float:
    """The smallest eigenvalue over all strategies, or `ceiling`. floors[x] bounds the sums from setting x on."""
    tolerance = _TIE_TOLERANCE * (np.abs(offset).sum() + np.abs(terms).sum())
    stack, best = [(0, offset[None])], ceiling - tolerance
    chunk_size = max(1, _CHUNK_ELEMENTS // terms[0].size)
    while stack:
        depth, sums = stack.pop()
        sums, depth = (sums[:, None] + terms[depth]).reshape(-1, len(offset)), depth + 1
        sums = sums[~is_positive(sums + (floors[depth] - best) * make_identity(offset))]
        if depth < len(terms):
            stack += [(depth, sums[start : start + chunk_size]) for start in range(0, len(sums), chunk_size)]
        elif len(sums):
            best = min(best, -compute_max_eigenvalue(-sums).max() - tolerance)
    return float(best)


def _scale_conditions(offset: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """Apply the congruence that makes the offset a multiple of the identity, which tightens the search's bounds.

    It shrinks no direction, so a correction in the new frame suffices in the old. A rotation and then a diagonal
    scaling keep the rounding error of each step relative to its own frame.
    """
    values, vectors = np.linalg.eigh(to_operators(offset))
    largest = np.abs(values).max() + 1e-100
    factors = np.sqrt(largest / np.abs(values).clip(EPSILON * largest))
    offset, terms = (
        to_components(np.outer(factors, factors) * (vectors.conj().T @ to_operators(each) @ vectors))
        / len(values)
        for each in (offset, terms)
    )
    return offset, terms


def _level_settings(offset: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """Move an operator from each setting to the offset, which changes no condition, but tightens the search's bounds.

    It is fitted to the setting's smallest term on the eigenvectors of some conditions.
    """
    strategies = np.random.default_rng(0).integers(terms.shape[1], size=(16 * len(offset), len(terms)))
    sums = to_operators(offset + terms[np.arange(len(terms)), strategies].sum(axis=1))
    kets = np.linalg.eigh(sums)[1].mT.reshape(-1, sums.shape[-1], 1)
    states = to_components(kets @ kets.conj().mT)
    shifts = np.linalg.lstsq(states, np.einsum("sj,xaj->sxa", states, terms).min(axis=2), rcond=0.03)[0].T
    return offset + shifts.sum(axis=0), terms - shifts[:, None]


def _bound_negativity(offset: Floats, terms: Floats) -> float:
    # This is added, and as much again covers the rotation's rounding. A singular offset then has an interior.
    shift = 4 * len(offset) * EPSILON * (compute_norms(offset) + compute_norms(terms).max(axis=1).sum())
    means = terms.mean(axis=1, keepdims=True)
    offset, terms = _scale_conditions(
        offset + means.sum(axis=(0, 1)) + shift * make_identity(offset)[0], terms - means
    )
    terms = terms[np.argsort(-compute_norms(terms).sum(axis=1))]
    offset, terms = _level_settings(offset, terms)
    floors, good_sums = np.zeros(len(terms) + 1), np.zeros((1, len(offset)))
    for first in reversed(range(1, len(terms))):
        floors[first] = floors[first + 1] - compute_max_eigenvalue(-terms[first]).max()
        if 2 * first >= len(terms) - 1:
            # A beam search gives a ceiling near the minimum.
            candidates = (good_sums[:, None] + terms[first]).reshape(-1, len(offset))
            values = -compute_max_eigenvalue(-candidates)
            good_sums = candidates[np.argsort(values)[:64]]
            floors[first] = _search_minimum(0 * offset, terms[first:], floors[first:], float(values.min()))
    rounding = (
        len(terms) * len(offset) * EPSILON * (np.abs(offset).sum() + np.abs(terms).sum())
    )  # of nested searches
    return float(2 * shift + rounding - _search_minimum(offset, terms, floors, 0))


def compute_strategy_negativity(offset: Floats, terms: Floats) -> Floats:
    """The multiple (n,) of the identity that satisfies the conditions of finite offsets (n, D) and F (n, m, k, D)."""
    n, m, k, dimension = terms.shape
    if k**m > _MAX_ENUMERATED:
        return np.array([_bound_negativity(*each) for each in zip(offset, terms, strict=True)])
    size = max(1, _CHUNK_ELEMENTS // (k**m * dimension))
    parts = (_enumerate_negativity(offset[i : i + size], terms[i : i + size]) for i in range(0, n, size))
    return np.concatenate([np.empty(0), *parts])
