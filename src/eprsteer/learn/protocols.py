"""What a registered model, feature, data set or test family provides, and calls that validate what it returns."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Bools, Complexes, Floats, Ints
from eprsteer.errors import InputError
from eprsteer.learn.references import load_reference

type Labels = Bools | Ints  # whether steerable, or the indices of the hierarchy's classes
type Truth = dict[tuple[str, int], Floats]

# Loaded by name, so that only the jobs of the models that need them depend on their code.
ESTIMATOR_ADAPTER = "eprsteer.learn.estimators.adapter:EstimatorModel"
TORCH_ADAPTER = "eprsteer.learn.estimators.torch_models"


class Predictions(NamedTuple):
    label: Any  # (member, state), the class indices
    score: Floats | None = None  # (state,), of the last member and for two classes; positive means steerable
    probability: Floats | None = None  # (state, class), of the last member


@runtime_checkable
class Model(Protocol):
    """A module, or a class without arguments. `y` and `decide` have class indices if the task is `hierarchy`.

    An optional `score(model, x)` is positive where `decide` is true. An optional `compute_outputs(model, x)` returns
    `Predictions`, and replaces both. With `STREAMS = True`, `fit` gets a `RowReader` for an `x` above the chunk size.
    """

    INPUT: str  # "vector" or "matrix": which form of the feature is x

    def fit(
        self, x: Any, y: Labels, subsets: list[Ints], settings: dict[str, Any], rng: np.random.Generator
    ) -> xr.Dataset:
        """Train one member on each subset of the rows, and return all members as plain arrays."""

    def decide(self, model: xr.Dataset, x: Floats) -> Labels:
        """Return whether each member calls each state steerable, with the shape (member, state)."""


class Feature(Protocol):
    def __call__(self, rho: Complexes, /) -> Any:
        """Map states (n, 4, 4) to vectors (n, k), or to those and matrices (n, 2, 4, 4). It may also take `rng`.

        To name the components, return a DataFrame or a dict of columns as the vectors.
        """


class DatasetSource(Protocol):
    def __call__(self, m: int, /, **params: Any) -> tuple[Complexes, Bools] | xr.Dataset:
        """Return states and whether `m` settings steer them, or a Dataset with `rho` and `steerable`.

        It may also take `rows_per_class`, the number of rows of each class that the study needs, and `rng`.
        For the task `hierarchy`, `m` is 0, and the labels or the variable `level` hold the names of levels.
        """


class Family(Protocol):
    def __call__(self, size: int, /) -> tuple[Complexes, Truth | Floats]:
        """Return states and, for each (test, m), one value per state: 1 steerable, 0 not, NaN outside the test.

        A bare array of values is one test for all m, with the family's name. It may also take `rng`, and
        `setting_counts`, the values of m that the study may ask for.
        """


def call_with_optional[Result](
    function: Callable[..., Result], arguments: tuple[Any, ...], optional: dict[str, Any], /, **params: Any
) -> Result:
    """Call `function(*arguments, **params)`, with those of the `optional` keywords that its signature names."""
    try:
        signature = inspect.signature(function)
        keywords = {name: value for name, value in optional.items() if name in signature.parameters} | params
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"cannot call {getattr(function, '__name__', function)}: {error}") from None
    return function(*arguments, **keywords)


def load_model(reference: str, code: Iterable[str] = (), input_form: str = "vector") -> Model:
    """Return the `Model` that `reference` names, or an adapter for any other estimator.

    The adapter takes features in `input_form`, and loads stored objects only of the references in `code`.
    """
    target = load_reference(reference)
    if not (inspect.ismodule(target) or hasattr(target, "decide")):
        adapter: Model = load_reference(ESTIMATOR_ADAPTER)(reference, list(code), input_form)
        return adapter
    if not isinstance(target, Model) or target.INPUT not in ("vector", "matrix"):
        raise InputError(f'the model {reference} must have fit, decide, and an INPUT of "vector" or "matrix"')
    return target() if inspect.isclass(target) else target


def select_input_variable(model: Model, features: xr.Dataset) -> xr.DataArray:
    """Return the form of a feature that the model takes, without reading its values."""
    if model.INPUT not in features:
        raise InputError(
            f"the model takes matrices (n, 2, 4, 4), but the feature {features.attrs['function']} returns only "
            "vectors. Return both, or move the feature to `controls`, with the models that take vectors."
        )
    return features[model.INPUT]


def select_input(model: Model, features: xr.Dataset) -> Floats:
    return select_input_variable(model, features).values


def validate_labels_array(labels: Any, shape: tuple[int, ...], source: str) -> Bools:
    """Return `labels` as booleans, or raise unless they are all true or false and have this shape."""
    array = np.asarray(labels)
    if array.shape != shape or not np.isin(array, (0, 1)).all():
        raise InputError(
            f"{source} must return booleans of shape {shape}, true for steerable; got {array.dtype} of shape "
            f"{array.shape}, starting with {array.flat[:3].tolist()}"
        )
    return array.astype(bool)


def _split_component_names(vectors: Any, reference: str) -> tuple[Any, list[str] | None]:
    """Return the vectors as an array, and the names that a DataFrame or a dict gives to their components."""
    if not isinstance(vectors, Mapping | pd.DataFrame):
        return vectors, None
    names, columns = [str(name) for name in vectors], [np.asarray(x) for _, x in vectors.items()]
    if len(set(names)) < len(names) or [len(shape) for shape in {x.shape for x in columns}] != [1]:
        raise InputError(f"the feature {reference} must return columns of one length, with distinct names")
    return np.column_stack(columns), names


def compute_feature(reference: str, rho: Complexes, rng: np.random.Generator) -> xr.Dataset:
    """Return a feature's `vector` with the names of its components, and its `matrix` if it has one."""
    feature: Feature = load_reference(reference)
    result = call_with_optional(feature, (rho,), {"rng": rng})
    vectors, *matrices = result if isinstance(result, tuple) else [result]
    vectors, names = _split_component_names(vectors, reference)
    arrays = [np.asarray(each) for each in (vectors, *matrices)]
    shapes, matrix_shape = [each.shape for each in arrays], (len(rho), 2, *rho.shape[1:])
    if len(shapes[0]) != 2 or shapes[0][0] != len(rho) or shapes[1:] not in ([], [matrix_shape]):
        raise InputError(
            f"the feature {reference} must return vectors ({len(rho)}, k), or those and matrices "
            f"{matrix_shape}; got {' and '.join(map(str, shapes))}"
        )
    if not all(each.dtype.kind in "biuf" and np.isfinite(each).all() for each in arrays):
        raise InputError(f"the feature {reference} must return finite real numbers")
    dimensions = {"vector": ("state", "component"), "matrix": ("state", "complex", "row", "column")}
    variables = {
        name: (dims, each.astype(float, copy=False))
        for (name, dims), each in zip(dimensions.items(), arrays, strict=False)
    }
    names = names or [f"x{index}" for index in range(shapes[0][1])]
    return xr.Dataset(
        variables, coords={"component": names}, attrs={"function": reference, "state_size": rho.shape[1]}
    )
