"""Write the paper's tables for one data set."""

import pandas as pd

from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.tables import build_appendix_a, compute_misclassified_areas, merge_published


def main(job: Job) -> None:
    accuracy, dataset = job.table("accuracy"), job.wildcards["dataset"]
    job.save_table(
        "appendix_a", build_appendix_a(merge_published(accuracy, job.table("published"), dataset)), decimals=2
    )
    hyperparameters = [read_wildcards(svm) | svm.attrs for svm in job.load_each("svms")]
    job.save_table(
        "appendix_b", pd.DataFrame(hyperparameters, columns=["feature", "m", "log2_c", "log2_gamma"])
    )
    job.save_table("areas", compute_misclassified_areas(accuracy, dataset), decimals=2)
