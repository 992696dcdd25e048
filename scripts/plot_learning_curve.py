"""Draw one data set's learning curves."""

from eprsteer.plots.statistics import plot_learning_curve
from eprsteer.plots.style import save_figures
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    table = job.table("table")
    save_figures(
        lambda: plot_learning_curve(table[table["dataset"] == job.wildcards["dataset"]]), job.outputs
    )
