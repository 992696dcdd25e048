"""Compare the best measurements found with published ones."""

from eprsteer.runtime.job import Job
from eprsteer.study.ladders import build_ladder_table


def main(job: Job) -> None:
    published = job.table("published")
    job.save_table(
        "table", build_ladder_table(published[published["m"] <= job.settings["m_max"]]), decimals=5
    )
