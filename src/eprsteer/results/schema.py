"""The type system of results. `kinds.py` declares the types.

A result is an xarray Dataset. Its attribute `kind` selects a `Kind`, which is made of parts, and its attribute `parts`
lists the optional ones that it has. So a variable that is missing is an error, and never changes what is claimed.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import xarray as xr

from eprsteer.errors import InputError

# Selecting from a result may remove these dimensions, and `check` adds `steerer` to most variables.
BATCH_DIMENSIONS = frozenset({"state", "steerer", "m", "x", "y", "anchor"})


class Role(StrEnum):
    INPUT = "input"  # the data and assumptions that the claims are about
    CERTIFICATE = "certificate"  # evidence for claims
    CLAIM = "claim"  # `verify` checks it
    ESTIMATE = "estimate"  # nothing proves it
    DESCRIPTION = "description"  # text for people


class Variable(NamedTuple):
    role: Role
    dtype: type  # float, int, bool or str
    dims: str  # separated by spaces
    meaning: str

    def has_dimensions(self, array: xr.Variable[Any, Any]) -> bool:
        return set(array.dims) - BATCH_DIMENSIONS == set(self.dims.split()) - BATCH_DIMENSIONS


@dataclass(frozen=True, eq=False)
class Part:
    """Variables that are present together, and that one function checks."""

    name: str
    variables: dict[str, Variable]
    attributes: tuple[str, ...] = ()

    def is_complete_in(self, dataset: xr.Dataset) -> bool:
        return all(
            name in dataset.variables and variable.has_dimensions(dataset.variables[name])
            for name, variable in self.variables.items()
        )

    def is_declared_in(self, result: xr.Dataset) -> bool:
        """For an optional part."""
        return self.name in str(result.attrs.get("parts", "")).split()


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    required: tuple[Part, ...]
    optional: tuple[Part, ...] = ()

    def declare[Dataset: xr.Dataset](self, dataset: Dataset) -> Dataset:
        """Mark a dataset as this kind, with the optional parts that it has now."""
        parts = " ".join(part.name for part in self.optional if part.is_complete_in(dataset))
        return dataset.assign_attrs(kind=self.name, parts=parts)

    def is_kind_of(self, dataset: xr.Dataset) -> bool:
        return str(dataset.attrs.get("kind")) == self.name

    def get_parts(self, result: xr.Dataset) -> list[Part]:
        return [*self.required, *(part for part in self.optional if part.is_declared_in(result))]

    def validate(self, result: xr.Dataset) -> None:
        """Raise unless the result has every declared variable and attribute, and no claim that is undeclared."""
        parts, subject = self.get_parts(result), f"incomplete result of {self.name}"
        for part in parts:
            for name in (name for name in part.attributes if name not in result.attrs):
                raise InputError(f"{subject}: it has no attribute {name!r}")
            for name, variable in part.variables.items():
                if (array := result.variables.get(name)) is None:
                    raise InputError(f"{subject}: it has no variable {name!r}")
                if not variable.has_dimensions(array):
                    expected = tuple(variable.dims.split())
                    raise InputError(
                        f"variable {name!r} must have the dimensions {expected}, not {dict(array.sizes)}"
                    )
                # Masking turns integers and booleans into floats, so any real number will do for those.
                if array.dtype.kind not in ("UOST" if variable.dtype is str else "fiub"):
                    content = "text" if variable.dtype is str else "real numbers"
                    raise InputError(f"variable {name!r} must hold {content}, not {array.dtype}")
        declared = {name for part in parts for name in part.variables}
        for part in self.optional:
            for name in part.variables.keys() & result.variables.keys() - declared:
                if part.variables[name].role is Role.CLAIM:
                    raise InputError(
                        f"{subject}: it claims {name!r}, and its attribute 'parts' lacks {part.name!r}"
                    )
