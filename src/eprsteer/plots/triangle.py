"""Maps of the axially symmetric states T = diag(s, s, t)."""

from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon

from eprsteer.arrays import Bools, Floats
from eprsteer.plots.style import BLUE, GRAY, GREEN, ORANGE, PAGE_WIDTH, PINK, RED
from eprsteer.states.axial import (
    compute_all_measurements_g,
    compute_three_axes_g,
    compute_two_setting_g,
    interpolate_g,
)

_TRUE_POSITIVE, _FALSE_NEGATIVE, _FALSE_POSITIVE = "#BFE0F5", ORANGE, PINK
_UNPHYSICAL_COLOR = "#E4E4E4"


def _make_mesh(points: int) -> tuple[Floats, Floats]:
    s, t = np.meshgrid(*[np.linspace(-1, 1, points)] * 2)
    return s, t


def _interpolate_best_g(rays: xr.DataArray, m: int, s: Floats, t: Floats) -> Floats:
    return interpolate_g(rays["angle"].values, rays.sel(m=m).values, s, t)


def _draw_outline(axes: Axes) -> None:
    """Outline the triangle, and clip the collections of `axes` to it."""
    outline = Polygon([(-1, -1), (1, -1), (0, 1)], fill=False, linewidth=0.6, zorder=3)
    axes.add_patch(outline)
    for collection in axes.collections:
        collection.set_clip_path(outline)


def _draw_predictions(axes: Axes, s: Floats, t: Floats, predicted: Bools, expected: Bools) -> None:
    """Color each grid cell by the classifier's prediction and its correctness."""
    (columns, column), (rows, row) = (np.unique(x.round(9), return_inverse=True) for x in (s, t))
    cells = np.zeros((len(rows), len(columns)))
    cells[row, column] = 2 * predicted + expected
    colors = ListedColormap(["white", _FALSE_NEGATIVE, _FALSE_POSITIVE, _TRUE_POSITIVE])
    axes.pcolormesh(columns, rows, cells, cmap=colors, vmin=0, vmax=3, rasterized=True)


def plot_boundaries(
    predictions: dict[int, tuple[Floats, Floats, Bools]], areas: dict[int, float], rays: xr.DataArray
) -> Figure:
    """Plot Figure 5: CNN-F2's predictions and the true boundary for each m, and a panel of the closed forms.

    F2 is even in s, so only s > 0 is shown. The axes extend beyond the boundaries only as far as there are errors.
    """
    columns = min(4, len(predictions) + 1)
    rows = len(predictions) // columns + 1
    figure = Figure(figsize=(PAGE_WIDTH, 0.7 + 1.95 * rows))
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=True).flat)
    s, t = _make_mesh(201)
    right, top = 0.8, -0.2  # just beyond every true boundary
    for axes, (m, (grid_s, grid_t, predicted)) in zip(panels, predictions.items(), strict=False):
        expected = _interpolate_best_g(rays, m, grid_s, grid_t) > 1
        _draw_predictions(axes, grid_s, grid_t, predicted, expected)
        axes.contour(s, t, _interpolate_best_g(rays, m, s, t), [1], colors="black", linewidths=0.8)
        axes.set_title(f"$m={m}$: {areas[m]:.1f}% wrong")
        right, top = (
            grid_s[predicted != expected].max(initial=right),
            grid_t[predicted != expected].max(initial=top),
        )
    closed_forms: dict[str, tuple[Any, str, Any]] = {
        "2 settings (exact)": (compute_two_setting_g, BLUE, "dashed"),
        "3 settings (sufficient)": (compute_three_axes_g, GREEN, "dashdot"),
        "all measurements (exact)": (compute_all_measurements_g, GRAY, "dotted"),
    }
    handles = [
        Patch(color=_TRUE_POSITIVE, label="steering found; CNN-F2 agrees"),
        Patch(color=_FALSE_NEGATIVE, label="steering found; CNN-F2 misses it"),
        Patch(color=_FALSE_POSITIVE, label="none found; CNN-F2 says steerable"),
        Patch(color=_UNPHYSICAL_COLOR, label="no state"),
        Line2D([], [], color="black", linewidth=0.8, label="best $m$ settings"),
    ]
    for label, (g, color, style) in closed_forms.items():
        panels[len(predictions)].contour(s, t, g(s, t), [1], colors=[color], linestyles=style, linewidths=1.1)
        handles.append(Line2D([], [], color=color, linestyle=style, label=label))
    panels[len(predictions)].set_title("closed forms")
    for axes in panels[: len(predictions) + 1]:
        axes.fill(
            [0, 1, 1], [1, -1, 1], color=_UNPHYSICAL_COLOR, linewidth=0, zorder=2.4
        )  # over curves, under axes
        axes.set(xlim=(0, right), ylim=(-1, top), xlabel="$s$")
        axes.set_xticks(np.arange(0, right, 0.3))
        axes.locator_params("y", nbins=4)
    for axes in panels[::columns]:
        axes.set_ylabel("$t$")
    for axes in panels[len(predictions) + 1 :]:
        axes.set_axis_off()
    figure.legend(handles=handles, loc="outside upper center", ncols=3)
    return figure


def plot_fewest_settings(rays: xr.DataArray) -> Figure:
    """Plot the fewest settings found to steer, with an inset of the narrow bands."""
    figure = Figure(figsize=(PAGE_WIDTH, 2.95))
    overview, inset = figure.subplots(1, 2, subplot_kw={"aspect": "equal"})
    settings = rays["m"].values.tolist()
    colors = [*mpl.colormaps["viridis"](np.linspace(0, 1, len(settings))), "#999999", "#EEEEEE"]
    window = {"xlim": (0.4, 0.75), "ylim": (-0.75, -0.4)}
    for axes, (s, t) in (
        (overview, _make_mesh(301)),
        (inset, np.meshgrid(*(np.linspace(*x, 200) for x in window.values()))),
    ):
        layers = [
            *(_interpolate_best_g(rays, m, s, t) for m in settings),
            compute_all_measurements_g(s, t),
            np.full_like(s, 2),
        ]
        for g, color in reversed(list(zip(layers, colors, strict=True))):
            axes.contourf(s, t, g, [1, 9], colors=[color])
        _draw_outline(axes)
        axes.set(xlabel="$s$", ylabel="$t$")
    overview.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    inset.set(**window, xticks=[0.4, 0.5, 0.6, 0.7], yticks=[-0.7, -0.6, -0.5, -0.4])
    overview.indicate_inset((0.4, -0.75, 0.35, 0.35), edgecolor=RED, alpha=1)
    labels = [*map(str, settings), f"over {settings[-1]}", "unsteerable"]
    handles = [Patch(color=color, label=label) for color, label in zip(colors, labels, strict=True)]
    figure.legend(handles=handles, title="fewest settings", loc="outside right center")
    return figure
