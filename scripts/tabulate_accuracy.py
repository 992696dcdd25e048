"""Gather the scores into tables."""

import pandas as pd

from eprsteer.runtime.job import Job
from eprsteer.study.names import PREDICTOR
from eprsteer.study.score_tables import average_seeds, tabulate_runs


def main(job: Job) -> None:
    runs = tabulate_runs(job.load_each("scores"))
    tables = [runs]
    if job.inputs.get("predictor"):
        predictor = job.table("predictor")
        predictor = predictor[predictor["m"].isin(runs["m"])]
        for dataset in runs["dataset"].unique():
            rows = predictor.replace({"test": {f"random_{dataset}": "random"}})
            rows = rows[rows["test"].isin(runs["test"])]
            tables.append(rows.assign(dataset=dataset, model=PREDICTOR, feature="F2"))
    job.save_table("accuracy", average_seeds(pd.concat(tables)))
    job.save_table("runs", runs)
    job.save_table("controls", tabulate_runs(job.load_each("controls")))
