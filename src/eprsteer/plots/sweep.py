"""The quantities of `check` against a swept parameter, with their standard errors."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eprsteer.plots.style import BLUE, GRAY, GREEN, ORANGE, PAGE_WIDTH, use_style
from eprsteer.results.loss_parts import get_efficiencies
from eprsteer.states.batch import PARTIES, STEERERS

_MAX_PLOTTED_VISIBILITY = 3.0
_VERDICT_MARKERS: dict[str, dict[str, Any]] = {
    "steerable": {"marker": "o", "color": BLUE},
    "undecided": {"marker": "x", "color": GRAY},
    "unsteerable": {"marker": "s", "color": ORANGE, "fillstyle": "none"},
}


def _draw_series(axes: Axes, result: xr.Dataset, name: str, color: str, marker: str, label: str = "") -> None:
    values = result[name].where(result[name] < _MAX_PLOTTED_VISIBILITY)
    errors = result[f"{name}_error"].where(values.notnull())
    axes.errorbar(
        result["parameter"],
        values,
        errors,
        fmt=marker,
        color=color,
        markersize=3,
        capsize=1.5,
        linewidth=0.8,
        label=label,
    )


def _draw_verdicts(axes: Axes, result: xr.Dataset, steerer: str, efficiency: float) -> None:
    for height, (verdict, style) in enumerate(reversed(_VERDICT_MARKERS.items())):
        parameters = result["parameter"].values[result["verdict"].sel(steerer=steerer).values == verdict]
        axes.plot(parameters, [height] * len(parameters), linestyle="none", **style)
    axes.set_yticks(range(len(_VERDICT_MARKERS)), list(reversed(_VERDICT_MARKERS)))
    axes.set_ylim(-0.6, 2.6)
    axes.set_title("verdict" + f" at efficiency {efficiency:g}" * bool(efficiency < 1))


def plot_sweep(result: xr.Dataset) -> Figure:
    """Draw concurrence, CHSH, and each direction's visibilities and verdict, for a result of `check_sample`."""
    efficiencies = get_efficiencies(result)
    with use_style():
        figure = Figure(figsize=(PAGE_WIDTH, 5.6))
        top, middle, bottom = figure.subplots(3, 2, sharex=True, height_ratios=(1, 1, 0.4))
        for axes, name, label in zip(
            top, ("concurrence", "chsh"), ("concurrence", "CHSH value"), strict=True
        ):
            _draw_series(axes, result, name, BLUE, "o")
            axes.set_ylabel(label)
        top[1].axhline(2, color=GRAY, linewidth=0.6, linestyle=":")
        middle[1].sharey(middle[0])
        for axes, verdict_axes, steerer, efficiency in zip(
            middle, bottom, STEERERS, efficiencies, strict=True
        ):
            for m, color, marker in ((2, ORANGE, "s"), (3, BLUE, "o"), (8, GREEN, "^")):
                _draw_series(
                    axes, result.sel(steerer=steerer, m=m), "visibility", color, marker, f"{m} settings"
                )
            axes.axhline(1, color=GRAY, linewidth=0.6, linestyle=":")
            axes.set_ylabel("critical visibility\n(below 1 steers)")
            axes.set_title(" to ".join(PARTIES[steerer]) + " without loss" * (min(efficiencies) < 1))
            _draw_verdicts(verdict_axes, result, steerer, efficiency)
            verdict_axes.set_xlabel(str(result.attrs["parameter_name"])[:60], parse_math=False)
        figure.legend(*middle[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
