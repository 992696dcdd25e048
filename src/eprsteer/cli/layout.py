"""Pieces of the commands' summaries. They are plain text, so users' text is never read as markup."""

import textwrap
from decimal import Context
from itertools import zip_longest
from pathlib import Path

import xarray as xr

from eprsteer.results import parts

_WIDTH = 100


def escape_control_characters(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def wrap_paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        escape_control_characters(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def align_columns(rows: list[list[str]], indent: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return [
        escape_control_characters(indent + "  ".join(map(str.rjust, row, widths, strict=False)))
        for row in rows
    ]


def format_fixed(value: float, decimals: int = 4) -> str:
    return f"{value:z.{decimals}f}"


def format_bound(value: float, rounding: str) -> str:
    """To two digits, in the direction in which it stays a bound."""
    return f"{float(Context(prec=2, rounding=rounding).create_decimal(value)):g}"


def format_heading(result: xr.Dataset, file: str) -> list[str]:
    """The file, and how it was read."""
    count = result.sizes["state"]
    return [
        escape_control_characters(f"{file}: {count} state{'s' * (count > 1)}"),
        *map(wrap_paragraph, result.attrs["notes"].split("\n")),
    ]


def format_repair_note(result: xr.Dataset) -> str:
    repair = result["repair"].values
    repaired_count = int((repair > 1e-12).sum())
    if not repaired_count:
        return "Repair: none needed."
    target = "the state that fits best" if parts.COVARIANCE.is_declared_in(result) else "the nearest state"
    if len(repair) == 1:
        return f"Repair: moved by {repair[0]:.2g} (Frobenius norm) to {target}."
    worst_index = result["state"].values[repair.argmax()]
    size = f"{repair.max():.2g} (Frobenius norm; state {worst_index})"
    return f"Repair: {repaired_count} moved to {target}, by at most {size}."


def format_written_paths(paths: list[Path]) -> list[str]:
    return [escape_control_characters(f"Wrote {', '.join(map(str, paths))}.")] if paths else []
