"""The options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from eprsteer.formats.options import ReadOptions

File = Annotated[Path, typer.Argument(help="Matrices (text, .npy, .npz, .mat, .nc), counts or Pauli means.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace an output even if this command did not write it.")
]
Figure = Annotated[Path | None, typer.Option(help="Draw one state or test into a .png or .pdf file.")]
Out = Annotated[
    list[Path] | None,
    typer.Option("--out", "-o", metavar="<path>", help="Write a .csv or .nc file. May be repeated."),
]


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option for each field of `ReadOptions` that has a help text, passed on as `reading`."""
    offered = [field for field in fields(ReadOptions) if field.metadata]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = ReadOptions(**{field.name: arguments.pop(field.name) for field in offered})
        command(reading=reading, **arguments)

    command_parameters = [each for each in signature(command).parameters.values() if each.name != "reading"]
    added = [
        Parameter(
            field.name,
            Parameter.KEYWORD_ONLY,
            default=typer.Option(field.default, f"--{field.name.replace('_', '-')}", **field.metadata),
            annotation=bool if field.type is bool else str,
        )
        for field in offered
    ]
    with_options.__signature__ = Signature([*command_parameters, *added])  # type: ignore[attr-defined]
    return with_options
