"""The steering ellipsoid, and the figure of `check` that adds the directions to measure and visibility against m."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import build_inverse_boost, compute_norms
from eprsteer.errors import InputError
from eprsteer.plots.sphere import draw_convex_surface, draw_sphere
from eprsteer.plots.style import BLUE, GRAY, ORANGE, PAGE_WIDTH, RED, ensure_axes, use_style
from eprsteer.results.netcdf import extract_states
from eprsteer.states.batch import PARTIES, parse_oriented_states
from eprsteer.states.estimate import Estimate
from eprsteer.states.pauli import to_theta
from eprsteer.states.repair import repair_estimate

_MAX_PLOTTED_VISIBILITY = 3.0
_MIN_PROBABILITY = 1e-9  # of an outcome whose steered state is more than rounding error


def compute_steered_vectors(theta: Floats, directions: Floats) -> Floats:
    """Bob's Bloch vectors (..., 3) when Alice measures +1 along unit vectors (..., 3)."""
    steered = theta[0] + directions @ theta[1:]
    can_occur = steered[..., :1] > _MIN_PROBABILITY / 2
    return np.where(can_occur, steered[..., 1:] / steered[..., :1].clip(_MIN_PROBABILITY / 2), theta[0, 1:])


def _sample_sphere(ring_count: int) -> Floats:
    polar, azimuth = np.meshgrid(
        np.linspace(0, np.pi, ring_count), np.linspace(0, 2 * np.pi, 2 * ring_count - 1)
    )
    return np.stack(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1
    )


def _sample_steering_directions(theta: Floats) -> Floats:
    """Directions whose steered states cover the ellipsoid evenly, also if the steering party is nearly pure."""
    directions = _sample_sphere(41)
    if compute_norms(theta[1:, 0]) > 1 - _MIN_PROBABILITY:
        return directions
    effects = np.insert(directions, 0, 1, axis=2) @ build_inverse_boost(theta[:, 0])
    return np.asarray(effects[..., 1:] / effects[..., :1])


def _format_vector_names(directions: Floats, letter: str) -> dict[str, Floats]:
    return {f"${letter}_{{{x}}}$": n for x, n in enumerate(directions) if np.isfinite(n).all()}


def plot_ellipsoid(rho: Any, ax: Axes | None = None, *, steerer: str = "alice", directions: Any = ()) -> Axes:
    """Draw the steering ellipsoid of one state in the steered party's Bloch sphere, and return the axes.

    It is the set of Bloch vectors that Alice's measurements can leave Bob with (Jevtic et al., PRL 113, 020402), or the
    reverse for `steerer="bob"`. The cross is the steered party's own Bloch vector, to which the ellipsoid of a product
    state collapses. `directions` (m, 3) adds that party's measurement axes; rows of NaN are skipped. A new pyplot
    figure is made unless `ax` is given, which may be three-dimensional.
    """
    states = parse_oriented_states(rho, steerer)
    if len(states) != 1:
        raise InputError(f"rho must be one state, got {len(states)}")
    theta, steered = to_theta(repair_estimate(Estimate(states)).states)[0], PARTIES[steerer][1]
    ax = ensure_axes(ax, (4, 4))
    draw_convex_surface(ax, compute_steered_vectors(theta, _sample_steering_directions(theta)), ORANGE)
    draw_sphere(
        ax, _format_vector_names(np.reshape(directions, (-1, 3)), steered[0]), RED, marks=[theta[0, 1:]]
    )
    ax.set_title(f"{steered}'s steering ellipsoid")
    return ax


def _draw_visibility(axes: Axes, state: xr.Dataset) -> None:
    for steerer, color, style in (("alice", BLUE, "o-"), ("bob", ORANGE, "s--")):
        result = state.sel(steerer=steerer)
        visibility = result["visibility"].where(result["visibility"] < _MAX_PLOTTED_VISIBILITY)
        label = f"{steerer.title()} steering: {result['verdict'].item()}"
        if "efficiency" in result and (efficiency := result["efficiency"].item()) < 1:
            label += f"\nat efficiency {efficiency:g}"
        label += f"\n(above {_MAX_PLOTTED_VISIBILITY:g})" * bool(visibility.isnull().all())
        axes.plot(
            state["m"],
            visibility,
            style,
            color=color,
            label=label,
            fillstyle="none" if steerer == "bob" else "full",
        )
    axes.axhline(1, color=GRAY, linewidth=0.6, linestyle=":")
    axes.set(
        xlabel="settings $m$",
        ylabel="best visibility found" + ", without loss" * ("efficiency" in state),
        xticks=state["m"].values[:: 1 + (state.sizes["m"] > 9)],
    )
    axes.set_xlim(1.7, float(state["m"].max()) + 0.3)
    axes.legend(loc="lower center", bbox_to_anchor=(0.45, 1), fontsize=7.5)


def plot_steering_ellipsoids(state: xr.Dataset) -> Figure:
    """Draw one state of a `check_sample` result. The recipe is Alice's, unless only Bob's steers."""
    setting_counts = state["recipe_settings"].values
    steers = (setting_counts > 0) & (state["verdict"].values == "steerable")
    steerer, steered = ("Bob", "Alice") if steers[1] and not steers[0] else ("Alice", "Bob")
    recipe = state.sel(steerer=steerer.lower())
    steering_directions = recipe["steerer_direction"].values
    steered_directions = recipe["steered_direction"].where(recipe["weight"] > 5e-5).values
    alice, bob = (
        (steering_directions, steered_directions)
        if steerer == "Alice"
        else (steered_directions, steering_directions)
    )
    with use_style():
        figure = Figure(figsize=(PAGE_WIDTH, 2.9))
        left, middle, right = figure.subplots(1, 3, width_ratios=(1, 1, 0.7))
        subtitle = (
            f"directions\nfor {steerer} to steer {steered}"
            if setting_counts.any()
            else "Bloch sphere\n(no recipe)"
        )
        draw_sphere(left, _format_vector_names(alice, "A"), BLUE)
        left.set_title(f"Alice's {subtitle}")
        plot_ellipsoid(extract_states(state), middle, directions=bob)
        middle.set_title("Bob's steering ellipsoid" + "\nand directions" * bool(setting_counts.any()))
        _draw_visibility(right, state)
    return figure
