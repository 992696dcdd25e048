"""The built-in test families. Each public function is a `Family`."""

from collections.abc import Callable

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.learn.boundaries import solve_boundary_rays
from eprsteer.learn.labels import compute_best_visibilities, compute_g_numba
from eprsteer.learn.protocols import Truth
from eprsteer.states.axial import build_axial_states, build_triangle_grid, interpolate_g
from eprsteer.states.ensembles import draw_states
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.families import make_state
from eprsteer.states.settings import FEW_SETTINGS
from eprsteer.states.solids import PLATONIC

_INRADIUS = np.sqrt((5 + 2 * 5**0.5) / 15)


def _restrict_truth(rows: Bools, steerable: bool) -> Floats:
    return np.where(rows, float(steerable), np.nan)


def make_werner_family(size: int) -> tuple[Complexes, Truth]:
    """Return p|Φ+⟩⟨Φ+| + (1−p) I/4 on a grid, tested against p > 1/2 (the paper) and the m-setting threshold."""
    p = np.arange(1, 2 * size + 1) / (2 * size)
    rho = make_state("isotropic", p=p)
    truth = {("werner", m): 1.0 * (p > 0.5) for m in FEW_SETTINGS}
    thresholds = compute_best_visibilities(rho[-1:], FEW_SETTINGS, 8, 0)["visibility"].values[0]
    for m, threshold in zip(FEW_SETTINGS, thresholds, strict=True):
        truth["werner_m", m] = 1.0 * (p > threshold)
    return rho, truth


def _draw_proved_unsteerable(ensemble: str, size: int, rng: np.random.Generator) -> Complexes:
    selected = np.empty((0, 4, 4), complex)
    while len(selected) < size:
        rho = draw_states(ensemble, 4 * size, rng)
        g = compute_g_numba(rho, np.broadcast_to(PLATONIC[6], (len(rho), 6, 3)), False)
        selected = np.concatenate(
            [selected, rho[(g < _INRADIUS - 1e-5) & (compute_partial_transpose_minimum(rho) < 0)]]
        )
    return selected[:size]


def make_unsteerable_family(size: int, rng: np.random.Generator) -> tuple[Complexes, Truth]:
    """Return entangled states of both of Ren's ensembles that the icosahedron's polytope bound proves unsteerable."""
    rho = np.concatenate(
        [_draw_proved_unsteerable(ensemble, size, rng) for ensemble in ("ginibre", "uniform")]
    )
    ginibre = np.arange(2 * size) < size
    tests = {"unsteerable": ginibre, "unsteerable_uniform": ~ginibre}
    return rho, {
        (test, m): _restrict_truth(rows, False) for test, rows in tests.items() for m in FEW_SETTINGS
    }


def make_t_diagonal_family(size: int, rng: np.random.Generator) -> tuple[Complexes, Truth]:
    """Return T-diagonal states, uniform in the tetrahedron, in three sets that closed forms define."""
    corners = np.array([[-1, -1, -1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])
    sets: dict[tuple[str, int], Callable[[Floats], Bools]] = {
        ("t_steerable", 2): lambda squares: squares[:, 1:].sum(axis=1) > 1,
        ("t_unsteerable", 2): lambda squares: squares[:, 1:].sum(axis=1) <= 1,
        ("t_steerable", 3): lambda squares: squares.sum(axis=1) > 1,
    }
    parts, truth = [], {}
    for index, (key, is_member) in enumerate(sets.items()):
        t = rng.dirichlet(np.ones(4), 30 * size + 1000) @ corners
        parts.append(t[is_member(np.sort(t**2))][:size])
        truth[key] = _restrict_truth(np.arange(3 * size) // size == index, key[0] == "t_steerable")
    t1, t2, t3 = np.concatenate(parts).T
    return make_state("bell_diagonal", t1=t1, t2=t2, t3=t3), truth


def make_avn_family(size: int, rng: np.random.Generator) -> tuple[Complexes, Truth]:
    """Return all-versus-nothing states: half with uniform V, which are steerable, and half on the boundary V = 1/2."""
    half = size // 5
    steerable = np.arange(2 * half) < half
    weight = np.where(steerable, rng.random(2 * half), 0.5)
    return make_state("avn", p=weight, theta=rng.uniform(0, np.pi / 2, 2 * half)), {
        ("avn", 2): 1.0 * steerable,
        ("avn_steerable", 2): _restrict_truth(steerable, True),
        ("avn_boundary", 2): _restrict_truth(~steerable, False),
    }


def make_axial_family(size: int) -> tuple[Complexes, Truth]:
    """Return a grid of axially symmetric states, labelled by the best m settings. The error rate is an area."""
    s, t = build_triangle_grid(2 * round(np.sqrt(2 * size)))
    rays = solve_boundary_rays(size)
    g = {m: interpolate_g(rays["angle"].values, rays.sel(m=m).values, s, t) for m in FEW_SETTINGS}
    return build_axial_states(s, t), {("axial", m): 1.0 * (g[m] > 1) for m in FEW_SETTINGS}
