"""Gather the scores of the models that were trained on part of the rows."""

from eprsteer.runtime.job import Job
from eprsteer.study.score_tables import average_seeds, tabulate_runs


def main(job: Job) -> None:
    job.save_table("table", average_seeds(tabulate_runs(job.load_each("scores"), "rows"), "rows"))
