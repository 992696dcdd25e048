"""The parts of the config that name a user's own files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from eprsteer.formats.options import ReadOptions
from eprsteer.study.config_base import Name, Section


class NamedFile(Section):
    """A user's file, given as a mapping or as a bare path."""

    path: str
    name: Name
    """The name of the results; by default the stem of `path`."""

    @model_validator(mode="before")
    @classmethod
    def _set_default_name(cls, entry: Any) -> Any:
        entry = {"path": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, Mapping):
            return entry
        return {"name": re.sub(r"\W", "_", Path(str(entry.get("path"))).stem), **entry}


def _validate_unique_names(files: list[NamedFile]) -> list[NamedFile]:
    if len({each.name for each in files}) < len(files):
        raise ValueError("two files would share their results: give one a `name`")
    return files


UniqueNames = AfterValidator(_validate_unique_names)


class LabFile(NamedFile, ReadOptions):  # type: ignore[misc]
    """A file of states, with the options of `eprsteer check`."""

    settings: Annotated[int, Field(ge=2, le=16)] | None = None

    @model_validator(mode="after")
    def _validate_read_options(self) -> Self:
        self.__post_init__()
        return self


class CheckedFile(LabFile):  # type: ignore[misc]
    prove: bool = False


class Imperfections(Section):
    """The trusted party's tolerances. Without a value, the default of `eprsteer test` applies."""

    misalignment: Annotated[float, Field(ge=0)] | None = None
    detector_ratio: Annotated[float, Field(ge=1)] | None = None


class PlannedFile(LabFile, Imperfections):  # type: ignore[misc]
    """One state, for `eprsteer check --efficiency`."""

    efficiency: Annotated[float, Field(gt=0, le=1)] = 1
    steerer: Literal["alice", "bob"] = "alice"
    directions: list[tuple[float, float, float]] | str | None = None
    """The trusted party's fixed axes."""


class TestedFile(NamedFile, Imperfections):
    """The counts of a steering experiment, with the options of `eprsteer test`."""

    recipe: str | None = None
    steerer: Literal["alice", "bob"] | None = None
    confidence: Annotated[float, Field(gt=0, lt=1)] | None = None
    setting_probabilities: list[float] | str | None = None


class Check(Section):
    files: Annotated[list[CheckedFile], UniqueNames] = []
    chunk_size: PositiveInt = 2000
    """States per job."""
