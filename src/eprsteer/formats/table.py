"""A table of named columns, located among titles and footers. Reading a column marks its cells as used."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.formats.cells import ALL_CELLS, Row, Sheet, describe_column, format_list, is_total, split_tokens
from eprsteer.formats.labels import ERROR_WORDS, extract_stem, normalize_name, parse_label
from eprsteer.formats.numbers import UNITS, Quantity, parse_error, parse_number, parse_quantity

_LABEL_COLUMN = re.compile(r"setting|basis|bases|label|state|proj|pol|pauli|op|obs|meas|alice")
_UNIT_CELL = re.compile(rf"(1 / |/ |counts / )?({UNITS})?|counts?")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(eq=False)
class Column:
    """Entry i is cell `indexes[i]` of `rows[i]`, so a rearranged table still refers to the file's cells."""

    name: str  # "" if the file gives none
    origin: str  # its description in messages
    number: int  # by which an option can select it
    rows: list[Row]
    indexes: list[int]
    texts: list[str]
    is_stacked: bool = False  # it was several columns, one for each outcome or polarization

    @classmethod
    def from_cells(cls, name: str, origin: str, number: int, rows: list[Row], indexes: list[int]) -> Column:
        return cls(name, origin, number, rows, indexes, list(map(Row.get_cell, rows, indexes, strict=True)))

    @cached_property
    def stem(self) -> str:
        return extract_stem(self.name)

    @cached_property
    def quantities(self) -> list[Quantity]:
        return list(map(parse_quantity, self.texts))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds a number, and is not the index of the rows."""
        values = [quantity.value for quantity in self.quantities]
        is_index = values[0] in (0, 1) and all(
            a is not None
            and b in (a + 1, a + max(1, below.line - above.line))  # the rows between may have been merged
            for (a, above), (b, below) in pairwise(zip(values, self.rows, strict=True))
        )
        is_index &= len(values) > 1 and not re.search("dur|expos|dwell|integr|acq", self.stem)
        return not is_index and values.count(None) < len(values)

    @property
    def units(self) -> list[str]:
        """Each cell's own unit, or else the last word of the column's name."""
        return [quantity.unit or normalize_name(self.name).split(" ")[-1] for quantity in self.quantities]

    def take(self, order: Sequence[int]) -> Column:
        rows, indexes, texts = self.rows, self.indexes, self.texts
        return replace(
            self,
            rows=[rows[i] for i in order],
            indexes=[indexes[i] for i in order],
            texts=[texts[i] for i in order],
        )

    def read_texts(self) -> list[str]:
        for row, index in zip(self.rows, self.indexes, strict=True):
            row.used |= 1 << index
        return self.texts

    def read_complex(self) -> list[complex]:
        self.read_texts()
        return list(map(Row.get_number, self.rows, self.indexes, strict=True))

    def read_reals(
        self, meaning: str, low: float = -1e15, high: float = 1e15, allows_lists: bool = False
    ) -> Floats:
        """Return the values, which must be in [low, high]. `meaning` names them in the error."""
        values = []
        for row, index, text in zip(self.rows, self.indexes, self.read_texts(), strict=True):
            value, unit, samples = parse_quantity(text)
            if value is None or not (unit or (samples and allows_lists)):
                value = row.get_number(index)
            if value.imag or not low <= value.real <= high:
                raise row.make_error(f"{text[:40]} cannot be {meaning}, which is in [{low:g}, {high:g}]")
            values.append(value.real)
        return np.array(values)

    def read_inline_errors(self) -> Floats | None:
        """Return the errors of cells that are written as x ± e."""
        errors = np.array([parse_error(text) for text in self.texts])
        return errors if errors.any() else None

    def varies_within(self, groups: Sequence[object]) -> bool:
        values = [
            text if x.value is None else str(x) for text, x in zip(self.texts, self.quantities, strict=True)
        ]
        return len(set(zip(groups, values, strict=True))) > len(set(groups))


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    titles: Sequence[str] = ()  # the text above the header

    @property
    def rows(self) -> list[Row]:
        return self.columns[0].rows

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def numeric(self) -> list[Column]:
        return [column for column in self.columns if column.is_numeric]

    def take(self, order: Sequence[int]) -> Table:
        return Table([column.take(order) for column in self.columns], self.titles)

    def find(self, pattern: str, among: Iterable[Column] | None = None) -> list[Column]:
        """Return the columns, by default the numeric ones, whose stem matches."""
        return [c for c in (self.numeric if among is None else among) if re.fullmatch(pattern, c.stem)]

    def find_errors(self) -> list[Column]:
        """Return the columns that are named as absolute errors."""
        named = [c for c in self.numeric if re.search(rf"\b(?:{ERROR_WORDS})\b", normalize_name(c.name))]
        return [c for c in named if not re.search(r"%|percent|\brel", normalize_name(c.name + c.texts[0]))]

    def find_error_of(self, column: Column, skipped: Column | None = None) -> Column | None:
        """Return the column that is named as the error of `column`, or the next one if it is named "error"."""
        name = "(?:avg|average|mean)?" + re.escape(re.sub("^(avg|average|mean)(?=.)", "", column.stem))
        named_errors = (
            self.find(rf"{name}(?:{ERROR_WORDS})|(?:{ERROR_WORDS}|d|delta)(?:of)?{name}")
            if column.stem
            else []
        )
        following = [c for c in self.numeric if c.number > column.number and c is not skipped][:1]
        error_columns = named_errors + self.find(ERROR_WORDS, set(following) & set(self.find_errors()))
        return next((c for c in error_columns if "%" not in c.name), None)

    def select(self, name: str, option: str) -> Column:
        """Return the numeric column that an option names, or numbers from 1."""
        for normalize in (str, normalize_name, extract_stem):
            if (
                len(matches := [c for c in self.numeric if c.name and normalize(c.name) == normalize(name)])
                == 1
            ):
                return matches[0]
        for column in (column for column in self.numeric if str(column.number) == name):
            return column
        raise InputError(f"{option} {name} is not one column of numbers; choose from {self.describe()}")

    def describe(self, columns: Iterable[Column] | None = None) -> str:
        return format_list([f"{c.number} {c.name[:30]}".strip() for c in columns or self.numeric])

    def validate_unique(self, keys: Iterable[str]) -> None:
        first: dict[str, int] = {}
        for index, (key, row) in enumerate(zip(keys, self.rows, strict=True)):
            if row.repeat_count > 1:
                raise row.make_error(f"{key} is repeated below; give each once, with repeats merged")
            if first.setdefault(key, index) != index:
                line = self.rows[first[key]].line
                raise row.make_error(
                    f"{key} is also on {row.unit} {line}; give each once, with repeats merged"
                )

    def melt(self, groups: list[tuple[str, list[Column]]], key_name: str, keys: list[str]) -> Table:
        """Stack each group of columns into one, with an entry for each of `keys`, which become a column."""
        stacked = {column for _, group in groups for column in group}
        order = np.repeat(np.arange(len(self.rows)), len(keys)).tolist()
        columns = [column.take(order) for column in self.columns if column not in stacked]
        for name, group in groups:
            cells = [(c.rows[i], c.indexes[i]) for i in range(len(self.rows)) for c in group]
            origin = f"the columns {', '.join(c.name for c in group)}"
            rows, indexes = map(list, zip(*cells, strict=True))
            columns.append(replace(Column.from_cells(name, origin, 0, rows, indexes), is_stacked=True))
        header = [Row(0, [], [])] * len(order)
        columns.append(Column(key_name, "the header", 0, header, [0] * len(order), keys * len(self.rows)))
        return Table([replace(c, number=k) for k, c in enumerate(columns, start=1)], self.titles)


def validate_digit_grouping(columns: Iterable[Column]) -> None:
    """Refuse 34,749 and 34.749, unless another number shows that the mark is a decimal one."""
    cells = (cell for column in columns for cell in zip(column.rows, column.texts, strict=True))
    marked = [(row, text) for row, text in cells if "." in text or "," in text]
    if marked and all(_GROUPED_DIGITS.fullmatch(text) for _, text in marked):
        raise marked[0][0].make_error(
            f"{marked[0][1]} could have a thousands separator or a decimal mark; write numbers without "
            "separators, or with other than three decimals"
        )


def fill_blocks(rows: list[Row], index: int) -> None:
    """Repeat a label that is written once for each block of rows, as merged cells leave it."""
    texts = [row.get_cell(index) for row in rows]
    is_repeated = any(a and a == b for a, b in pairwise(texts))
    if texts and texts[0] and not is_repeated and texts.count("") >= max(3, len(texts) / 4):
        for above, row in pairwise(rows):
            if row.unit != "line" and (missing := index + 1 - len(row.cells)) > 0:  # a workbook omits them
                row.cells, row.values = row.cells + [""] * missing, row.values + [None] * missing
            if index < min(len(row.cells), len(above.cells)) and not row.cells[index]:
                row.cells[index], row.values[index] = above.cells[index], above.values[index]


def is_numbering(numbers: list[complex]) -> bool:
    """Whether numbers count from 0 or 1, as pandas does, or are the names 00, 01, 10, 11."""
    count = len(numbers)
    return count >= 4 and numbers in ([*range(count)], [*range(1, count + 1)], [0, 1, 10, 11])


def is_numbered_header(row: Row) -> bool:
    is_possible = row.values[row.width - 1] in (None, 3, 4, 7, 8, 11, 15, 16, 31, 32)
    return is_possible and is_numbering([value for value in row.values if value is not None])


def _could_be_header(row: Row) -> bool:
    numbers = [cell for cell, value in zip(row.cells, row.values, strict=True) if value is not None]
    are_outcomes = len(numbers) >= 4 and all(re.fullmatch(r"[0-4]{1,2}|[01]+", cell) for cell in numbers)
    return not numbers or are_outcomes or is_numbered_header(row) or row.cells == ["", "0"]


def _is_unit_row(row: Row) -> bool:
    return not row.number_count and all(_UNIT_CELL.fullmatch(normalize_name(cell)) for cell in row.cells)


def _find_header(above: list[Row], data: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the column names, and the rows that give them: a header that aligns with the data, and its units."""
    width, filled = max(len(row.cells) for row in data), max(row.width for row in data)
    names = [""] * width
    header: list[Row] = []
    for row in filter(_could_be_header, above[-10:]):
        cells = row.cells[: row.width]
        # A title may be padded with blank cells, and a header may leave its last columns unnamed.
        is_padded = len(cells) - cells.count("") > 1 and (len(row.cells) >= filled or row.unit != "line")
        if not is_padded and 1 < len(cells) == filled - 1 and not _LABEL_COLUMN.match(extract_stem(cells[0])):
            cells = ["", *cells]  # R and pandas may omit the name of the first column
        is_units = header and _is_unit_row(row)
        if not (is_padded or is_units or filled <= len(cells)) or (len(cells) > width and row.unit == "line"):
            continue
        cells += [""] * (len(names) - len(cells))
        if is_units:
            units = [unit * (normalize_name(unit) not in ("", "count", "counts")) for unit in cells]
            names, header = [f"{a} {b}".strip() for a, b in zip(names, units, strict=False)], [*header, row]
        elif cells.count("") <= names.count(""):
            names, header = cells, [row]
    return names, header


def _has_label_and_digit(row: Row, width: int) -> bool:
    """Whether a row looks like a labelled one, even with a wrong delimiter or a mistyped number."""
    tokens = split_tokens(row)
    has_label = sum(len(parse_label(token)) for token in tokens) >= 2 and not row.is_comment
    return has_label and len(tokens) <= width + 1 and any(token[0].isdigit() for token in tokens)


def _resembles_data(row: Row, width: int) -> bool:
    """Whether a row could be a mistyped row of a table with `width` columns."""
    cells, tokens = list(filter(None, row.cells)), split_tokens(row)
    is_numbers = 2 * sum(parse_number(token) is not None for token in tokens) > len(tokens)
    is_labelled = any(map(parse_label, cells)) and (len(cells) > 1 or len(tokens) == 1)
    return not row.is_comment and (is_numbers or is_labelled or _has_label_and_digit(row, width))


def _is_whole_scheme(data: list[Row]) -> bool:
    """Whether there are as many rows as in one of the usual tomographies, or as there are Pauli means."""
    return len(data) in (9, 16, 36) or (
        len(data) == 15 and any("I" in parse_label(x) for row in data for x in row.cells)
    )


def _validate_alignment(data: list[Row], names: list[str]) -> None:
    """Refuse a row with a cell more or fewer than the others, which would shift its numbers."""
    width, mask = Counter((row.width, row.number_mask[: row.width]) for row in data).most_common(1)[0][0]
    for row in data:
        has_extra = row.get_cell(width) and not "".join(names[width : width + 1])
        is_longer = has_extra and (row.values[width] is not None or row.number_mask[:width] != mask)
        if is_longer or (len(row.cells) < width and row.unit == "line" and mask[-1]):
            raise row.make_error(f"found {row.width} cells, and most rows have {width}: {row.text[:40]!r}")


def list_rows_below(sheet: Sheet, header: Row, min_numbers: int = 1) -> list[Row]:
    """Return the rows of data below a header, without its repetitions and without totals."""
    below = sheet.rows[sheet.rows.index(header) + 1 :]
    data = [x for x in below if x.number_count >= min_numbers and x.cells != header.cells and not is_total(x)]
    if not data:
        raise header.make_error("there are no counts below this header")
    return data


def build_table(
    sheet: Sheet,
    data: list[Row],
    expected: str,
    names: list[str] | None = None,
    header: Row | None = None,
    damaged: Sequence[Row] = (),
) -> Table:
    """Make a table of the rows `data`. Any other row that resembles them is refused as not `expected`."""
    start, is_data = sheet.rows.index(data[0]), set(data)
    above = [row for row in sheet.rows[:start] if row not in damaged]
    if header:  # only a row of units can follow it
        above = [header, *(row for row in above[above.index(header) + 1 :] if _is_unit_row(row))]
    names, headers = (names, [header] if header else []) if names else _find_header(above, data)
    first = sheet.rows.index(headers[0]) if headers else 0
    for index, row in enumerate(sheet.rows[first:], start=first):
        if row in is_data or row in headers or any(row.cells == x.cells for x in headers) or is_total(row):
            continue
        if index > start or headers:
            is_damaged = row.number_count or _resembles_data(row, len(names))
        else:  # a title has the form of a row by chance, if a whole scheme follows
            is_similar = row.number_mask == data[0].number_mask or _resembles_data(row, len(names))
            is_damaged = (
                row in damaged
                or _has_label_and_digit(row, len(names))
                or (is_similar and not _is_whole_scheme(data))
            )
        if is_damaged:
            raise row.make_error(f"expected {expected}, found {row.text[:40]!r}")
    _validate_alignment(data, names)
    for row in headers:
        row.used = ALL_CELLS
    sheet.names = names
    columns = [
        Column.from_cells(name, describe_column(k, name), k + 1, data, [k] * len(data))
        for k, name in enumerate(names)
    ]
    return Table(columns, [row.text for row in sheet.rows[:start] if row not in headers])


def is_label_column(texts: Sequence[str]) -> bool:
    """Whether most cells hold a label, and not always the same one."""
    counts = {text: count for text, count in Counter(texts).items() if parse_label(text)}
    return len(counts) > 1 and 2 * sum(counts.values()) > len(texts)


def _is_measurement(row: Row) -> bool:
    """Whether a row holds a number, or the one or two signs of a shot's outcome."""
    if row.number_count or row.is_comment:
        return not row.is_comment
    sign_count = sum(cell in ("+", "-", "++", "+-", "-+", "--") for cell in row.cells)
    return 0 < sign_count <= 2 or any(parse_quantity(cell).value is not None for cell in row.cells)


def find_labelled_rows(sheet: Sheet) -> tuple[list[Row], Callable[[Row], str]]:
    """Return the rows that settings or Pauli products label, if most are, and a function for a row's label."""
    with_labels = (row for row in sheet.rows if None in row.values and any(map(parse_label, row.cells)))
    labelled = list(filter(_is_measurement, with_labels))
    below = sheet.rows[sheet.rows.index(labelled[0]) :] if labelled else []
    measurements = [
        row for row in below if _is_measurement(row) and not (None in row.values and is_total(row))
    ]
    indexes = []
    for k in range(max((len(row.cells) for row in labelled), default=0)):
        if is_label_column([text for row in labelled if (text := row.get_cell(k))]):
            fill_blocks(measurements, k)
            indexes += [k] * is_label_column([row.get_cell(k) for row in labelled])

    def get_label(row: Row) -> str:
        parts = ["".join(parse_label(row.get_cell(k))) for k in indexes]
        return " ".join(parts) if all(parts) and not row.is_comment else ""

    # Below the first row of data, a row with labels is data even if its numbers are mistyped.
    start = next((sheet.rows.index(row) for row in labelled if get_label(row)), len(sheet.rows))
    data = [row for row in sheet.rows[start:] if get_label(row)]
    return data if data and 4 * len(data) >= sum(map(_is_measurement, sheet.rows)) else [], get_label


def build_labelled_table(sheet: Sheet, data: list[Row], get_label: Callable[[Row], str]) -> Table:
    # A header such as "x,y,counts" has labels too, but no digits, and is in lower case or precedes a whole scheme.
    damaged = [
        row
        for row in sheet.rows[: sheet.rows.index(data[0])][-10:]
        if (label := get_label(row))
        and (re.search(r"(^| )\d", row.text) or (label in row.text and not _is_whole_scheme(data)))
    ]
    expected = f"a label such as {get_label(data[0])} and its numbers"
    return build_table(sheet, data, expected, damaged=damaged)
