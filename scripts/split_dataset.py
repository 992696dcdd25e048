"""Join the labelled chunks of a user's file, and split them into folds and a test set."""

import numpy as np

from eprsteer.errors import add_path_to_errors
from eprsteer.learn.classes import get_classes, get_labels
from eprsteer.learn.joining import iterate_labeled
from eprsteer.learn.references import load_reference
from eprsteer.learn.splitting import EXCLUDED, assign_state_folds, attach_folds, compute_state_keys
from eprsteer.results.netcdf import extract_states
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    paths, source, labels, keys = job.inputs["chunks"], job.settings["source"], [], []
    for chunk in iterate_labeled(paths):
        classes = get_classes(chunk)
        labels.append(get_labels(chunk))
        keys.append(compute_state_keys(extract_states(chunk)))
    with add_path_to_errors(source):
        max_rows = job.settings["max_rows"]
        folds = assign_state_folds(np.concatenate(labels), np.concatenate(keys), classes, max_rows, job.rng())
    if job.settings["has_label_column"] and len(classes) == 2:
        # Loaded by name to keep the solver out of this job's digest: validation cannot change the output.
        with job.open("chunks") as states:
            load_reference("eprsteer.learn.label_validation:validate_label_sign")(
                states, int(job.wildcards["m"]), source
            )
    attributes = {"source": source, "undecided_count": sum(int((each < 0).sum()) for each in labels)}
    chunks = (chunk.assign_attrs(attributes) for chunk in attach_folds(iterate_labeled(paths), folds))
    job.save_chunks("states", chunks, int((folds != EXCLUDED).sum()))
