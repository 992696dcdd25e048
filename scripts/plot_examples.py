"""Draw Appendix C's directions."""

from eprsteer.plots.bloch import plot_examples
from eprsteer.plots.style import save_figures
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    save_figures(lambda: plot_examples(job.table("table")), job.outputs)
