"""Matrices in rows of cells. Titles, headers and index columns are skipped, and a row of data never is."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.formats.cells import ALL_CELLS, Row, Sheet, describe_column, format_list, split_tokens
from eprsteer.formats.contents import Matrices
from eprsteer.formats.labels import PRODUCT_BASIS, is_imaginary_name, parse_label, parse_setting
from eprsteer.formats.layouts import (
    Layout,
    has_states,
    list_row_layouts,
    read_kets,
    resembles_counts,
    select_layout,
)
from eprsteer.formats.numbers import parse_error, parse_number
from eprsteer.formats.table import is_numbered_header, is_numbering

_WIDTHS = (32, 16, 8, 4, 2, 1)
_WORD = r"(?:rho|ρ|d?m|r(?:e(?:al)?)?|(i(?:m(?:ag(?:inary)?)?)?))"  # the group marks an imaginary part
_INDEX = r"(\d|[hv]{2})"
_ENTRY_NAME = re.compile(rf"{_WORD}\W*{_WORD}?\W*{_INDEX}\W*{_INDEX}\W*{_WORD}?")
_BASIS_INDEX = {name.lower(): str(k) for k, name in enumerate(PRODUCT_BASIS)}
_HAS_ERROR = re.compile(r"±|\+/?-|\((?<=\d\()")

type _Entries = dict[tuple[bool, int, int], int]  # the column of each (is imaginary, row, column)


def _join_column_blocks(rows: list[Row]) -> list[Row]:
    """Undo MATLAB's and Octave's wrapping of wide matrices under "Columns 1 through 2"."""
    joined: list[Row] = []
    first_block = 0
    pending: Iterator[int] = iter(())
    for row in rows:
        block = row.cells[0].startswith("Column") and re.match(r"Columns? (\d{1,3})\b", row.text)
        if block and block[1] == "1":
            first_block = len(joined)
        elif block:
            pending = iter(range(first_block, len(joined)))
        elif (index := next(pending, None)) is not None:
            joined[index].cells += row.cells
            joined[index].values += row.values
        else:
            joined.append(row)
    return joined


def _is_damaged(row: Row, width: int) -> bool:
    """Whether a row of text is a row of `width` numbers with another delimiter."""
    tokens = split_tokens(row)
    return sum(parse_number(token) is not None for token in tokens) >= max(
        min(width, 8), 4, 0.75 * len(tokens)
    )


def _find_data_rows(rows: list[Row]) -> list[Row]:
    counts = [0 if is_numbered_header(row) else row.number_count for row in rows if not row.is_comment]
    frequency = Counter(counts)
    if not (width := max(frequency, key=lambda count: count * frequency[count], default=0)):
        raise InputError("found no numbers")
    data: list[Row] = []
    titles: set[tuple[str, ...]] = set()
    is_below_header = False
    for row, count in zip((row for row in rows if not row.is_comment), counts, strict=True):
        if count > width / 2 or (
            count + row.cells.count("") == len(row.cells) and count > (0 if data else 1)
        ):
            data.append(row)
            continue
        if tuple(row.cells) in titles or row.cells[0].startswith("```") or is_numbered_header(row):
            is_lost = False
        elif data:  # only matrices of four rows may have text between them; elsewhere it may replace a state
            is_lost = width >= 16 or len(data) % 4 > 0 or (count > 1 and len(row.cells) >= width)
            is_lost |= _is_damaged(row, width) or bool(
                re.fullmatch(r"[\d.e+-]+ ?\*|Scale factor.*", row.text)
            )
        else:
            if width >= 16 and is_below_header and len(row.cells) >= width and not any(row.cells[1:]):
                raise row.make_error(f"{row.cells[0][:40]!r} has no numbers")
            is_lost = _is_damaged(row, width) or (width >= 16 and is_below_header and count > 1)
        if is_lost:
            raise row.make_error(f"expected {width} numbers, found {row.text[:40]!r}")
        if not data:
            titles.add(tuple(row.cells))
            is_below_header |= len(row.cells) - row.cells.count("") >= width - 1
    return data


def _find_number_columns(data: list[Row]) -> list[int]:
    """Return the columns in which most rows hold a number. Refuse a number to the right of them."""
    filled: Counter[int] = Counter()
    for mask, count in Counter(row.number_mask for row in data).items():
        filled.update({k: count for k, is_number in enumerate(mask) if is_number})
    columns = sorted(k for k, count in filled.items() if 2 * count > len(data))
    if not columns or max(filled) > columns[-1]:
        row = next(row for row in data if any(row.number_mask[max(filled) :]))
        for other in (other for other in data if other.get_cell(max(filled))):
            other.get_number(max(filled))  # raises for a mistyped number
        raise row.make_error(
            f"found a number in column {max(filled) + 1}, where most rows are blank or hold text"
        )
    return columns


def _find_basis_order(row: Row, labels: list[str]) -> list[int]:
    """Return the indexes of HH, HV, VH and VV among `labels`, or [] if those do not label a matrix."""
    named = [label for label in labels if label in PRODUCT_BASIS]
    if len(set(named)) >= 3 and sorted(named) != PRODUCT_BASIS:
        raise row.make_error(f"expected the labels HH, HV, VH and VV once each, found {', '.join(named)}")
    return [labels.index(name) for name in PRODUCT_BASIS] if len(set(named)) == 4 else []


def _sort_by_basis(data: list[Row]) -> list[Row]:
    """Sort the four rows of each matrix by their labels."""
    if not any(None in row.values for row in data):
        return data
    ordered: list[Row] = []
    for start in range(0, len(data), 4):
        rows = data[start : start + 4]
        labels = [next(filter(None, map(parse_setting, [*x.cells, "".join(x.cells[:2])])), "") for x in rows]
        order = _find_basis_order(rows[0], labels)
        ordered += [rows[k] for k in order] or rows
        for row in rows if order else []:
            row.used |= sum(1 << k for k, cell in enumerate(row.cells) if parse_setting(cell))
    return ordered


def _parse_entry_names(header: Row, names: list[str]) -> _Entries:
    """Locate the entries that a header names, such as rho00, re01 or Im(rho_12), counted from 0 or from 1."""
    names = [name[:100].lower().replace("_", " ") for name in names]
    matches = {
        k: (any(m.group(1, 2, 5)), *(int(_BASIS_INDEX.get(x, x)) for x in m.group(3, 4)))
        for k, name in enumerate(names)
        if (m := _ENTRY_NAME.fullmatch(name))
    }
    # A triangle has 10 entries. Beside re9, the name re10 has one index and not two.
    if len(matches) < 10 or any(re.fullmatch(rf"{_WORD} ?9", name) for name in names):
        return {}
    first = min(i for _, i, _ in matches.values())
    entries = {(bool(part), i - first, j - first): k for k, (part, i, j) in matches.items()}
    has_imaginary = any(key[0] for key in entries)
    missing = [
        f"{'im' if part else 're'}{i + first}{j + first}"
        for part, i, j in np.ndindex(1 + has_imaginary, 4, 4)
        if i + part <= j and not {(part, i, j), (part, j, i)} & set(entries)
    ]
    if missing or len(entries) < len(matches) or not all(0 <= min(x[1:]) <= max(x[1:]) < 4 for x in entries):
        cause = f"{format_list(missing)} are missing" if missing else "one is repeated or out of range"
        raise header.make_error(f"the columns are named as entries of a 4×4 matrix, but {cause}")
    return entries


def _assemble_entries(values: NDArray[Any], entries: _Entries) -> Layout:
    """Build matrices from the columns of `entries`. An entry that is not given is the conjugate of its mirror."""
    rho, indexes = np.zeros((len(values), 4, 4), np.complex128), {key: k for k, key in enumerate(entries)}
    if any(key[0] for key in entries) and values.imag.any():
        raise InputError("its columns are named as real and imaginary parts, but hold complex numbers")
    for (is_imaginary, i, j), k in indexes.items():
        rho[:, i, j] += (column := values[:, k] * 1j if is_imaginary else values[:, k])
        if (is_imaginary, j, i) not in indexes:
            rho[:, j, i] += column.conj()
    is_mirrored = any((part, j, i) not in indexes for part, i, j in indexes)
    return Layout(rho, "The header names the entries" + "; Hermiticity gives the others" * is_mirrored + ".")


def _read_numbers(data: list[Row], columns: list[int]) -> NDArray[Any]:
    if min(len(row.cells) for row in data) > max(columns):
        select = itemgetter(*columns)
        values = np.array([select(row.values) for row in data], np.complex128)  # None becomes NaN
        values = values.reshape(len(data), -1)
        if np.isfinite(values).all():
            return values
    return np.array([[row.get_number(k) for k in columns] for row in data])  # raises, naming the cell


def _read_inline_errors(data: list[Row], columns: list[int]) -> Floats:
    """Return, for each row, the largest e among its entries x ± e."""
    texts = ("".join(row.cells) for row in data)
    has_error = (("±" in text or "+" in text or "(" in text) and _HAS_ERROR.search(text) for text in texts)
    return np.array(
        [max(parse_error(row.cells[k]) for k in columns) if next(has_error) else 0 for row in data]
    )


def _make_counts_error(sheet: Sheet, data: list[Row]) -> InputError:
    """Describe counts whose settings were not recognized."""
    labels = [
        cell for cell, value in zip(data[0].cells, data[0].values, strict=True) if cell and value is None
    ]
    header = [
        x for row in sheet.rows[: sheet.rows.index(data[0])][-1:] if row.width > 1 for x in row.cells if x
    ]
    settings = [x for x in labels + header if len(parse_label(x)) == 2]
    has_bit_strings = any(
        all(re.fullmatch("[01]+( [01]+)*", row.get_cell(k)) for row in data) for k in (0, 1)
    )
    if len(data) <= 4 and 0 < len(settings) <= 4:
        found = f"counts of at most one basis of nine ({', '.join(settings)})"
    elif len(data) <= 4 and has_bit_strings:
        found = "counts of one basis by bit string, with no basis name"
    elif labels or header:
        found = "counts, but no basis or setting is recognized in " + " or in ".join(
            [f"labels such as {' '.join(labels)[:40]!r}"] * bool(labels)
            + [f"the header {', '.join(header)[:100]!r}"] * bool(header)
        )
    else:
        found = "counts with no labels, and labs differ in their order"
    return InputError(
        f"it seems to hold {found}. Tomography needs the names of nine bases, as in XY,01,103, or of at least "
        "16 settings, as in HV,324"
    )


def _select_window(values: NDArray[Any], names: list[str]) -> tuple[Layout | None, slice]:
    """Select the layout and the columns of the entries. Spare columns at either end hold an index or parameters."""
    width = next(width for width in _WIDTHS if width <= len(names))
    windows = [slice(start, start + width) for start in sorted({len(names) - width, 0}, reverse=True)]
    candidates = [(layout, window) for window in windows for layout in list_row_layouts(values[:, window])]
    if not candidates:
        return None, slice(None)
    best = select_layout([layout for layout, _ in candidates])
    window = next(window for layout, window in candidates if layout is best)
    spare = names[: window.start] + names[window.stop :]
    # The spare columns could be imaginary parts: the 3 or 6 of a triangle, or all but a few.
    unexplained_count = sum(not re.search(r"[^\W\d]{3}", name) or name[-2:].isdigit() for name in spare)
    is_suspect = unexplained_count >= (6 if width == 16 else 3) or len(spare) > 8
    is_rejected = (is_suspect and not best.rho.imag.any()) or (len(spare) > 1 and not has_states(best))
    return None if is_rejected else best, window


def _read_header(sheet: Sheet, first: Row, columns: list[int]) -> tuple[list[int], _Entries]:
    """Set `sheet.names` from the header. Return the columns in the order that it gives, and the entries it names."""
    width, header = columns[-1] + 1, None
    sheet.names = [""] * width
    for row in sheet.rows[: sheet.rows.index(first)][-10:]:
        cells = [""] * (width - len(row.cells)) + row.cells  # the cell above the row labels may be omitted
        order = _find_basis_order(row, list(map(parse_setting, cells))) if len(columns) < 8 else []
        entries = _parse_entry_names(row, cells)
        if len(columns) >= 2 * len(entries) and not any(is_imaginary for is_imaginary, _, _ in entries):
            entries = {}  # each name spans a real and an imaginary column
        if entries and len(row.cells) < width and (first.values[0] or 0).real % 1:  # not an index or a label
            raise row.make_error(f"the header has {len(row.cells)} names for {width} columns of numbers")
        if order or entries:
            row.used, sheet.names = ALL_CELLS, cells
            return order or list(entries.values()), entries
        if not row.is_comment and sum(bool(re.search(r"\w", cell)) for cell in cells) >= max(
            2, len(columns) - 1
        ):
            header = row, cells
    if header:
        header[0].used, sheet.names = ALL_CELLS, sheet.names if is_numbered_header(header[0]) else header[1]
    return columns, {}


def _arrange_values(
    sheet: Sheet, values: NDArray[Any], columns: list[int], entries: _Entries
) -> tuple[Layout | None, list[int]]:
    """Return the layout of `values`, which are those of `columns`, and the columns that it uses."""
    if entries:
        return _assemble_entries(values, entries), columns
    layout, window = _select_window(values, [sheet.names[k] for k in columns])
    return layout, columns[window]


def read_matrices(sheet: Sheet) -> Matrices:
    """Read matrices of four rows each, or one matrix or ket from each row."""
    sheet.rows = _join_column_blocks(sheet.rows)
    data = _find_data_rows(sheet.rows)
    columns, entries = _read_header(sheet, data[0], _find_number_columns(data))
    is_ket = len(data) == 4 and len(columns) < 4
    if is_ket and len(columns) > 1 and is_numbering([row.get_number(columns[0]) for row in data]):
        columns = columns[1:]
    if is_ket and is_imaginary_name(sheet.names[columns[0]]):
        columns.reverse()
    data = _sort_by_basis(data) if len(columns) == 4 or is_ket else data
    values, errors = _read_numbers(data, columns), _read_inline_errors(data, columns)
    layout, used = _arrange_values(sheet, values, columns, entries)
    # What precedes the entries of a one-row matrix is its name; text takes precedence over numbers.
    before = range(min(used) if len(columns) >= 10 else 0)
    name = min(before, key=lambda k: data[0].values[k] is not None, default=None)
    lines = np.array([row.line for row in data])
    names = [] if name is None else [row.cells[name] for row in data]
    if sheet.tail:
        values, columns = values[:, [k != name for k in columns]], [k for k in columns if k != name]
        is_plain = not errors.any() and not any(row.used for row in data)
        values = values if values.imag.any() else values.real
        if not (is_plain and (block := sheet.tail.parse_block(values, data[-1], columns, name))):
            sheet.expand()
            return read_matrices(sheet)
        sheet.rows, sheet.tail, names = sheet.rows + block.skipped, None, names + block.names
        values, lines = block.values, np.concatenate([lines, block.lines])
        layout, used = _arrange_values(sheet, values, columns, entries)
    matrices = Matrices(layout.rho).add_notes(layout.note) if layout else None
    if not (layout and has_states(layout)):
        has_index = len(columns) > 1 and bool((np.diff(values[:, 0].real) > 0).all())
        if kets := read_kets(values.conj() if sheet.is_bra else values):
            matrices, used = kets, columns
        elif resembles_counts(values[:, has_index:], layout):
            raise _make_counts_error(sheet, data)
    if not matrices:
        raise InputError(
            f"found {len(values)} rows of {len(columns)} numbers (lines {lines[0]} to {lines[-1]}); expected 4 rows "
            "of 4 for each matrix, one row of 16 or 32, a header that names the entries, or a ket of norm 1"
        )
    for k in (k for k, x in enumerate(sheet.names) if k not in used and is_imaginary_name(x)):
        if not matrices.rho.imag.any():
            raise InputError(
                f"{describe_column(k, sheet.names[k])} may hold imaginary parts; give all 16, or name the "
                "entries re00 to re33 and im01 to im23"
            )
    count = len(matrices.rho)
    if name is not None and count == len(values):
        matrices, used = replace(matrices, names=np.array(names, object)), [name, *used]
    mask = sum(1 << k for k in used)
    for row in data:
        row.used |= mask
    if sheet.rounding:
        matrices = replace(matrices, rounding=np.full(count, sheet.rounding))
    if errors.any():  # the largest of the file, if a matrix may lie in two blocks that are far apart
        matrices = replace(matrices, errors=errors if count == len(data) else np.full(count, errors.max()))
    return replace(matrices, lines=lines[np.arange(count) * (len(lines) // count)])


def read_number_block(sheet: Sheet) -> tuple[NDArray[Any], bool]:
    """Return a sheet's rectangle of numbers, without its index and header, and whether an entry is x ± e."""
    sheet.expand()
    sheet.rows = _join_column_blocks(sheet.rows)
    data = [row for row in sheet.rows if not row.is_comment and row.number_count]
    numbers = [[value for value in row.values if value is not None] for row in data[:1]]
    if numbers and len(numbers[0]) > 2 and numbers[0] in ([*range(k, k + len(numbers[0]))] for k in (0, 1)):
        data.pop(0).used = ALL_CELLS
    data = [row for row in data if 2 * row.number_count > max(each.number_count for each in data[:20])]
    if not data:
        raise InputError("found no numbers")
    columns = _find_number_columns(data)
    if len(columns) > 1 and [row.values[columns[0]] for row in data[:3]] in ([0, 1, 2], [1, 2, 3]):
        columns = columns[1:]
    header = [
        row.cells[-len(columns) :] for row in sheet.rows[: sheet.rows.index(data[0])] if not row.is_comment
    ]
    for labels in ([row.cells[0] for row in data[: len(columns)]] * (columns[0] > 0), *header[-1:]):
        digits = [re.findall(r"\d", label) for label in labels]
        if all(len(each) == 2 for each in digits) and digits != sorted(digits):
            raise data[0].make_error(
                f"the basis must be in the order 00, 01, ..., found {format_list(labels)}"
            )
    for row in data:
        row.used |= sum(1 << k for k in columns)
    return _read_numbers(data, columns), bool(_read_inline_errors(data, columns).any())
