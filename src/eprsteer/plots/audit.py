"""The audit of the data set `ren`, or of a user's labels."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eprsteer.plots.style import PAGE_WIDTH

_PANELS = {
    "Labelled +1, yet $m$ settings steer": {"negative_but_steerable": ""},
    "Rows from the Ginibre ensemble": {
        "ginibre_among_steerable": "labelled −1 (steerable)",
        "ginibre_among_negative": "labelled +1",
    },
    "Separable rows among the +1": {"separable_among_negative": ""},
    "Duplicates": {"also_at_another_m": "also at another $m$", "repeated_within_m": "within this $m$"},
}
_OWN_PANELS = {
    "Labelled not steerable, yet $m$ settings steer": {"negative_but_steerable": ""},
    "Labelled steerable, but none found": {
        "steerable_but_none_found": "all",
        "separable_among_steerable": "separable",
    },
    "Separable among the not steerable": {"separable_among_negative": ""},
    "Duplicates": {"repeated_within_m": "repeated", "with_both_labels": "with both labels"},
}


def plot_audit(table: pd.DataFrame) -> Figure:
    """Plot row counts against m, from the audit table."""
    figure = Figure(figsize=(PAGE_WIDTH, 4.8))
    panels = _PANELS if "ginibre_among_steerable" in table else _OWN_PANELS
    for axes, (title, series) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        width = 0.84 / len(series)
        for offset, (column, label) in zip(
            np.arange(len(series)) - (len(series) - 1) / 2, series.items(), strict=True
        ):
            bars = axes.bar(table["m"] + offset * width, table[column], width, label=label)
            axes.bar_label(bars, fontsize=6, padding=1.5, rotation=90 if len(series) > 1 else 0)
        axes.set(title=title, xlabel="settings $m$", ylabel="rows", xticks=table["m"])
        axes.set_ylim(0, (1.45 if len(series) > 1 else 1.1) * max(5, table[list(series)].max(axis=None)))
        if len(series) > 1:
            axes.legend(ncols=2, fontsize=7, loc="upper center", columnspacing=1)
    return figure
