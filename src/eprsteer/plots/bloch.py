"""Appendix C's measurement directions on the Bloch sphere."""

import pandas as pd
from matplotlib.figure import Figure

from eprsteer.plots.measurements import plot_measurements
from eprsteer.plots.style import PAGE_WIDTH


def plot_examples(table: pd.DataFrame) -> Figure:
    """One sphere for each m in the table."""
    count = table["m"].nunique()
    figure = Figure(figsize=(PAGE_WIDTH, 2.45 * -(-count // 3)))
    for index, (m, example) in enumerate(table.groupby("m"), start=1):
        axes = figure.add_subplot(-(-count // 3), min(3, count), index)
        plot_measurements(example.sort_values("setting")[["x", "y", "z"]].to_numpy(), axes)
        first = example.iloc[0]
        axes.set_title(
            f"$m={m}$: $s={first['s']:.3f}$, $t={first['t']:.3f}$\n"
            f"visibility {first['visibility']:.4f} ({first['proposed_by']})",
            pad=0,
        )
    return figure
