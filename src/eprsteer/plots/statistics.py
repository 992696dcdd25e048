"""Figures of the classifiers' statistics. Each takes the table of the same name, for one data set."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from eprsteer.plots.scores import compute_dodge_offsets, select_model_styles
from eprsteer.plots.style import GRAY, PAGE_WIDTH
from eprsteer.study.names import (
    PREDICTOR,
    format_class_name,
    format_distance_bin,
    format_model_name,
    format_setting_count,
    sort_models,
)

type Styles = dict[tuple[str, str], dict[str, Any]]

_LINE_STYLES = ["-", "--", ":", "-."]


def _select_styles(table: pd.DataFrame) -> Styles:
    """Return line properties by (model, feature): the model sets the color and marker, and the feature the dashes."""
    classifiers = table[table["model"] != PREDICTOR]
    dashes = dict(zip(sorted(set(classifiers["feature"]), reverse=True), cycle(_LINE_STYLES), strict=False))
    by_model = select_model_styles(table)
    return {
        (model, feature): {
            "color": by_model[model][0],
            "marker": by_model[model][1],
            "markersize": 3,
            "linestyle": "-" if model == PREDICTOR else dashes[feature],
            "label": format_model_name(model, feature),
        }
        for model, feature in sort_models(table[["model", "feature"]].drop_duplicates()).to_numpy()
    }


def _iterate_models(table: pd.DataFrame, styles: Styles) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    for (model, feature), style in styles.items():
        if len(rows := table[(table["model"] == model) & (table["feature"] == feature)]):
            yield rows, style


def _create_panels(
    count: int, max_columns: int, height: float, styles: Styles, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels of this `height` in inches, under a legend of the `styles`."""
    column_count = min(count, max_columns)
    row_count = -(-count // column_count)
    figure = Figure(figsize=(PAGE_WIDTH, 0.2 + 0.2 * -(-len(styles) // 5) + height * row_count))
    panels = list(figure.subplots(row_count, column_count, squeeze=False, **options).flat)
    for axes in panels[count:]:
        axes.remove()
    if styles:
        handles = [Line2D([], [], **style) for style in styles.values()]
        figure.legend(handles=handles, loc="outside upper center", ncols=5, handlelength=3)
    return figure, panels[:count]


def _plot_notice(text: str) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 0.6))
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def _describe_pooling(table: pd.DataFrame) -> str:
    settings = sorted(set(table["m"]))
    if len(settings) == 1:
        return format_setting_count(settings[0])
    return f"m = {', '.join(map(str, settings))} together"


def _pool_bins(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return the means of `columns` in each bin over all m, weighted by `states`."""
    bins = [rows["bin_low"], rows["bin_high"]]
    totals = rows[columns].mul(rows["states"], axis=0).assign(states=rows["states"]).groupby(bins).sum()
    return totals[columns].div(totals["states"], axis=0).assign(states=totals["states"])


def plot_curves(table: pd.DataFrame) -> Figure:
    """Plot the ROC and precision-recall curves at the largest m, with a row of panels for each positive class."""
    if table.empty:
        return _plot_notice("No model of this study gives scores that rank the states.")
    table, styles = table[table["m"] == table["m"].max()], _select_styles(table)
    classes = table.groupby("class", sort=False)
    figure, panels = _create_panels(2 * len(classes), 2, 2.8 if len(classes) == 1 else 1.7, styles)
    for (name, class_rows), roc, precision in zip(classes, panels[::2], panels[1::2], strict=True):
        for rows, style in _iterate_models(class_rows, styles):
            recall = [0, *rows["recall"]]
            line: dict[str, Any] = style | {"marker": "", "clip_on": False}
            roc.plot([0, *rows["false_positive_rate"]], recall, **line)
            precision.plot(
                recall, [*rows["precision"][:1], *rows["precision"]], drawstyle="steps-pre", **line
            )
        subject = format_class_name(name) if len(classes) > 1 else format_setting_count(table["m"].max())
        roc.set_xscale("symlog", linthresh=1, linscale=0.5)  # good classifiers differ only at low rates
        roc.set_xticks(ticks := [0, 1, 3, 10, 30, 100], map(str, ticks))
        roc.set(title=f"ROC: {subject}", ylabel="recall (%)", xlim=(-0.05, 100), ylim=(0, 101))
        precision.set(title=f"Precision and recall: {subject}", ylabel="precision (%)", xlim=(0, 101))
    panels[-2].set_xlabel("false positive rate (%), logarithmic above 1")
    panels[-1].set_xlabel("recall (%)")
    return figure


def plot_confusion(table: pd.DataFrame) -> Figure:
    """Plot each model's confusion matrix for the first seed, summed over m."""
    table, styles, classes = table[table["seed"] == 0], _select_styles(table), list(table["label"].unique())
    max_columns, height = (5, 1.55) if len(classes) == 2 else (3, 2.5)
    figure, panels = _create_panels(len(styles), max_columns, height, {})
    figure.set_figheight(figure.get_figheight() + 0.6)
    names = [format_class_name(name).replace(", ", ",\n").replace(" found", "\nfound") for name in classes]
    for index, (axes, (rows, style)) in enumerate(zip(panels, _iterate_models(table, styles), strict=True)):
        counts = rows.pivot_table("states", "label", "predicted", "sum").loc[classes, classes].to_numpy()
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
        for (y, x), count in np.ndenumerate(counts):
            color = "white" if shares[y, x] > 0.4 else "black"
            axes.text(x, y, f"{count:,}", ha="center", va="center", color=color, fontsize=7.5)
        axes.set_xticks(range(len(names)), names, rotation=0 if len(names) == 2 else 90, fontsize=6.5)
        axes.set_yticks(range(len(names)), names, fontsize=6.5)
        axes.tick_params(length=0, labelleft=index % max_columns == 0)
        axes.spines[:].set_visible(False)
        axes.set_title(style["label"])
    figure.supxlabel(f"predicted class ({_describe_pooling(table)})", fontsize=8.5)
    figure.supylabel("label", fontsize=8.5)
    return figure


def plot_calibration(table: pd.DataFrame) -> Figure:
    """Plot the observed frequency against the stated probability, and the number of states in each bin."""
    if table.empty:
        return _plot_notice("No model of this study states probabilities.")
    styles = _select_styles(table)
    figure, (reliability, histogram) = _create_panels(2, 2, 2.8, styles)
    reliability.plot([0, 100], [0, 100], color=GRAY, linewidth=0.6)
    for rows, style in _iterate_models(table, styles):
        bins = _pool_bins(rows, ["probability", "frequency"])
        reliability.plot(bins["probability"], bins["frequency"], **style)
        histogram.plot(bins["probability"], bins["states"], **style)
    reliability.set(title=_describe_pooling(table), xlabel="stated probability (%)", ylabel="frequency (%)")
    histogram.set(title="States in each bin", xlabel="stated probability (%)", yscale="log")
    histogram.set_ylim(0.8, max(12, histogram.get_ylim()[1]))
    histogram.yaxis.set(major_formatter="{x:,g}", minor_locator=NullLocator())
    return figure


def plot_boundary_distance(table: pd.DataFrame) -> Figure:
    """Plot the accuracy in each bin of the distance from the boundary."""
    styles = _select_styles(table)
    figure, (axes,) = _create_panels(1, 1, 3.0, styles)
    offsets = compute_dodge_offsets(len(styles))
    for offset, (rows, style) in zip(offsets, _iterate_models(table, styles), strict=True):
        bins = _pool_bins(rows, ["accuracy"])  # every model has the same bins
        axes.plot(np.arange(len(bins)) + offset, bins["accuracy"], **style)
    labels = [f"{format_distance_bin(*edges)}\n({count:,})" for edges, count in bins["states"].items()]
    axes.set_xticks(range(len(bins)), [label.replace(" to ", " to\n") for label in labels], fontsize=7.5)
    if steerable_bin_count := sum(low < 0 for low, _ in bins.index):
        axes.axvline(steerable_bin_count - 0.5, color=GRAY, linewidth=0.6)
    axes.set(title=_describe_pooling(table), ylabel="accuracy (%)")
    axes.set_xlabel("distance from the boundary (test rows)")
    return figure


def plot_learning_curve(table: pd.DataFrame) -> Figure:
    """Plot the test accuracy against the number of training rows, with a panel for each m.

    Error bars are the standard deviation over the seeds or, with one seed, the interval of the test set.
    """
    table, styles = table[table["test"] == "random"].sort_values("rows"), _select_styles(table)
    sizes, by_m = table["rows"].unique(), table.groupby("m")
    figure, panels = _create_panels(len(by_m), 3, 2.8 if len(by_m) <= 3 else 2.0, styles, sharey=True)
    log_step = np.diff(np.log(sizes)).min(initial=1)
    for axes, (m, m_rows) in zip(panels, by_m, strict=True):
        offsets = compute_dodge_offsets(len(styles))
        for offset, (rows, style) in zip(offsets, _iterate_models(m_rows, styles), strict=True):
            interval = [rows["accuracy"] - rows["low"], rows["high"] - rows["accuracy"]]
            errors = rows["seed_spread"] if table["seeds"].max() > 1 else interval
            axes.errorbar(
                rows["rows"] * np.exp(offset * log_step / 2),
                rows["accuracy"],
                errors,
                elinewidth=0.6,
                **style,
            )
        axes.set(title=format_setting_count(m), xscale="log", xlabel="training rows")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
    figure.supylabel("test accuracy (%)", fontsize=8.5)
    return figure
