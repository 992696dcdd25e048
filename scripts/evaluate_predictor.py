"""Score the predictor on all states outside its training set, and keep its estimates for the test rows."""

from itertools import groupby

import pandas as pd
import xarray as xr

from eprsteer.learn.intervals import add_wilson_intervals
from eprsteer.learn.predictor.scores import (
    Outcomes,
    evaluate_on_families,
    evaluate_on_sample,
    evaluate_on_test_rows,
    tabulate_outcomes,
)
from eprsteer.runtime.job import Job, read_wildcards


def main(job: Job) -> None:
    weights = job.load("weights")
    outcomes: dict[str, Outcomes] = {}
    for sample in ("held_out", "unseen"):
        for ensemble, chunks in groupby(
            job.load_each(sample), lambda chunk: read_wildcards(chunk)["ensemble"]
        ):
            outcomes[f"{sample}_{ensemble}"] = evaluate_on_sample(weights, xr.concat(chunks, "state"))
    estimates = []
    for path, dataset in zip(job.inputs["datasets"], job.open_each("datasets"), strict=True):
        scores, rows = evaluate_on_test_rows(weights, dataset, int(read_wildcards(dataset)["m"]))
        outcomes.setdefault(f"random_{path.parent.name}", {}).update(scores)
        estimates.append(rows.assign(dataset=path.parent.name))
    outcomes |= evaluate_on_families(weights, job.load("families"))
    table = pd.DataFrame([row for test, each in outcomes.items() for row in tabulate_outcomes(test, each)])
    columns = ["test", "m", "accuracy", "states", "mean_error"]
    job.save_table("table", add_wilson_intervals(table[columns]), decimals=6)
    job.save("estimates", pd.concat(estimates, ignore_index=True).rename_axis("row").to_xarray())
