"""Store a fitted estimator in skops's format, which lists every class and function that loading would use."""

import io
import json
import re
import sys
import zipfile
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from eprsteer.errors import InputError
from eprsteer.learn.estimators.objects import iterate_objects
from eprsteer.learn.estimators.trust import list_trusted_names
from eprsteer.learn.protocols import TORCH_ADAPTER
from eprsteer.learn.references import USER_MODULE_PREFIX, load_reference

_TORCH_COMPATIBILITY = "sklearn.externals.array_api_compat.torch"


@cache
def _import_skops() -> Any:
    """skops imports all of scikit-learn. One unused module there imports torch, which takes seconds and 500 MB."""
    module = sys.modules.setdefault(_TORCH_COMPATIBILITY, None)  # type: ignore[arg-type]
    try:
        import skops.io
    finally:
        if module is None:
            del sys.modules[_TORCH_COMPATIBILITY]
    return skops.io


def _normalize_archive(content: bytes) -> bytes:
    """Compress a skops archive, and replace its memory addresses and dates, so that a re-run gives the same bytes."""
    identifiers: dict[int, int] = {}
    names: dict[str, str] = {}

    def renumber_node(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node and isinstance(node.get("__id__"), int):
            node["__id__"] = identifiers.setdefault(node["__id__"], len(identifiers) + 1)
        if "__loader__" in node and isinstance(name := node.get("file"), str):
            node["file"] = names.setdefault(name, f"{len(names)}.{name.rpartition('.')[2]}")
        return node

    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as target:
        schema = json.dumps(json.loads(source.read("schema.json"), object_hook=renumber_node))
        target.writestr(zipfile.ZipInfo("schema.json"), schema, zipfile.ZIP_DEFLATED, 1)
        for old, new in names.items():
            target.writestr(zipfile.ZipInfo(new), source.read(old), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def serialize_estimator(estimator: Any) -> bytes:
    if "torch" in sys.modules:
        estimator = load_reference(TORCH_ADAPTER).convert_to_arrays(estimator)
    return _normalize_archive(_import_skops().dumps(estimator))


def _validate_trees(estimator: Any) -> None:
    """scikit-learn follows the indices in a tree's nodes without checking their bounds."""
    for item in iterate_objects(estimator):
        match type(item).__module__, type(item).__name__:
            case "sklearn.tree._tree", "Tree":
                children, features = [item.children_left, item.children_right], item.feature
                is_split, feature_count = item.children_left != -1, item.n_features
            case "sklearn.ensemble._hist_gradient_boosting.predictor", "TreePredictor":
                children, features = [item.nodes["left"], item.nodes["right"]], item.nodes["feature_idx"]
                is_split, feature_count = item.nodes["is_leaf"] == 0, np.inf
            case _:
                continue
        nodes = np.flatnonzero(is_split)
        has_children = all(((nodes < x[nodes]) & (x[nodes] < len(is_split))).all() for x in children)
        has_features = ((features[nodes] >= 0) & (features[nodes] < feature_count)).all()
        if not (len(is_split) and has_children and has_features):
            raise InputError("the model is damaged: an index in one of its trees is out of range")


def deserialize_estimator(content: bytes, code: Iterable[str]) -> Any:
    """Load an estimator, unless it names a class or function that neither we nor the caller's `code` vouch for."""
    try:
        names = _import_skops().get_untrusted_types(data=content)
    except (zipfile.BadZipFile, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the model's estimator is damaged: {error}") from error
    has_tensors = any(name.startswith(("torch.", TORCH_ADAPTER)) for name in names)
    torch_adapter = load_reference(TORCH_ADAPTER) if has_tensors else None
    trusted = list_trusted_names(names, code)
    if untrusted := sorted({*names} - {*trusted}):
        listed = ", ".join(re.sub(rf"^{USER_MODULE_PREFIX}(.+)\.", r"\1.py:", name) for name in untrusted)
        raise InputError(
            f"the model uses {listed}, and a model file runs no code by itself. It may use scikit-learn's "
            "estimators, torch's layers, and the top-level classes and functions of the files in `code`"
        )
    estimator = _import_skops().loads(content, trusted=trusted)
    _validate_trees(estimator)
    return torch_adapter.convert_to_tensors(estimator) if torch_adapter else estimator
