"""Tabulate the statistics of every model on one data set's test rows."""

from collections.abc import Iterator

import pandas as pd

from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.names import PREDICTOR, sort_models
from eprsteer.study.statistics import classification
from eprsteer.study.statistics.paired import tabulate_paired_tests
from eprsteer.study.statistics.predictions import Predictions

TABLES_OF_EVERY_SEED = {
    "metrics": classification.tabulate_metrics,
    "confusion": classification.tabulate_confusion,
}
TABLES_OF_FIRST_SEED = {
    "curves": classification.tabulate_curves,
    "calibration": classification.tabulate_calibration,
    "boundary_distance": classification.tabulate_accuracy_by_distance,
    "misclassified": classification.tabulate_misclassified,
}


def load_predictions(job: Job) -> Iterator[Predictions]:
    test_rows = {int(m): rows.assign_attrs(m=m) for m, rows in job.load("rows").groupby("m")}
    for scores in job.load_each("scores"):
        run = read_wildcards(scores)
        outputs = {
            name: scores[name].values for name in ("predicted", "score", "probability") if name in scores
        }
        yield Predictions(run["model"], run["feature"], int(run["seed"]), test_rows[int(run["m"])], **outputs)
    if job.inputs.get("predictor"):
        estimates = job.load("predictor").to_dataframe()
        for m, rows in estimates[estimates["dataset"] == job.wildcards["dataset"]].groupby("m"):
            predicted, score = rows["steerable"].to_numpy(int), 1 - rows["visibility"].to_numpy()
            yield Predictions(PREDICTOR, "F2", 0, test_rows[m], predicted, score)


def main(job: Job) -> None:
    unsorted = list(load_predictions(job))
    runs = [unsorted[index] for index in sort_models(pd.DataFrame([run.key for run in unsorted])).index]
    for name, tabulate in (TABLES_OF_EVERY_SEED | TABLES_OF_FIRST_SEED).items():
        tables = {
            (*run.key.values(),): tabulate(run)
            for run in runs
            if name in TABLES_OF_EVERY_SEED or run.seed == 0
        }
        table = pd.concat(tables, names=[*runs[0].key]).droplevel(-1).reset_index()
        job.save_table(name, table.infer_objects(), decimals=6)
    paired = tabulate_paired_tests(runs)
    p_values = {name: paired[name].map("{:.4g}".format) for name in ("p_value", "p_holm")}
    job.save_table("paired_tests", paired.assign(**p_values))
