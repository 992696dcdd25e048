"""Apply a trained model of any kind to features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.learn.classes import HIERARCHY_CLASSES, STEERING_CLASSES
from eprsteer.learn.protocols import Model, Predictions, load_model, select_input
from eprsteer.results.chunked import iterate_chunks


def get_model_classes(trained: xr.Dataset) -> tuple[str, ...]:
    return HIERARCHY_CLASSES if trained.attrs.get("task") == "hierarchy" else STEERING_CLASSES


def compute_predictions(model: Model, trained: xr.Dataset, x: Floats) -> Predictions:
    """Return a model's validated predictions, from its optional `compute_outputs` or else from `decide` and `score`."""
    class_count = len(get_model_classes(trained))
    if hasattr(model, "compute_outputs"):
        label, score, probability = model.compute_outputs(trained, x)
    else:
        label, probability = np.asarray(model.decide(trained, x)), None
        score = model.score(trained, x)[-1] if hasattr(model, "score") and class_count == 2 else None
    shape = int(trained.attrs.get("member_count", len(label))), len(x)
    if label.shape != shape or not np.isin(label, range(class_count)).all():
        expected = "booleans" if class_count == 2 else f"class indices below {class_count}"
        raise InputError(
            f"the model {trained.attrs.get('estimator')} must return {expected} of shape {shape}; got "
            f"{label.dtype} of shape {label.shape}, starting with {label.flat[:3].tolist()}"
        )
    score = np.asarray(label[-1] if score is None else score, float) if class_count == 2 else None
    if probability is not None:  # a data set may lack the last classes
        probability = np.pad(probability, ((0, 0), (0, class_count - probability.shape[1])))
    return Predictions(label.astype(np.int8), score, probability)


def join_predictions(parts: list[Predictions], classes: tuple[str, ...]) -> xr.Dataset:
    labels, scores, probabilities = zip(*parts, strict=True)
    variables: dict[str, Any] = {"label": (("member", "state"), np.concatenate(labels, axis=1))}
    if scores[0] is not None:
        variables["score"] = "state", np.concatenate(scores)
    if probabilities[0] is not None:
        variables["probability"] = ("state", "class"), np.concatenate(probabilities)
    return xr.Dataset(variables, coords={"class": list(classes)})


def apply_model(references: Mapping[str, str], trained: xr.Dataset, features: xr.Dataset) -> xr.Dataset:
    """Return `label` (member, state), the index of the predicted class. `features` may be lazy.

    For the last member, the result also has `score` (state) if there are two classes, and `probability`
    (state, class) if the model gives probabilities. `references` are those of the job that trained the model.
    """
    model = load_model(references["model"], references.values(), str(trained.attrs.get("input", "vector")))
    parts = [
        compute_predictions(model, trained, select_input(model, chunk)) for chunk in iterate_chunks(features)
    ]
    return join_predictions(parts, get_model_classes(trained))
