"""The levels of a phase diagram."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from eprsteer.errors import InputError
from eprsteer.plots.style import BLUE, GREEN, ORANGE, PINK, SKY, ensure_axes

# By level, and for one-way steering by the party that steers: the legend's label and the color.
_REGIONS = {
    "chsh": ("violates CHSH", BLUE),
    "two_way": ("both steer", SKY),
    "alice": ("only Alice steers", PINK),
    "bob": ("only Bob steers", ORANGE),
    "unsteerable": ("entangled, unsteerable", GREEN),
    "separable": ("separable", "#DDDDDD"),
    "undecided": ("undecided", "black"),
}


def plot_phase_diagram(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw a result of `compute_phase_diagram`, with `x` to the right and `y` upwards, and return the axes.

    Each cell has the color of the level proved at its center. Points without a state stay blank. The axes are labelled
    with the family's parameter names, and a new pyplot figure is made unless `ax` is given.
    """
    if not (
        isinstance(result, xr.Dataset)
        and {"level", "verdict"} <= result.keys()
        and {"x", "y", "steerer"} <= set(result.dims)
    ):
        raise InputError(
            "result must be a result of compute_phase_diagram, with its dimensions x, y and steerer"
        )
    levels, verdicts = (
        array.transpose("y", "x").values
        for array in (result["level"], result["verdict"].sel(steerer="alice"))
    )
    regions = np.where(levels == "one_way", np.where(verdicts == "steerable", "alice", "bob"), levels)
    masks = [regions == region for region in _REGIONS]
    ax = ensure_axes(ax, (6.4, 4))
    ax.pcolormesh(
        result["x"].values,
        result["y"].values,
        np.select(masks, range(len(masks)), np.nan),
        cmap=ListedColormap([color for _, color in _REGIONS.values()]),
        vmin=-0.5,
        vmax=len(masks) - 0.5,
        shading="nearest",
        rasterized=True,
    )
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # so that a curve drawn on top does not widen the axes
    ax.set_xlabel(result["x"].attrs.get("long_name", "x"), parse_math=False)
    ax.set_ylabel(result["y"].attrs.get("long_name", "y"), parse_math=False)
    handles = [
        Patch(color=color, label=label)
        for (label, color), mask in zip(_REGIONS.values(), masks, strict=True)
        if mask.any()
    ]
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    return ax
