"""Draw the map of the fewest settings."""

from eprsteer.plots.style import save_figures
from eprsteer.plots.triangle import plot_fewest_settings
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    save_figures(lambda: plot_fewest_settings(job.load("rays")["g"]), job.outputs)
