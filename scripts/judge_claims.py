"""Evaluate the paper's claims on one data set."""

import pandas as pd

from eprsteer.runtime.job import Job
from eprsteer.study.claims import build_claims_table
from eprsteer.study.score_tables import KEY


def main(job: Job) -> None:
    measured = pd.concat(
        [table for table in map(job.table, ("runs", "controls")) if len(table)], ignore_index=True
    ).drop_duplicates([*KEY, "seed"])  # a control may repeat one of the study's seeds
    table = build_claims_table(
        measured, job.table("published"), job.wildcards["dataset"], job.settings["papers_data"]
    )
    job.save_table("table", table, decimals=2)
