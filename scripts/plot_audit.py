"""Draw the audit's findings."""

from eprsteer.plots.audit import plot_audit
from eprsteer.plots.style import save_figures
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    save_figures(lambda: plot_audit(job.table("table")), job.outputs)
