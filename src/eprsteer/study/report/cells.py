"""Numbers as the text of table cells, and the width that a table needs."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

import pandas as pd

_SIGNIFICANT_DIGITS = 6
_FLOAT = re.compile(r"-?\d+(\.\d+(e[+-]?\d+)?|e[+-]?\d+)")
_TEXT_COLUMNS = {"name", "file", "state"}
_WORDS = {"True": "yes", "False": "no", "inf": "∞", "-inf": "−∞"}
_UPPER_BOUNDS = re.compile("upper|bound|p_value|log10_p|visibility")
_WRAP_WIDTH = 22  # characters; a longer cell can wrap to this width


def format_decimals(values: pd.Series, decimals: int) -> pd.Series:
    """NaN becomes an empty cell, and a value that rounds to zero has no sign."""
    cells = ["" if pd.isna(value) else f"{value:z.{decimals}f}".replace("-", "−") for value in values]
    return pd.Series(cells, values.index, dtype=str)


def format_estimates(table: pd.DataFrame, column: str, decimals: int) -> pd.Series:
    """Return `column` with the interval of the columns `low` and `high`."""
    value, low, high = (format_decimals(table[name], decimals) for name in (column, "low", "high"))
    return value + " (" + low + ", " + high + ")"


def format_seed_means(table: pd.DataFrame) -> pd.Series:
    """Return `accuracy`, with `seed_spread` where there are several seeds."""
    spread = format_decimals(table["seed_spread"], 2)
    return format_decimals(table["accuracy"], 2) + (" ± " + spread).where(spread != "", "")


def format_p_values(values: pd.Series) -> pd.Series:
    return pd.Series(["< 0.0001" if p < 1e-4 else f"{p:.2g}" for p in values], values.index, dtype=str)


def format_cell(cell: str, column: str) -> str:
    """Round a float in a CSV cell to six significant digits. A bound is rounded outwards, so that it stays true."""
    if column in _TEXT_COLUMNS:
        return cell
    if not _FLOAT.fullmatch(cell):
        return _WORDS.get(cell, cell)
    rounding = (
        ROUND_FLOOR
        if "lower" in column
        else ROUND_CEILING
        if _UPPER_BOUNDS.search(column)
        else ROUND_HALF_EVEN
    )
    value = float(Context(_SIGNIFICANT_DIGITS, rounding).create_decimal(cell))
    return f"{value:z.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:z.{_SIGNIFICANT_DIGITS}g}"


def _estimate_cell_width(cell: str) -> int:
    """A cell that has line breaks is not wrapped further."""
    return max(map(len, cell.splitlines())) if "\n" in cell else min(len(cell), _WRAP_WIDTH)


def estimate_width(table: pd.DataFrame) -> int:
    """Return the least width in characters at which a table of text is readable, with wrapped headers."""
    width = 0
    for name, cells in zip(table.columns, table.to_numpy().T, strict=True):
        header_words = re.split("[ _]", str(name))
        width += 2 + max([*map(len, header_words), *map(_estimate_cell_width, map(str, cells))])
    return width
