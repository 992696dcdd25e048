"""The style of all figures: suitable for print, and for color-blind readers (Okabe and Ito's palette)."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from eprsteer.atomic import write_atomically

BLUE, ORANGE, GREEN, RED, PINK, SKY, GRAY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#666666",
)
PAGE_WIDTH = 7.2  # inches


def use_style() -> AbstractContextManager[None]:
    """Build figures inside this context."""
    return mpl.rc_context(
        {
            "font.size": 8.5,
            "axes.titlesize": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PINK, SKY, GRAY]),
            "legend.frameon": False,
            "lines.linewidth": 1.2,
            "lines.markersize": 4,
            "figure.constrained_layout.use": True,
        }
    )


def ensure_axes(axes: Axes | None, size: tuple[float, float]) -> Axes:
    """`axes`, or those of a new pyplot figure of `size` inches, which a notebook or `pyplot.show` displays."""
    if axes is not None:
        return axes
    from matplotlib import pyplot  # which selects a backend; the workflow's figures need none

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def save_figure(figure: Figure, path: str | os.PathLike[str], creator: str = "eprsteer") -> None:
    """Write a figure atomically, in the format of the path's suffix, without a creation date in its metadata."""
    with use_style(), mpl.rc_context({"pdf.fonttype": 42}), write_atomically(path) as temporary:
        undated = {"CreationDate": None} if temporary.suffix.lower() == ".pdf" else {}
        figure.savefig(temporary, dpi=200, metadata={"Creator": creator, **undated})


def save_figures(draw: Callable[[], Figure], outputs: Mapping[str, list[Path]]) -> None:
    """Call `draw` within `use_style`, and write the figure to each of a job's `outputs`."""
    with use_style():
        figure = draw()
    for paths in outputs.values():
        save_figure(figure, paths[0])
