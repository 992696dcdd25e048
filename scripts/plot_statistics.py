"""Draw the figures of one data set's statistics."""

from functools import partial

from eprsteer.plots.statistics import plot_boundary_distance, plot_calibration, plot_confusion, plot_curves
from eprsteer.plots.style import save_figures
from eprsteer.runtime.job import Job

PLOTS = {
    "curves": plot_curves,
    "confusion": plot_confusion,
    "calibration": plot_calibration,
    "boundary_distance": plot_boundary_distance,
}


def main(job: Job) -> None:
    for name, plot in PLOTS.items():
        outputs = {suffix: job.outputs[f"{name}_{suffix}"] for suffix in ("png", "pdf")}
        save_figures(partial(plot, job.table(name)), outputs)
