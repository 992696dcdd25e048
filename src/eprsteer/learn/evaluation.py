"""Apply a trained classifier to its data set and to the test families."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from eprsteer.learn.classes import get_classes, get_labels
from eprsteer.learn.folds import TEST_FOLD
from eprsteer.learn.inference import apply_model
from eprsteer.learn.scores import load_test_rows, score_dataset, score_families


def evaluate_model(
    references: Mapping[str, str],
    trained: xr.Dataset,
    features: xr.Dataset,
    families: xr.Dataset | None,
    m: int,
) -> xr.Dataset:
    """Return the accuracy on each `test`, and the predictions of the model that was fitted to all training rows.

    Along `row`, the data set's test rows, those are `predicted` and, if the model has them, `score` and
    `probability`. Along `state`, the families' states, they are `steerable`.
    """
    if trained.attrs["member_count"] == 1:  # only the fold models are scored on training rows
        features = load_test_rows(features)
    fold, output = features["fold"].values, apply_model(references, trained, features)
    rows = score_dataset(output["label"].values, get_labels(features), fold)
    result = output.isel(member=-1, state=fold == TEST_FOLD, drop=True).rename(state="row", label="predicted")
    if families is not None:
        steerable = apply_model(references, trained, families)["label"].values == 1
        rows += score_families(steerable, families, m)
        result["steerable"] = "state", steerable[-1]
    scores = pd.DataFrame(rows).set_index("test").to_xarray()
    return result.assign(scores.data_vars).assign_coords({"class": list(get_classes(features))})
