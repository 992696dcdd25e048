"""The test families of two qutrits. Each public function is a `Family`.

Wiseman, Jones and Doherty (PRL 98, 140402) give the weights above which projective measurements steer them.
"""

import numpy as np

from eprsteer.arrays import Complexes
from eprsteer.learn.protocols import Truth
from eprsteer.learn.qutrits.labels import label_by_best_settings
from eprsteer.states.families import make_state

_EFFORT = 8


def _make_family(
    name: str, threshold: float, size: int, setting_counts: list[int]
) -> tuple[Complexes, Truth]:
    """Return a grid in p, tested against `threshold` and against the best visibility found with m settings."""
    p = (np.arange(size) + 0.5) / size
    truth = {(name, m): 1.0 * (p > threshold) for m in setting_counts}
    for m in setting_counts:
        best = label_by_best_settings(make_state(name, p=[1.0], d=3), m, _EFFORT)
        truth[f"{name}_m", m] = 1.0 * (p > best["visibility"].item())
    return make_state(name, p=p, d=3), truth


def make_isotropic_family(size: int, setting_counts: list[int]) -> tuple[Complexes, Truth]:
    """Return p|Φ⟩⟨Φ| + (1 − p) I/9, which is steerable for p > (H₃ − 1)/2 = 5/12."""
    return _make_family("isotropic", 5 / 12, size, setting_counts)


def make_werner_family(size: int, setting_counts: list[int]) -> tuple[Complexes, Truth]:
    """Return p times the antisymmetric state plus (1 − p) I/9, which is steerable for p > 2/3."""
    return _make_family("werner", 2 / 3, size, setting_counts)
