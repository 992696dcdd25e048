"""The paper's Figures 1 to 4. Tables have the columns of accuracy.csv, and `paper` for the published number."""

from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from eprsteer.arrays import Floats
from eprsteer.plots.style import BLUE, GRAY, GREEN, ORANGE, PAGE_WIDTH, PINK, RED, SKY
from eprsteer.study.names import PREDICTOR, format_estimator_name

_MODEL_STYLES = {"svm": (GREEN, "o"), "mlp": (BLUE, "s"), "dp": (PINK, "^"), "cnn": (RED, "D")}
_OTHER_COLORS, _OTHER_MARKERS = (ORANGE, SKY, GRAY, "#332288", "#999933"), "vPX<>*"
_PAPER_MARKER = {"marker": "o", "color": "black", "linestyle": "", "markerfacecolor": "white", "zorder": 4}
_CURVE_TITLES = {
    1: {"cv": "cross-validation", "random": "test rows", "werner": "Werner, truth $p > 1/2$"},
    3: {"unsteerable": "strictly unsteerable states"},
}
_BAR_LABELS = {
    2: {
        ("t_steerable", 2): "steerable, $m=2$",
        ("t_unsteerable", 2): "unsteerable, $m=2$",
        ("t_steerable", 3): "steerable, $m=3$",
    },
    4: {
        ("avn", 2): "all AVN states",
        ("avn_steerable", 2): "steerable half",
        ("avn_boundary", 2): "boundary half, $V=1/2$",
    },
}


def select_model_styles(table: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Return a color and a marker for each model of `table`, the paper's models first."""
    models = set(table["model"])
    styles = zip(cycle(_OTHER_COLORS), cycle(_OTHER_MARKERS))
    others = dict(zip(sorted(models - {*_MODEL_STYLES, PREDICTOR}), styles, strict=False))
    all_styles = _MODEL_STYLES | others | {PREDICTOR: ("black", ".")}
    return {name: style for name, style in all_styles.items() if name in models}


def compute_dodge_offsets(count: int) -> Floats:
    """Return horizontal offsets that keep the error bars of `count` series apart, for points one unit apart."""
    return (np.arange(count) - (count - 1) / 2) * min(0.14, 0.55 / count)


def _compute_error_bars(rows: pd.DataFrame) -> list[pd.Series]:
    return [(rows["accuracy"] - rows["low"]).clip(lower=0), (rows["high"] - rows["accuracy"]).clip(lower=0)]


def _draw_curves(axes: Axes, table: pd.DataFrame, styles: dict[str, tuple[str, str]]) -> None:
    """Draw each model's accuracy against m. Published values are dotted."""
    for offset, (model, (color, marker)) in zip(
        compute_dodge_offsets(len(styles)), styles.items(), strict=True
    ):
        rows = table[table["model"] == model].sort_values("m")
        x = rows["m"] + offset
        style: dict[str, Any] = {"color": color, "marker": marker, "markersize": 3}
        axes.errorbar(x, rows["accuracy"], _compute_error_bars(rows), elinewidth=0.6, **style)
        axes.plot(x, rows["paper"], ":", markerfacecolor="white", linewidth=0.8, zorder=1, **style)
    if table["paper"].min() < table["low"].min() - 20:  # keep our own curves readable
        hidden = table[table["paper"] < table["low"].min() - 5]
        axes.set_ylim(table["low"].min() - 5, 100.3)
        names = ", ".join(map(format_estimator_name, select_model_styles(hidden)))
        axes.text(
            0.03,
            0.03,
            f"published {names}: down to {hidden['paper'].min():.0f}%",
            transform=axes.transAxes,
            fontsize=7,
            bbox={"facecolor": "white", "linewidth": 0, "pad": 1},
        )


def _plot_against_m(table: pd.DataFrame, titles: dict[str, str], published_label: str) -> Figure:
    """Plot a row of panels for each feature, and a column for each of the tests in `titles` that `table` has."""
    table = table[table["test"].isin(titles)]
    tests = [test for test in titles if test in set(table["test"])]
    features, settings, styles = (
        sorted(set(table["feature"])),
        sorted(set(table["m"])),
        select_model_styles(table),
    )
    shape = (len(features), len(tests)) if len(tests) > 1 else (1, len(features))
    figure = Figure(figsize=(PAGE_WIDTH, 0.6 + 2.1 * shape[0]))
    panels = figure.subplots(*shape, sharex=True, squeeze=False)
    for axes, (feature, test) in zip(panels.flat, product(features, tests), strict=True):
        _draw_curves(axes, table[(table["feature"] == feature) & (table["test"] == test)], styles)
        axes.set(title=f"{feature}: {titles[test]}", xticks=settings)
        axes.set_xlim(settings[0] - 0.5, settings[-1] + 0.5)
    for axes in panels[-1]:
        axes.set_xlabel("settings $m$")
    for axes in panels[:, 0]:
        axes.set_ylabel("accuracy (%)")
    handles: list[Artist] = [
        Line2D([], [], color=color, marker=marker, label=format_estimator_name(name))
        for name, (color, marker) in styles.items()
    ]
    if table["paper"].notna().any():
        style = {"color": GRAY, "linestyle": ":", "marker": "o", "markerfacecolor": "white"}
        handles.append(Line2D([], [], label=published_label, **style))  # type: ignore[arg-type]
    figure.legend(handles=handles, loc="outside upper center", ncols=5)
    return figure


def _draw_bars(axes: Axes, table: pd.DataFrame, cases: dict[tuple[str, int], str]) -> None:
    models = list(select_model_styles(table))
    for k, ((test, m), color) in enumerate(zip(cases, (BLUE, ORANGE, SKY), strict=False)):
        rows = table[(table["test"] == test) & (table["m"] == m)].set_index("model").reindex(models)
        x = np.arange(len(models)) + 0.27 * (k - (len(cases) - 1) / 2)
        axes.bar(
            x,
            rows["accuracy"],
            0.25,
            yerr=_compute_error_bars(rows),
            color=color,
            error_kw={"elinewidth": 0.6, "ecolor": "black"},
        )
        axes.plot(x, rows["paper"], clip_on=False, **_PAPER_MARKER)  # type: ignore[arg-type]
    axes.set_xticks(range(len(models)), map(format_estimator_name, models))
    axes.set_ylim(0, 102)


def _plot_by_model(table: pd.DataFrame, cases: dict[tuple[str, int], str], published_label: str) -> Figure:
    scored = set(zip(table["test"], table["m"], strict=True))
    cases = {case: label for case, label in cases.items() if case in scored}
    features = sorted(set(table["feature"]))
    figure = Figure(figsize=(PAGE_WIDTH, 3.0))
    panels = figure.subplots(1, len(features), sharey=True, squeeze=False)[0]
    for axes, feature in zip(panels, features, strict=True):
        _draw_bars(axes, table[table["feature"] == feature], cases)
        axes.set_title(feature)
    panels[0].set_ylabel("accuracy (%)")
    handles: list[Artist] = [
        Patch(color=color, label=label)
        for color, label in zip((BLUE, ORANGE, SKY), cases.values(), strict=False)
    ]
    published = [Line2D([], [], label=published_label, **_PAPER_MARKER)]  # type: ignore[arg-type]
    handles += published if table["paper"].notna().any() else []
    figure.legend(handles=handles, loc="outside upper center", ncols=4, columnspacing=1)
    return figure


def plot_paper_figure(number: int, table: pd.DataFrame, papers_data: bool = True) -> Figure:
    """Plot Figure `number`, from 1 to 4. Unless `papers_data`, the legend says that published values had other data."""
    label = "published" if papers_data else "published, on other data"
    if number in _CURVE_TITLES:
        return _plot_against_m(table, _CURVE_TITLES[number], label)
    return _plot_by_model(table, _BAR_LABELS[number], label)
