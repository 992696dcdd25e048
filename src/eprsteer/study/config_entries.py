"""The parts of the config that register a user's own models, features, data sets and test families."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, JsonValue, PositiveInt, Tag, model_validator

from eprsteer.formats.options import ReadOptions
from eprsteer.learn.references import iterate_references, normalize_reference
from eprsteer.learn.registry import Entry, Registry
from eprsteer.study.config_base import Section


def _parse_numbers(value: Any) -> Any:
    """Convert text such as 1e-6, which YAML does not read as a number. `--config` passes all nested values as text."""
    if isinstance(value, dict):
        return {key: _parse_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_parse_numbers, value))
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def _validate_model_name(name: str) -> str:
    if name == "predictor":
        raise ValueError("this name is reserved for the study's predictor")
    return name


Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Reference = Annotated[str, AfterValidator(normalize_reference)]
Params = Annotated[dict[str, JsonValue], AfterValidator(_parse_numbers)]


class ModelEntry(Section):
    name: Annotated[Identifier, AfterValidator(_validate_model_name)]
    estimator: Reference
    """A classifier, a torch module or a function that returns one, as file.py:name or by its import path."""
    params: Params = {}
    """Its keyword arguments. For a class with `decide`, they are added to the `settings` of its fit."""
    input: Literal["vector", "matrix"] = "vector"
    """The form of the feature that it takes."""
    passes: PositiveInt | None = None
    """Train with `partial_fit`, in this many passes over chunks of the rows."""

    @model_validator(mode="after")
    def _validate_param_references(self) -> Self:
        list(iterate_references(self.params))
        return self

    def build_entry(self) -> Entry:
        return Entry(self.estimator, self.params, self.model_dump(include={"input", "passes"}))


class FunctionEntry(Section):
    name: Identifier
    function: Reference
    """As file.py:name, or by its import path."""

    def build_entry(self) -> Entry:
        return Entry(self.function)


class DatasetEntry(Section, ReadOptions):  # type: ignore[misc]
    """A file of states, with the reading options of `eprsteer check`, or a function that returns labelled states."""

    name: Identifier
    path: str | None = None
    """A file of states, in which {m} stands for the number of settings. A `function` receives it as `path`."""
    labels: str = "best"
    """`best`, `protocol`, or the name of a column of the file, in which {m} stands for the number of settings."""
    steerable_value: str | None = None
    """The value in that column that means steerable, unless it is true, yes, 1 or steerable."""
    chunk_size: PositiveInt = 10_000
    """States per labelling job."""
    function: Reference | None = None
    """As file.py:name, or by its import path."""
    params: Params = {}
    """Keyword arguments of the function."""
    source: str | None = None
    """Whom to credit for the states."""
    license: str | None = None
    """An SPDX identifier or a URL. Without one, the export is marked as not for redistribution."""

    @property
    def has_label_column(self) -> bool:
        return self.labels not in ("best", "protocol")

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        self.__post_init__()
        if not (self.path or self.function):
            raise ValueError("give a `path` or a `function`")
        if self.function:
            unused = self.model_fields_set - {"name", "path", "function", "params", "source", "license"}
        else:
            unused = {"params", "uncertainty", "drift", *["steerable_value"] * (not self.has_label_column)}
        if names := sorted(unused & self.model_fields_set):
            kind = "a function" if self.function else f"a file with labels: {self.labels}"
            raise ValueError(f"{', '.join(names)} cannot apply to {kind}")
        return self

    def build_entry(self) -> Entry:
        reference = self.function or "eprsteer.learn.splitting"
        return Entry(reference, self.params, self.model_dump(exclude={"name", "function", "params"}))


type Item = str | ModelEntry | FunctionEntry | DatasetEntry
# Selects one branch of the union, so that an invalid item gets one error message.
_BY_TYPE = Discriminator(lambda item: "name" if isinstance(item, str) else "entry")
type NameOr[T] = Annotated[Annotated[str, Tag("name")] | Annotated[T, Tag("entry")], _BY_TYPE]


def list_names(items: Iterable[Item]) -> list[str]:
    return [item if isinstance(item, str) else item.name for item in items]


def extend_registry(registry: Registry, items: list[Item]) -> Registry:
    """Return `registry` with the entries among `items`, and raise if another item names no entry."""
    for item in items:
        if not isinstance(item, str):
            registry = registry.register(item.name, item.build_entry())
        if isinstance(item, DatasetEntry) and item.has_label_column:
            registry = registry.register(f"{item.name}_audited", item.build_entry())
    for name in list_names(items):
        registry.get_entry(name)
    return registry
