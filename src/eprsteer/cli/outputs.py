"""Validate and write the output files of commands.

Without --force, a command overwrites only its own kind of output. A failed write does not affect the other outputs.
"""

import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from eprsteer.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_HEADER_BYTES = 2**16  # larger than any template
# The Creator metadata of PNG and PDF files. A document that embeds one of the figures has other creators too.
_CREATOR = re.compile(rb"Creator(?:\0| ?\()(eprsteer check|eprsteer test|)")


class OutputSignature(NamedTuple):
    """The features that distinguish a command's outputs from other files."""

    command: str
    table: bytes  # a regular expression for the start of its CSV files
    variables: set[str]  # present in all of its netCDF files

    @property
    def creator(self) -> str:
        """The Creator metadata of the command's figures."""
        return f"eprsteer {self.command}"

    def matches_file(self, path: Path, suffix: str) -> bool:
        if suffix == ".csv":
            with path.open("rb") as file:
                return bool(re.match(self.table, file.read(_HEADER_BYTES)))
        if suffix != ".nc":
            return set(_CREATOR.findall(path.read_bytes())) == {self.creator.encode()}
        from eprsteer.results.netcdf import load

        try:
            stored = load(path)
            return self.variables <= set(stored.variables) or stored.attrs.get("command") == self.command
        except InputError:
            return False


CHECK = OutputSignature("check", rb"state,steerer,verdict,", {"verdict", "recipe_settings"})
PREDICT = OutputSignature(
    "predict",
    rb"state,(name,)?(estimated_settings|m,steerable,score|estimated_level),",
    {"steerable", "repair"},
)
TEST = OutputSignature("test", rb"steerer,verdict,p_value,", {"verdict", "p_value"})
# Matches only an empty template: one with counts is the user's data, and must not be overwritten.
TEMPLATE = OutputSignature(
    "check --template", rb"\w*setting,\w*outcome,.*,share\n(([^,\n]*,){5},,.*\n)*\Z", set()
)


def validate_outputs(
    signature: OutputSignature,
    paths: Iterable[Path],
    suffixes: tuple[str, ...],
    inputs: Iterable[str | Path | None],
    force: bool,
) -> None:
    """Raise InputError, before any computation, for a path that is unwritable or would overwrite other data."""
    existing = [path for path in inputs if path and Path(path).exists()]
    for path in paths:
        if (suffix := path.suffix.lower()) not in suffixes:
            raise InputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
        if path.exists():
            if not path.is_file():
                raise InputError(
                    f"cannot write {path}: it is {'a directory' if path.is_dir() else 'not a regular file'}"
                )
            if any(map(path.samefile, existing)):
                raise InputError(f"cannot write {path}: it is the input")
            if not (force or path.stat().st_size == 0 or signature.matches_file(path, suffix)):
                message = f"{path} exists, and is not an output of `{signature.creator}`"
                raise InputError(f"{message}. Choose another name, or replace it with --force")
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_each(paths: Iterable[Path], write: Callable[[Path], None]) -> tuple[list[Path], list[str]]:
    """Call `write` on each path. Return the paths that were written, and the error messages of the others."""
    written, failures = [], []
    for path in paths:
        try:
            write(path)
            written.append(path)
        except OSError as error:
            failures.append(str(error))
    return written, failures


def write_result(
    signature: OutputSignature,
    result: xr.Dataset,
    build_table: Callable[[xr.Dataset], pd.DataFrame],
    plot_figure: Callable[[xr.Dataset], Figure] | None,
    path: Path,
) -> None:
    """Write `result` as netCDF, as a table or as a figure, depending on the suffix of `path`."""
    from eprsteer.results.netcdf import save
    from eprsteer.results.tables import write_csv

    if path.suffix.lower() == ".nc":
        save(result, path)
    elif path.suffix.lower() == ".csv":
        write_csv(build_table(result), path)
    else:
        from eprsteer.plots.style import save_figure

        assert plot_figure
        save_figure(plot_figure(result), path, signature.creator)
