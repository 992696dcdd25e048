"""Train one classifier. It never receives the test rows."""

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.learn.classes import get_classes, get_labels
from eprsteer.learn.folds import TEST_FOLD, list_training_subsets, select_nested_subset
from eprsteer.learn.protocols import load_model, select_input_variable
from eprsteer.learn.rows import RowReader
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    reference, seed = job.references["model"], int(job.wildcards["seed"])
    model = load_model(
        reference, job.references.values(), job.settings.get("entry", {}).get("input", "vector")
    )
    with job.open("features") as features:
        fold, labels, class_count = features["fold"].values, get_labels(features), len(get_classes(features))
        rows = np.flatnonzero(fold != TEST_FOLD)
        if "rows" in job.wildcards:  # a point of the learning curve, whose rows all models share
            rng = np.random.default_rng([job.settings["seed"], seed])
            rows = rows[select_nested_subset(labels[rows], int(job.wildcards["rows"]), rng)]
        # Further seeds and the learning curve need only the model on all their rows.
        subsets = list_training_subsets(fold[rows], cross_validate=not seed and "rows" not in job.wildcards)
        reader = RowReader(select_input_variable(model, features), rows, job.settings["chunk_size"])
        is_streamed = getattr(model, "STREAMS", False) and len(rows) > reader.chunk_size
        trained = model.fit(
            reader if is_streamed else reader[np.arange(len(rows))],
            labels[rows].astype(bool if class_count == 2 else np.int64),
            subsets,
            job.settings | {"class_count": class_count},
            job.rng(),
        )
    if not isinstance(trained, xr.Dataset):
        raise InputError(f"fit of {reference} must return an xarray.Dataset, got {type(trained).__name__}")
    attributes = {
        "estimator": reference,
        "code": "\n".join(x for role, x in job.references.items() if not role.endswith("adapter")),
        "feature_function": features.attrs["function"],
        "state_size": features.attrs.get("state_size", 4),
        "task": "steering" if class_count == 2 else "hierarchy",
        "member_count": len(subsets),
        "training_row_count": len(rows),
    }
    job.save("model", trained.assign_attrs(attributes))
