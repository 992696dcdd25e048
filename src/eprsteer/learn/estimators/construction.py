"""Create an unfitted estimator from a config's reference and params."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from eprsteer.errors import InputError
from eprsteer.learn.protocols import call_with_optional
from eprsteer.learn.references import is_reference, load_reference


def _resolve_param(value: Any, sizes: dict[str, int]) -> Any:
    """Replace references with their objects, and {estimator, params} or an estimator's class with an instance."""
    if isinstance(value, list):
        return [_resolve_param(item, sizes) for item in value]
    if isinstance(value, dict):
        if value.keys() - {"params"} == {"estimator"} and is_reference(value["estimator"]):
            return create_estimator(value["estimator"], value.get("params", {}), sizes)
        return {key: _resolve_param(item, sizes) for key, item in value.items()}
    if not is_reference(value):
        return value
    target = load_reference(value)
    return target() if inspect.isclass(target) and issubclass(target, BaseEstimator) else target


def create_estimator(reference: str, params: dict[str, Any], sizes: dict[str, int]) -> Any:
    """Call a class or function with `params`, and with the `sizes` that it names. An instance is cloned."""
    target, keywords = load_reference(reference), {k: _resolve_param(x, sizes) for k, x in params.items()}
    if inspect.isclass(target) or inspect.isroutine(target):
        return call_with_optional(target, (), sizes, **keywords)
    if not hasattr(target, "set_params"):
        raise InputError(
            f"{reference} is an instance of {type(target).__name__}: name its class, or a function that returns it"
        )
    try:
        return clone(target).set_params(**keywords)
    except ValueError as error:
        raise InputError(f"{reference}: {error}") from None


def seed_estimator(estimator: Any, rng: np.random.Generator) -> None:
    """Set each `random_state` that is None, in the estimator and in its parts."""
    if hasattr(estimator, "get_params"):
        keys = [k for k, x in estimator.get_params().items() if k.endswith("random_state") and x is None]
        if keys:
            estimator.set_params(**{key: int(rng.integers(2**31)) for key in sorted(keys)})
