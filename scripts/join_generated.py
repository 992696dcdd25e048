"""Join the chunks of `generated` for one m, class by class."""

from itertools import chain

import numpy as np

from eprsteer.learn.classes import ALL_SETTINGS, HIERARCHY_CLASSES
from eprsteer.learn.folds import assign_folds
from eprsteer.learn.joining import iterate_class
from eprsteer.learn.splitting import attach_folds
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    labels = range(len(HIERARCHY_CLASSES)) if int(job.wildcards["m"]) == ALL_SETTINGS else (1, 0)
    chunks = chain.from_iterable(iterate_class(job.inputs["chunks"], label) for label in labels)
    folds = np.tile(assign_folds(job.settings["per_class"]), len(labels))
    job.save_chunks("states", attach_folds(chunks, folds), len(folds))
