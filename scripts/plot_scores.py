"""Draw one of Figures 1 to 4."""

from eprsteer.plots.scores import plot_paper_figure
from eprsteer.plots.style import save_figures
from eprsteer.runtime.job import Job
from eprsteer.study.tables import merge_published


def main(job: Job) -> None:
    table = merge_published(job.table("accuracy"), job.table("published"), job.wildcards["dataset"])
    number = int(job.wildcards["number"])
    save_figures(lambda: plot_paper_figure(number, table, job.settings["papers_data"]), job.outputs)
