"""Read a column or variable that gives one value for each state of a file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Ints
from eprsteer.errors import InputError
from eprsteer.formats.cells import Sheet, format_list
from eprsteer.formats.limits import MAX_TITLE_ROWS
from eprsteer.formats.registry import load_document
from eprsteer.formats.tree import flatten_tree


def _load_variables(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".nc":
        return dict(flatten_tree("", load_document(path).data))
    from eprsteer.results.netcdf import load

    return {str(name): variable.values for name, variable in load(path).variables.items()}


def _read_sheet_column(sheet: Sheet, name: str, lines: Ints | None) -> NDArray[Any] | None:
    """Return the cells below the header `name` on the states' `lines`, or None if there is no such header."""
    header = next((row for row in sheet.rows[:MAX_TITLE_ROWS] if name in row.cells), None)
    if header is None or sheet.is_hidden:
        return None
    if header.cells.count(name) > 1:
        raise header.make_error(f"the column {name!r} is repeated")
    sheet.expand()
    rows = {row.line: row for row in sheet.rows if row.line > header.line}
    if lines is None or not rows.keys() >= {*lines.tolist()}:
        raise header.make_error(f"the column {name!r} must stand in the table that has a row for each state")
    first = rows[lines[0]]
    # R and pandas may omit the name of the first column.
    index = header.cells.index(name) + (header.unit == "line" and first.width == header.width + 1)
    return np.array([rows[line].get_cell(index) for line in lines.tolist()])


def read_column(path: Path, name: str, state_count: int, lines: Ints | None) -> NDArray[Any]:
    """Return the values (state_count,) of a table's column or a container's variable.

    `lines` are those on which the states start, if they were read from a table.
    """
    variables, matches = _load_variables(path), {}
    for key, value in variables.items():
        if isinstance(value, Sheet):
            if (column := _read_sheet_column(value, name, lines)) is not None:
                matches[key] = column
        elif name in (key, key.rpartition(".")[2]):
            matches[key] = np.squeeze(value)
    if len(matches) > 1 and name not in matches:
        raise InputError(f"the column {name!r} is in each of {format_list(list(matches))}; keep one")
    if not matches:
        sheets = [x for x in variables.values() if isinstance(x, Sheet)]
        names = [cell for x in sheets for row in x.rows[:3] if not row.number_count for cell in row.cells]
        names += [key for key, x in variables.items() if not isinstance(x, Sheet)]
        raise InputError(
            f"it has no column or variable {name!r}; found {format_list([*filter(None, names)]) or 'no names'}"
        )
    values = matches.get(name, next(iter(matches.values())))
    if values.shape != (state_count,):
        raise InputError(
            f"{name} must have one value for each of {state_count} states, got shape {values.shape}"
        )
    return np.asarray(values)
