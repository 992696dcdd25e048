"""Axially symmetric states: a = b = 0 and T = diag(s, s, t), on the triangle −1 ≤ t ≤ 1 − 2|s|."""

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.states.families import make_state
from eprsteer.states.pauli import to_theta


def build_axial_states(s: Floats, t: Floats) -> Complexes:
    return make_state("axial", s=s, t=t)


def build_triangle_grid(cells: int) -> tuple[Floats, Floats]:
    """The centers (s, t) of those cells of a square grid on [−1, 1]² that lie in the triangle."""
    s, t = np.meshgrid(*[(2 * np.arange(cells) + 1) / cells - 1] * 2)
    inside = t < 1 - 2 * np.abs(s)
    return s[inside], t[inside]


def compute_two_setting_g(s: Floats, t: Floats) -> Floats:
    """1/visibility for the best two settings."""
    return np.sqrt(s**2 + np.maximum(s**2, t**2))


def compute_three_axes_g(s: Floats, t: Floats) -> Floats:
    """1/visibility for three orthogonal settings: above 1 is sufficient for steering, not necessary."""
    return np.sqrt(2 * s**2 + t**2)


def compute_all_measurements_g(s: Floats, t: Floats) -> Floats:
    """1/R = 2⟨|Tn|⟩ over the sphere, by Gauss-Legendre quadrature in n_z."""
    z, weights = np.polynomial.legendre.leggauss(64)
    z = (z + 1) / 2
    return np.asarray(np.sqrt(s[..., None] ** 2 * (1 - z**2) + t[..., None] ** 2 * z**2) @ weights)


def get_axial_coordinates(rho: Complexes) -> tuple[Floats, Floats]:
    """The (s, t) of axially symmetric states."""
    theta = to_theta(rho)
    return theta[:, 1, 1], theta[:, 3, 3]


def interpolate_g(angles: Floats, on_rays: Floats, s: Floats, t: Floats) -> Floats:
    """g anywhere, from its values at (|s|, |t|) = (cos angle, sin angle)."""
    return np.asarray(np.hypot(s, t) * np.interp(np.arctan2(np.abs(t), np.abs(s)), angles, on_rays))
