"""Starts for the search, from a table of the best dual points that a long search found for other states.

A dual point is feasible for every state, and its bound there costs a few products. The best few nearly always lie
in the basin of the global optimum, which many random starts would miss.
`python -m eprsteer.search.tabulate_optima` makes the table.
"""

from functools import cache
from pathlib import Path

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import kernel
from eprsteer.states.canonical import CanonicalForm

TABLE = Path(__file__).with_suffix(".npy")  # the rows w (4, all settings of m = 4, 5, .., optima), for t3 ≥ 0
TABULATED = range(4, 9)
_HALF_PRECISION = 1e-3  # the table's rounding


@cache
def _load_rows(m: int) -> Floats:
    first = sum(range(TABULATED.start, m))
    return np.ascontiguousarray(np.load(TABLE)[:, first : first + m], np.float32)


@kernel
def _accumulate_g(a: Floats, t: Floats, rows: Floats, g: Floats) -> None:
    for n in range(len(g)):
        for x in range(rows.shape[1]):
            for k in range(g.shape[1]):
                square = np.float32(0)
                for i in range(3):
                    square += (a[n, i] * rows[0, x, k] + t[n, i] * rows[1 + i, x, k]) ** 2
                g[n, k] += np.sqrt(square)


def _compute_tabulated_g(form: CanonicalForm, m: int) -> Floats:
    """g = Σ_x |w_0 a + T w| for each state and the rows w of each tabulated point."""
    g = np.zeros((len(form), _load_rows(m).shape[2]), np.float32)
    _accumulate_g(form.a.astype(np.float32), np.abs(form.t).astype(np.float32), _load_rows(m), g)
    return g


def estimate_g_from_table(form: CanonicalForm) -> Floats:
    """For each state, a lower estimate of the g of the best 8 settings, without any solve."""
    return np.asarray(
        _compute_tabulated_g(form, TABULATED[-1]).max(axis=1) * (1 - _HALF_PRECISION), np.float64
    )


def select_tabulated_starts(form: CanonicalForm, m: int, count: int) -> Floats:
    """For each state, the directions (n, count, m, 3) of the tabulated points with the largest g for it."""
    best = _load_rows(m).T[np.argsort(-_compute_tabulated_g(form, m))[:, :count]].astype(np.float64)
    a, t = form.a.astype(np.float32), np.abs(form.t).astype(np.float32)
    starts = -best[..., :1] * a[:, None, None] - best[..., 1:] * t[:, None, None]
    starts[..., 2] += 1e-12  # a setting that the point does not use may have any direction
    return np.asarray(starts / np.linalg.norm(starts, axis=3, keepdims=True))
