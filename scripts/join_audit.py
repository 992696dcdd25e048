"""Give a user's data set the solver's labels, keeping its rows and its split. Undecided rows are dropped."""

import numpy as np

from eprsteer.learn.classes import get_labels
from eprsteer.learn.joining import iterate_labeled
from eprsteer.learn.splitting import EXCLUDED, attach_folds
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    paths = job.inputs["chunks"]
    columns = [(chunk["source_row"].values, get_labels(chunk)) for chunk in iterate_labeled(paths)]
    source_rows, labels = map(np.concatenate, zip(*columns, strict=True))
    folds = np.full(len(labels), EXCLUDED, np.int8)
    with job.open("original") as original:
        folds[np.searchsorted(source_rows, original["source_row"].values)] = original["fold"].values
    folds[labels < 0] = EXCLUDED
    chunks = (
        x.assign_attrs(source=original.attrs["source"]) for x in attach_folds(iterate_labeled(paths), folds)
    )
    job.save_chunks("states", chunks, int((folds != EXCLUDED).sum()))
