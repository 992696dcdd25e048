"""Re-solve a sample of a data set's labels with cvxpy + SCS."""

from eprsteer.runtime.job import Job
from eprsteer.study.cross_check import cross_check_labels


def main(job: Job) -> None:
    with job.open("states") as states:
        table = cross_check_labels(states, job.settings["rows"], job.settings["tolerance"], job.rng())
    job.save_table("table", table, decimals=7)
