"""The Bloch sphere, on three-dimensional axes or in an orthographic projection whose labels avoid overlaps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eprsteer.arrays import Floats
from eprsteer.plots.style import GRAY

_ELEVATION, _AZIMUTH = np.radians([20, 35])
_RIGHT = np.array([-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0])
_TO_VIEWER = np.array(
    [np.cos(_ELEVATION) * np.cos(_AZIMUTH), np.cos(_ELEVATION) * np.sin(_AZIMUTH), np.sin(_ELEVATION)]
)
_PROJECTION = np.column_stack([_RIGHT, np.cross(_TO_VIEWER, _RIGHT)])

# Lengths on the page, in radii of a sphere that fills a third of its width.
_HALF_WIDTH = 1.45
_LABEL_SIZE = np.array([0.3, 0.22])  # fits a label such as A₁₅
_DISTANCES = np.arange(0.15, 0.9, 0.04)  # from a point to its label
_LEADER_LINE_DISTANCE = 0.25
_MAX_LABEL_COUNT = 16
_FRAME = dict(zip(("$x$", "$y$", "$z$"), np.diag([1.7, 1.3, 1.25]), strict=True))


def project_to_page(vectors: Floats) -> Floats:
    """Project Bloch vectors (..., 3) to points (..., 2)."""
    return np.asarray(vectors @ _PROJECTION)


def sample_circle(points: int) -> Floats:
    angle = np.linspace(0, 2 * np.pi, points)
    return np.column_stack([np.cos(angle), np.sin(angle)])


def _count_overlaps(positions: Floats, points: Floats, distance_limit: Floats) -> Floats:
    """Return the number of `points` within `distance_limit` of each position, along both axes."""
    return np.asarray((np.abs(positions[:, None] - points) < distance_limit).all(axis=2).sum(axis=1), float)


def _position_labels(tips: Floats, markers: Floats) -> Floats:
    """Greedily assign each tip the nearest position that overlaps no marker or label and, if possible, no line."""
    offsets = (_DISTANCES[:, None, None] * sample_circle(37)).reshape(-1, 2)
    on_lines = (np.linspace(-1, 1, 41)[:, None, None] * tips).reshape(-1, 2)
    label_positions = np.empty((0, 2))
    for tip in tips:
        positions = tip + offsets
        blocked = _count_overlaps(positions, label_positions, _LABEL_SIZE) + _count_overlaps(
            positions, markers, _LABEL_SIZE / 2 + 0.03
        )
        blocked += (np.abs(positions) > _HALF_WIDTH - _LABEL_SIZE / 2).any(axis=1)
        crossed = _count_overlaps(positions, on_lines, _LABEL_SIZE / 2.5) > 0
        cost = 10 * blocked + 0.2 * crossed + np.linalg.norm(offsets, axis=1) - 0.05 * offsets @ tip
        label_positions = np.vstack([label_positions, positions[cost.argmin()]])
    return label_positions


def _is_three_dimensional(axes: Axes) -> bool:
    return axes.name == "3d"


def draw_line(axes: Axes, vectors: Floats, *arguments: Any, **style: Any) -> None:
    """`axes.plot` for Bloch vectors (n, 3)."""
    axes.plot(*(vectors if _is_three_dimensional(axes) else project_to_page(vectors)).T, *arguments, **style)


def draw_convex_surface(axes: Any, surface: Floats, color: str) -> None:
    """Shade a convex surface, given as a mesh (i, j, 3), and draw some of the mesh's lines."""
    if _is_three_dimensional(axes):
        axes.plot_surface(*np.moveaxis(surface, 2, 0), color=color, alpha=0.15, linewidth=0, shade=False)
    else:
        points = project_to_page(surface).reshape(-1, 2)
        outline = points[
            (points @ sample_circle(181).T).argmax(axis=0)
        ]  # the farthest point in each direction
        axes.fill(*outline.T, color=color, alpha=0.25, linewidth=0)
    for line in (*surface[::10], *surface[:, ::5].swapaxes(0, 1)):
        draw_line(axes, line, color=color, linewidth=0.4)


def _draw_page_labels(axes: Axes, vectors: Mapping[str, Floats], marks: Sequence[Floats]) -> None:
    tips = project_to_page(np.array(list(vectors.values())))
    markers = np.vstack([tips, *map(project_to_page, marks)])
    for name, tip, position in zip(vectors, tips, _position_labels(tips, markers), strict=True):
        axes.text(
            position[0],
            position[1],
            name,
            color=GRAY if name in _FRAME else "black",
            ha="center",
            va="center",
        )
        if (distance := np.linalg.norm(position - tip)) > _LEADER_LINE_DISTANCE:
            end = position + (tip - position) * _LABEL_SIZE[1] / 2 / distance
            axes.plot(*np.column_stack([tip, end]), color="black", linewidth=0.4, linestyle=":")
    axes.set(xlim=(-_HALF_WIDTH, _HALF_WIDTH), ylim=(-_HALF_WIDTH, _HALF_WIDTH), aspect="equal")


def _draw_spatial_labels(axes: Any, vectors: Mapping[str, Floats]) -> None:
    for name, tip in vectors.items():
        axes.text(*1.12 * tip, name, color=GRAY if name in _FRAME else "black", ha="center", va="center")
    axes.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1), box_aspect=(1, 1, 1))
    axes.view_init(*np.degrees([_ELEVATION, _AZIMUTH]))


def draw_sphere(
    axes: Axes,
    directions: Mapping[str, Floats],
    color: str,
    marks: Sequence[Floats] = (),
    has_antipodes: bool = True,
) -> None:
    """Draw named vectors, and a cross at each mark. A vector's + end is a dot, hollow if on the far side.

    With `has_antipodes`, a dashed line continues to its − end. Of very many vectors only the dots are drawn.
    """
    ring, is_labelled = sample_circle(97), len(directions) <= _MAX_LABEL_COUNT
    for k in range(3):
        draw_line(axes, np.insert(ring, k, 0, axis=1), color="#CCCCCC", linewidth=0.4)
    for end in _FRAME.values():
        draw_line(axes, np.outer([0, 1], end), color=GRAY, linewidth=0.5)
    for n in directions.values():
        if has_antipodes and is_labelled:
            draw_line(axes, np.outer([0, -1], n), color=color, linewidth=0.6, linestyle="--")
        face = color if n @ _TO_VIEWER >= 0 else "white"
        draw_line(
            axes,
            np.outer([0, 1], n),
            "o-" if is_labelled else ".",
            color=color,
            markevery=[1],
            markerfacecolor=face,
        )
    for mark in marks:
        draw_line(axes, mark[None], "+", color="black")

    labelled = {**_FRAME, **(directions if is_labelled else {})}
    if _is_three_dimensional(axes):
        _draw_spatial_labels(axes, labelled)
    else:
        axes.plot(*ring.T, color="#AAAAAA", linewidth=0.7, zorder=1.9)
        _draw_page_labels(axes, labelled, marks)
    axes.set_axis_off()
