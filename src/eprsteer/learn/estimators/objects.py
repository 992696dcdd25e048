"""Traverse and rewrite the objects that an estimator holds."""

import copy
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def iterate_objects(root: Any, is_leaf: Callable[[Any], bool] = lambda _: False) -> Iterator[Any]:
    """Yield `root` and all objects in its containers and attributes, once each. A leaf is not entered."""
    pending, visited = [root], set()
    while pending:
        if id(item := pending.pop()) in visited:
            continue
        visited.add(id(item))
        yield item
        if is_leaf(item) or inspect.isclass(item) or inspect.ismodule(item) or inspect.isroutine(item):
            continue
        if isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list | tuple | set):
            pending += item
        elif isinstance(item, np.ndarray):
            pending += item.flat if item.dtype == object else ()
        else:
            pending += getattr(item, "__dict__", {}).values()


def replace_objects(root: Any, is_replaced: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Any:
    """Return a deep copy of `root`, with `convert(x)` for each `x` that `is_replaced`."""
    memo = {id(x): convert(x) for x in iterate_objects(root, is_replaced) if is_replaced(x)}
    return copy.deepcopy(root, memo) if memo else root
