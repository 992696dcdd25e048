"""Write tables as CSV."""

import os
import re

import pandas as pd

from eprsteer.atomic import write_atomically

_FORMULA = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?$)(\s*[=+\-@]|[\t\r])")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table atomically. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    texts = {
        name: column.map(_escape_formula) for name, column in table.items() if column.dtype.kind not in "biuf"
    }
    with write_atomically(path) as temporary:
        table.assign(**texts).to_csv(temporary, index=False, lineterminator="\n")
