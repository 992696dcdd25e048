"""Rows of cells, and the record of which cells were used."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from eprsteer.errors import InputError
from eprsteer.formats.limits import MAX_COLUMNS
from eprsteer.formats.numbers import parse_number

UNCACHED_FORMULA = "#FORMULA!"  # parses as NaN, like a spreadsheet's error values
ALL_CELLS = -1  # the bit mask of a whole row
_MAX_LISTED = 40


@dataclass(eq=False, slots=True)
class Row:
    line: int
    cells: list[str]
    values: list[complex | None]  # None where the cell is blank or holds text
    unit: str = "line"  # or "row" in a workbook and "entry" in JSON
    is_comment: bool = False
    used: int = 0  # bit k is set once cell k has been used
    repeat_count: int = 1  # the number of rows that were merged into this one

    @property
    def width(self) -> int:
        """The number of cells, without trailing blank ones."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    @property
    def number_mask(self) -> tuple[bool, ...]:
        return tuple([value is not None for value in self.values])

    @property
    def number_count(self) -> int:
        return len(self.values) - self.values.count(None)

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))

    def get_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def get_number(self, index: int) -> complex:
        """Return the finite number in a cell."""
        value = self.values[index] if index < len(self.values) else None
        if value is None or value - value != 0:
            causes = {"": "a blank cell", UNCACHED_FORMULA: "a formula without a saved value; recalculate it"}
            cause = causes.get(self.get_cell(index), repr(self.get_cell(index)[:40]))
            raise self.make_error(f"expected a finite number in column {index + 1}, found {cause}")
        return value

    def make_error(self, cause: str) -> InputError:
        return InputError(f"{self.unit} {self.line}: {cause}")


def _format_cell(cell: Any) -> str:
    text = "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    # A fourth decimal shows that the point of a binary number is not a thousands separator.
    is_ambiguous = isinstance(cell, float) and text[-4:-3] == "." and "e" not in text
    return text + "0" if is_ambiguous else text.strip().replace("−", "-").replace("–", "-")


def make_row(line: int, cells: Iterable[Any], unit: str = "line") -> Row:
    texts = list(map(_format_cell, cells)) or [""]
    if len(texts) > MAX_COLUMNS:
        raise InputError(f"{unit} {line}: found too many columns; the limit is {MAX_COLUMNS}")
    return Row(line, texts, list(map(parse_number, texts)), unit)


def make_comment(line: int, cells: list[str]) -> Row:
    return Row(line, cells, [None] * len(cells), is_comment=True)


class Block(NamedTuple):
    """Rows that were parsed in bulk."""

    lines: NDArray[Any]
    values: NDArray[Any]  # (rows, number columns), starting with those of the head
    names: list[str]
    skipped: list[Row]  # comments, and a last row of totals


class Tail(Protocol):
    """The unparsed remainder of a long table."""

    @property
    def lines(self) -> range: ...

    def split_rows(self) -> list[Row]: ...

    def parse_block(
        self, head: NDArray[Any], template: Row, numbers: Sequence[int], name: int | None
    ) -> Block | None:
        """Append the columns `numbers` to `head`. Return None unless all rows have the form of `template`."""

    def merge_repeats(self, head: list[Row]) -> list[Row]:
        """Return the first of each set of rows that differ only in an index or a timestamp, with their number."""


@dataclass(eq=False)
class Sheet:
    """The non-blank rows of a text file, a worksheet or a table in a container."""

    rows: list[Row]
    tail: Tail | None = None
    is_hidden: bool = False
    is_fallback: bool = False  # it is selected only if no other variable holds states
    is_bra: bool = False  # a vector in it is the conjugate of a ket
    rounding: float = 0.0  # of entries that were multiplied by a factor
    names: list[str] = field(default_factory=list)  # of the columns, once a header is found

    def count_rows(self) -> int:
        return len(self.rows) + len(self.tail.lines if self.tail else ())

    def copy(self) -> Sheet:
        """Return a copy of the first rows, for a trial that must not mark cells as used."""
        return Sheet([replace(row, cells=[*row.cells], values=[*row.values]) for row in self.rows[:2000]])

    def expand(self) -> None:
        """Split the tail into rows."""
        if self.tail:
            self.rows, self.tail = self.rows + self.tail.split_rows(), None

    def list_ignored(self) -> list[str]:
        """Describe the columns and rows that hold a cell which was not used."""
        assert self.tail is None
        data = [row for row in self.rows if row.used > 0]
        masks = {row.used for row in data}
        columns = []
        for k in range(max((len(row.cells) for row in data), default=0)):
            name = "".join(self.names[k : k + 1])
            is_used = [mask >> k & 1 for mask in masks]
            if not all(is_used) and (name or any(row.get_cell(k) for row in data if not row.used >> k & 1)):
                columns.append("part of " * any(is_used) + describe_column(k, name))
        rows = sorted((row for row in self.rows if not row.used and any(row.cells)), key=lambda row: row.line)
        return columns + list(map(_describe_rows, _group_consecutive(rows)))


def _group_consecutive(rows: list[Row]) -> Iterator[list[Row]]:
    runs = groupby(enumerate(rows), key=lambda item: (item[1].line - item[0], item[1].is_comment))
    return ([row for _, row in run] for _, run in runs)


def _describe_rows(rows: list[Row]) -> str:
    first, last = rows[0], rows[-1]
    content = "a comment" if first.is_comment else repr(first.text[:30]) + ", ..." * (first is not last)
    return f"{first.unit} {first.line}{f' to {last.line}' * (first is not last)} ({content})"


def describe_column(index: int, name: str) -> str:
    return f"column {index + 1}" + f" ({name[:40]})" * bool(name)


def format_list(items: Sequence[str], limit: int = _MAX_LISTED) -> str:
    return ", ".join(items[:limit]) + f" and {len(items) - limit} more" * (len(items) > limit)


def is_total(row: Row) -> bool:
    return any(re.fullmatch(r"(?i)\W*(totals?|sum)\W?(counts)?\W*", cell[:20]) for cell in row.cells)


def split_tokens(row: Row) -> list[str]:
    """Split a row at every delimiter, to recognize data that were typed with the wrong one."""
    return re.findall(r"[^\s,;]+", row.text[:2000])
