"""A user's file of states as a data set: exact states in chunks, with the labels of one of its columns."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.formats.cells import format_list
from eprsteer.formats.columns import read_column
from eprsteer.formats.numbers import parse_number
from eprsteer.lab.qudit_input import QuditSample, read_any_sample
from eprsteer.lab.read import ReadOptions, iterate_samples, locate_states
from eprsteer.lab.repair import repair_sample
from eprsteer.learn.classes import HIERARCHY_CLASSES
from eprsteer.results.chunked import READ_SIZE
from eprsteer.results.netcdf import build_states_variable

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "steerable"), True) | dict.fromkeys(
    ("0", "false", "no", "unsteerable", "not_steerable", "non_steerable", "nonsteerable"), False
)


def _normalize_label(value: Any) -> str:
    """Return one spelling for 1, +1 and 1.0, and one for "One-way" and "one_way"."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().lower()
    number = parse_number(text)
    if number is not None and not number.imag:
        return f"{number.real + 0:g}"
    return text.replace("-", "_").replace(" ", "_")


def parse_labels(values: NDArray[Any], is_hierarchy: bool, steerable_value: str | None) -> xr.Dataset:
    """Return a column's values as `steerable` or `level`. Raise for a value whose meaning is not certain."""
    distinct, inverse = np.unique(
        values.astype(str) if values.dtype == object else values, return_inverse=True
    )
    texts = list(map(_normalize_label, distinct))
    meanings: dict[str, Any] = _BOOLEANS
    expected = "true and false, or 1 and 0; for other values, give the one for steerable as `steerable_value`"
    if is_hierarchy:
        meanings, expected = {name: name for name in HIERARCHY_CLASSES}, ", ".join(HIERARCHY_CLASSES)
    elif steerable_value is not None:
        positive = _normalize_label(steerable_value)
        others = [text for text in dict.fromkeys(texts) if text not in (positive, "", "nan", "none")]
        meanings = {positive: True} | dict.fromkeys(others * (len(others) == 1), False)
        expected = f"{steerable_value} and one other value"
    if unknown := [index for index, text in enumerate(texts) if text not in meanings]:
        row = np.isin(inverse, unknown).argmax()
        raise InputError(
            f"state {row} has the label {str(values[row])!r}, and the column holds "
            f"{format_list(list(map(repr, dict.fromkeys(texts))), 6)}; expected {expected}"
        )
    labels = np.array([meanings[text] for text in texts], object if is_hierarchy else bool)[inverse]
    return xr.Dataset({"level" if is_hierarchy else "steerable": ("state", labels)})


def read_labels(
    path: Path, options: ReadOptions, column: str, is_hierarchy: bool, steerable_value: str | None
) -> xr.Dataset:
    """Return the labels of all states in the file, also of those that `options` do not select."""
    indices, lines = locate_states(path, replace(options, select=None))
    with add_path_to_errors(path):
        values = read_column(path, column, len(indices), lines)
        return parse_labels(values, is_hierarchy, steerable_value)


def iterate_states(path: Path, options: ReadOptions, labels: xr.Dataset | None) -> Iterator[xr.Dataset]:
    """Yield chunks with `rho`, `source_row` and the labels. A rounded or measured matrix becomes the nearest state."""
    for sample in iterate_samples(path, options, READ_SIZE):
        rho = repair_sample(replace(sample, lacks_errors=False, errors_skipped=False)).states
        states = xr.Dataset({"rho": build_states_variable(rho), "source_row": ("state", sample.index)})
        states.attrs["notes"] = "\n".join(sample.notes)
        yield states if labels is None else states.assign(labels.isel(state=sample.index).data_vars)


def read_qudit_states(path: Path, options: ReadOptions, dimensions: tuple[int, ...]) -> xr.Dataset:
    """Return the nearest states to a file's matrices of two qudits, as `rho`, with their `source_row`."""
    sample = read_any_sample(path, options, dimensions)
    assert isinstance(sample, QuditSample)
    with add_path_to_errors(path):
        rho = build_states_variable(sample.estimate.repair())
    variables = {"rho": rho, "source_row": ("state", sample.index_in_file)}
    return xr.Dataset(variables, attrs={"notes": "\n".join(sample.notes)})


def count_states(path: Path, options: ReadOptions, dimensions: tuple[int, ...]) -> int:
    if dimensions != (2, 2):
        return read_qudit_states(path, options, dimensions).sizes["state"]
    return len(locate_states(path, options)[0])
