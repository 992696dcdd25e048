"""The `Model` for anything with scikit-learn's `fit` and `predict`, and for torch modules."""

import random
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils._param_validation import InvalidParameterError

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.learn.estimators.construction import create_estimator, seed_estimator
from eprsteer.learn.estimators.persistence import deserialize_estimator, serialize_estimator
from eprsteer.learn.protocols import TORCH_ADAPTER, Predictions
from eprsteer.learn.references import load_reference
from eprsteer.learn.rows import Rows, get_chunk_size, split_indices

_ROUND_TRIP_ROWS = 256
_MIN_AGREEMENT = 0.98  # a net that was trained on a GPU rounds differently on the CPU


def _seed_global_generators(seed: int) -> None:
    """A user's code may draw from these."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@dataclass
class EstimatorModel:
    reference: str
    code: list[str]  # the references whose definitions a stored estimator may use
    INPUT: str
    STREAMS = True
    _loaded: tuple[xr.Dataset, list[Any]] | None = field(default=None, init=False)

    def _fit_member(
        self, x: Rows, y: Ints, rows: Ints, settings: dict[str, Any], rng: np.random.Generator
    ) -> tuple[Any, type]:
        """Return an estimator that is fitted on `rows`, and the dtype of its input."""
        _seed_global_generators(seed := int(rng.integers(2**31)))
        sizes = {"feature_count": int(np.prod(x.shape[1:])), "class_count": settings["class_count"]}
        had_torch = "torch" in sys.modules
        estimator = create_estimator(self.reference, settings["entry"]["params"], sizes)
        x_type, y_type = np.float64, np.int64
        if torch := sys.modules.get("torch"):
            if not had_torch:  # the constructor imported it, and so drew from an unseeded generator
                _seed_global_generators(seed)
                estimator = create_estimator(self.reference, settings["entry"]["params"], sizes)
            if isinstance(estimator, torch.nn.Module) and not hasattr(estimator, "fit"):
                return load_reference(TORCH_ADAPTER).fit_module(estimator, x, y, rows, settings, rng), x_type
            x_type, y_type = load_reference(TORCH_ADAPTER).prepare_skorch_nets(estimator)
        passes = settings["entry"]["passes"]
        for method in ("partial_fit" if passes else "fit", "predict"):
            if not hasattr(estimator, method):
                raise InputError(
                    f"expected a classifier with the method {method}, got {type(estimator).__name__}"
                    + ". Remove `passes`" * (method == "partial_fit")
                )
        seed_estimator(estimator, rng)
        # The rows may be sorted by class, and not every estimator shuffles them.
        for _ in range(passes or 1):
            for chunk in split_indices(rng.permutation(rows), get_chunk_size(x) if passes else len(rows)):
                arrays = x[chunk].astype(x_type, copy=False), y[chunk].astype(y_type)
                estimator.partial_fit(*arrays, classes=np.unique(y)) if passes else estimator.fit(*arrays)
        return estimator, x_type

    def _serialize_member(self, estimator: Any, sample: Floats) -> bytes:
        """Return the stored estimator, after checking that it loads and predicts the same."""
        _seed_global_generators(0)
        expected = np.asarray(estimator.predict(sample))
        if expected.shape != (len(sample),) or (expected.astype(float) % 1).any():
            raise InputError(
                f"predict must return a class for each row, got {expected.flat[:3].tolist()} in an array of "
                f"shape {expected.shape}. Use a classifier"
            )
        try:
            content = serialize_estimator(estimator)
        except (TypeError, ValueError) as error:
            raise InputError(f"skops cannot store the fitted estimator: {error}") from error
        loaded = deserialize_estimator(content, self.code)
        _seed_global_generators(0)
        if np.mean(loaded.predict(sample.astype(float)) == expected) < _MIN_AGREEMENT:
            raise InputError("the stored estimator predicts other classes than the fitted one")
        return content

    def fit(
        self, x: Rows, y: Any, subsets: list[Ints], settings: dict[str, Any], rng: np.random.Generator
    ) -> xr.Dataset:
        sample, contents = x[np.arange(0, len(x), -(-len(x) // _ROUND_TRIP_ROWS))], []
        with add_path_to_errors(self.reference):
            for rows in subsets:
                try:
                    estimator, dtype = self._fit_member(x, y.astype(np.int64), rows, settings, rng)
                except InvalidParameterError as error:
                    raise InputError(str(error)) from None
                contents.append(self._serialize_member(estimator, sample.astype(dtype)))
        sizes = np.array(list(map(len, contents)))
        return xr.Dataset(
            {
                "skops": ("byte", np.frombuffer(b"".join(contents), np.uint8)),
                "start": ("member", np.cumsum(sizes) - sizes),
                "stop": ("member", np.cumsum(sizes)),
            },
            attrs={"input": self.INPUT},
        )

    def _load_members(self, trained: xr.Dataset) -> list[Any]:
        if self._loaded is None or self._loaded[0] is not trained:
            spans = map(slice, trained["start"].values, trained["stop"].values, strict=True)
            content = trained["skops"].values
            self._loaded = trained, [deserialize_estimator(content[x].tobytes(), self.code) for x in spans]
        return self._loaded[1]

    def decide(self, model: xr.Dataset, x: Floats) -> Any:
        return np.array([np.asarray(member.predict(x)) for member in self._load_members(model)])

    def compute_outputs(self, model: xr.Dataset, x: Floats) -> Predictions:
        """The score is the estimator's decision function, or else the probability of steering less 1/2."""
        last, score, probability = self._load_members(model)[-1], None, None
        if hasattr(last, "predict_proba"):
            values = np.asarray(last.predict_proba(x), float)
            classes = np.asarray(getattr(last, "classes_", range(values.shape[1])), int)
            probability = np.zeros((len(x), classes.max() + 1))
            probability[:, classes] = values
            score = probability[:, 1] - 0.5
        if hasattr(last, "decision_function"):
            score = last.decision_function(x)
        return Predictions(self.decide(model, x), score, probability)
