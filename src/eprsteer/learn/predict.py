"""The public call for fast estimates."""

import json
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import xarray as xr

from eprsteer.errors import InputError
from eprsteer.learn.featurize import compute_states_feature, get_feature_registry
from eprsteer.learn.inference import compute_predictions, get_model_classes, join_predictions
from eprsteer.learn.predictor.infer import estimate_visibility
from eprsteer.learn.predictor.shipped import SHIPPED_WEIGHTS
from eprsteer.learn.protocols import ESTIMATOR_ADAPTER, Model, load_model, select_input
from eprsteer.learn.references import load_reference, split_reference
from eprsteer.learn.registry import MODELS, Registry
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import Result
from eprsteer.results.netcdf import load
from eprsteer.states.batch import parse_oriented_states
from eprsteer.states.settings import FEW_SETTINGS

NOTE = "An estimate by a trained model, not a proof. Use classify or `eprsteer check` for a verdict."

_CHUNK_SIZE = 1024

type PathLike = str | os.PathLike[str]


@cache
def _load_shipped_weights() -> xr.Dataset:
    return load(SHIPPED_WEIGHTS)


def _apply_predictor(weights: xr.Dataset, rho: Any, steerer: str) -> xr.Dataset:
    visibility, steerable = estimate_visibility(weights, parse_oriented_states(rho, steerer))
    result = Result(
        {"visibility": (("state", "m"), visibility), "steerable": (("state", "m"), steerable)},
        coords={"m": FEW_SETTINGS},
    )
    return kinds.PREDICT.declare(result)


def _resolve_stored_reference(registry: Registry, name: str, stored: Any, code: list[str]) -> str:
    """Return the code for a name in a model file: a built-in entry, or an object in one of the caller's `code`."""
    if stored is None:  # files of earlier releases have only the name
        return registry.get_entry(name).reference
    if (reference := str(stored)) in {entry.reference for entry in registry.entries.values()}:
        return reference
    module, attribute = split_reference(reference)
    # The caller's path is the one that is loaded. A file may have moved, so its name suffices.
    matches = [each for each in code if each == module] or [
        each for each in code if module.endswith(".py") and Path(each).name == Path(module).name
    ]
    if not matches:
        raise InputError(
            f"the {registry.kind} {name!r} needs the code in {module}, and a model file runs no code by itself. "
            f"If you trust that code, pass code={module!r} (--code on the command line)."
        )
    return f"{matches[0]}:{attribute}" if attribute else matches[0]


def _load_classifier(trained: xr.Dataset, name: str, code: list[str]) -> tuple[Model, xr.Dataset]:
    """Return the code of a trained model, and the part of its file that the last member needs."""
    if "skops" not in trained:
        reference = _resolve_stored_reference(MODELS, name, trained.attrs.get("estimator"), code)
        return load_model(reference), trained
    # An estimator of these libraries is rebuilt from trusted classes, whatever its reference names.
    for reference in str(trained.attrs.get("code", "")).splitlines():
        if not re.fullmatch(r"(sklearn|skorch|torch|numpy|scipy)(\.\w+)*:\w+", reference):
            _resolve_stored_reference(MODELS, name, reference, code)
    model = load_reference(ESTIMATOR_ADAPTER)(name, code, trained.attrs["input"])
    return model, trained.isel(member=[-1]).assign_attrs(member_count=1)


def _apply_classifier(
    trained: xr.Dataset, wildcards: dict[str, str], rho: Any, steerer: str, code: list[str]
) -> xr.Dataset:
    model, trained = _load_classifier(trained, wildcards["model"], code)
    size = 9 if trained.attrs.get("state_size") == 9 else 4
    feature = _resolve_stored_reference(
        get_feature_registry(size), wildcards["feature"], trained.attrs.get("feature_function"), code
    )
    x = select_input(model, compute_states_feature(feature, rho, size, steerer))
    # The first row runs alone, so that the threads share one loaded estimator.
    compute_predictions(model, trained, x[:1])
    parts = map_chunks(
        lambda rows: compute_predictions(model, trained, x[rows]), len(x), _CHUNK_SIZE, "predict"
    )
    predictions = join_predictions(parts, get_model_classes(trained))
    label = predictions["label"].values[-1]  # the last member was trained on all training rows
    attributes = {key: wildcards[key] for key in ("model", "feature", "dataset")}
    if "score" not in predictions:
        levels = Result({"level": ("state", predictions["class"].values[label])}, attrs=attributes)
        return kinds.PREDICT_LEVEL.declare(levels)
    result = Result(
        {"steerable": ("state", label == 1), "score": predictions["score"]},
        coords={"m": int(wildcards["m"])},
        attrs=attributes,
    )
    return kinds.PREDICT_MODEL.declare(result)


def _apply_model_file(path: PathLike, rho: Any, steerer: str, code: list[str]) -> xr.Dataset:
    trained = load(path)
    origin = json.loads(trained.attrs.get("provenance", "{}"))
    if origin.get("rule") == "train_predictor":
        return _apply_predictor(trained, rho, steerer)
    if origin.get("rule") == "train_model":
        return _apply_classifier(trained, origin["wildcards"], rho, steerer, code)
    raise InputError(f"{path} is not a trained model: take a file from a study's directory models/")


def predict(
    rho: Any,
    *,
    steerer: str = "alice",
    model: PathLike | None = None,
    code: PathLike | Sequence[PathLike] | None = None,
) -> xr.Dataset:
    """Estimate the best visibility with m = 2..8 settings for states (4, 4) or (n, 4, 4). It is not a proof.

    Returns `visibility` (state, m) and `steerable` (state, m).

    With `model`, the path of a classifier that a study trained, returns its `steerable` (state) for the `m` that it
    was trained on, and its `score` (state), which is positive where it says "steerable". A classifier of the task
    `hierarchy` returns its `level` (state) instead.

    A model file never runs code by itself: if it was trained with your own model or feature, name those files or
    modules in `code`.

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> round(predict(singlet).visibility.sel(m=2).item(), 4)
    0.7071
    """
    modules = [os.fspath(each) for each in ([code] if isinstance(code, str | os.PathLike) else code or [])]
    result = (
        _apply_predictor(_load_shipped_weights(), rho, steerer)
        if model is None
        else _apply_model_file(model, rho, steerer, modules)
    )
    return result.assign_attrs(note=NOTE, steerer=steerer)
