"""The highest mean score of any assemblage, steerable or not, with Bob's directions misaligned in its favor.

Bob's state does not depend on Alice's setting. So adding a shift y_x·u to the score of each setting x, where u is his
Bloch vector and Σ y_x = 0, changes no mean. After that, each setting is bounded by its best outcome and state.
"""

import math

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON, compute_norms
from eprsteer.experiment.cells import Cells, make_membership


def compute_assemblage_bound(cells: Cells, weighted: Floats, shifts: Floats, misalignment: float) -> Floats:
    """Upper bounds (...) for the scores times their cells' shares (..., cells, k, 2), and any `shifts` (..., m, 3)."""
    membership, radians = make_membership(cells.setting), math.radians(misalignment)
    contrasts = weighted @ [0.5, -0.5]
    terms = contrasts[..., None] * cells.directions[:, None]
    sums = np.einsum("xc,...cai->...xai", membership, terms)
    sums = sums + (shifts - shifts.mean(axis=-2, keepdims=True))[..., None, :]
    # A term t that moves by d keeps its length, so |d|² = −2 t·d. Then |sum + Σ d|² is |sum|² + 2 Σ (sum − t)·d, plus
    # the products of different moves.
    others = sums[..., cells.setting, :, :] - terms
    along, across = (others * terms).sum(axis=-1), compute_norms(np.cross(others, terms))
    length = np.hypot(along, across)
    tilted = along * math.cos(radians) + across * math.sin(radians)
    increases = np.where(along >= length * math.cos(radians), length, tilted) - along
    moves = 2 * math.sin(radians / 2) * np.abs(contrasts)
    products = ((membership @ moves) ** 2 - membership @ moves**2).clip(0)
    norms = np.sqrt((sums**2).sum(axis=-1) + 2 * membership @ increases.clip(0) + products)
    magnitude = np.abs(weighted).sum(axis=(-3, -2, -1)) + np.abs(shifts).sum(axis=(-2, -1))
    best = (membership @ weighted.mean(axis=-1) + norms).max(axis=-1).sum(axis=-1)
    return np.asarray(best + (32 + len(cells.setting)) * EPSILON * magnitude)


def add_guess_rewards(cells: Cells, weighted: Floats) -> Floats:
    """(..., guess, cells, k, 2): the weighted scores, plus 1 where the first setting's outcome is the guess."""
    rewards = np.zeros((k := weighted.shape[-2], *weighted.shape[-3:]))
    rewards[:, np.argmax(cells.setting == 0)] = np.eye(k)[..., None]
    return np.asarray(weighted[..., None, :, :, :] + rewards)
