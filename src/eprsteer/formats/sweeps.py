"""The swept parameter of a file: a column that tells its states apart, or that gives one number for each."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.cells import Sheet, describe_column, format_list
from eprsteer.formats.contents import Contents, CountTable, MeanTable, SweepTable
from eprsteer.formats.counts import COUNTS
from eprsteer.formats.exposure import SHOTS, is_exposure_name
from eprsteer.formats.labels import extract_stem, normalize_name
from eprsteer.formats.numbers import normalize_value, parse_number
from eprsteer.formats.settings import find_direction_columns, find_outcomes
from eprsteer.formats.table import Column, Table, is_label_column

# Patterns for the stems of column names.
_INDEX = (
    r"(run|state|row|sample|scan|step|point|repeat|rep|trial|set|block)?(index|idx|id|no|nr|number)?"
    r"|[ink]|unnamed\d*"
)
_NOT_SWEPT = (
    r"(ch(annel)?|det(ector)?|port|outcome|result|label|class|target|qubit|party)s?(pair|id|no|number)?"
)
_UNIT_SUFFIX = re.compile(r"(?<=[\d.]) ?([^\W\d_]{1,8}|[°%]\w?)$")
# A file with a row for each state needs --sweep outside these numbers of states. A larger one is a data set.
_MIN_SWEPT_STATES, _MAX_SWEPT_STATES = 3, 2000


def _parse_values(texts: Sequence[str], name: str) -> tuple[Any, str] | None:
    """Return finite real numbers, and `name` with the unit that all cells end in; None if they are not such."""
    matches = list(map(_UNIT_SUFFIX.search, texts))
    if len(units := {match[1] if match else "" for match in matches}) > 1:
        return None
    values = np.array(
        [parse_number(_UNIT_SUFFIX.sub("", text)) for text in texts], complex
    )  # None becomes NaN
    unit = units.pop()
    return (
        (values.real, name + f" ({unit})" * bool(unit))
        if np.isfinite(values).all() and not values.imag.any()
        else None
    )


def _matches_option(name: str, number: int, option: str) -> bool:
    return option == str(number) or bool(
        name and normalize_name(option) in (normalize_name(name), extract_stem(name))
    )


def _make_missing_error(option: str, names: Sequence[str]) -> InputError:
    choices = format_list([f"{number} {name[:30]}".strip() for number, name in enumerate(names, start=1)])
    return InputError(
        f"--sweep {option} names no single column or variable" + f"; choose from {choices}" * bool(names)
    )


def _group_rows(column: Column) -> dict[str, list[int]]:
    """Return the rows of each value, in the file's order. A value may be written once, as merged cells leave it."""
    groups, value = defaultdict(list), ""
    is_merged = not any(above and above == below for above, below in pairwise(column.texts))
    for index, text in enumerate(column.texts):
        value = normalize_value(text) if text or not is_merged else value
        groups[value].append(index)
    return groups


def _find_sweep_columns(table: Table) -> list[Column]:
    """Return the numeric columns that split repeated settings into whole schemes, the likeliest parameter first."""
    outcomes, outcome_columns, _ = find_outcomes(table)
    setting_columns = [column for column in table.columns if is_label_column(column.texts)] or [
        table.columns[k] for k in (find_direction_columns(table.names) or (None, []))[1]
    ]
    keys = list(zip(*(column.texts for column in setting_columns + outcome_columns), strict=True))
    key_count = len(set(keys))
    # Without counts, repeated outcomes are shots, and a column beside them may weight or select them.
    is_shots = outcomes is not None and len(keys) > 2 * key_count and not table.find(COUNTS)
    if key_count == len(keys) or (
        is_shots and len(table.numeric) < 2 + len(set(table.numeric) & set(outcome_columns))
    ):
        return []
    ranks = {}
    for column in table.columns:
        if (
            column in setting_columns + outcome_columns
            or column.is_stacked
            or re.fullmatch(_NOT_SWEPT, column.stem)
        ):
            continue
        groups = _group_rows(column)
        if not 1 < len(groups) < 4 * len(keys) / key_count:
            continue
        sizes = [len({keys[index] for index in rows}) for rows in groups.values()]
        is_scheme = 2 * np.median(sizes) > key_count and 2 * sum(sizes) > len(keys) - key_count
        number_count = sum(
            len(rows) for rows in groups.values() if _parse_values([column.texts[rows[0]]], "")
        )
        if is_scheme and 2 * number_count > len(keys):
            is_exposure = bool(is_exposure_name(column.name) or re.fullmatch(SHOTS, column.stem))
            ranks[column] = -sum(sizes), is_exposure, bool(re.fullmatch(_INDEX, column.stem))
    return sorted(ranks, key=ranks.__getitem__)


def read_sweep(
    table: Table, option: str | None, read_state: Callable[[Table], CountTable | MeanTable]
) -> Contents:
    """Read one state for each value of the column `option`, or of the one that tells repeated settings apart.

    Without such a column, the table holds one state.
    """
    candidates = _find_sweep_columns(table)
    selected = (
        [c for c in table.columns if _matches_option(c.name, c.number, option)] if option else candidates[:1]
    )
    if option and len(selected) != 1:
        raise _make_missing_error(option, table.names)
    if not selected:
        return read_state(table)
    column, groups = selected[0], _group_rows(selected[0])
    for value, (index, *_) in groups.items():
        if not (value if option else _parse_values([column.texts[index]], "")):
            found = repr(column.texts[index][:40]) if value else "a blank cell"
            raise column.rows[index].make_error(
                f"expected a value of the swept {column.origin}, found {found}"
            )
    column.read_texts()
    # A column that describes whole states is neither a count nor, unless it is named so, an exposure.
    omitted = [
        c
        for c in candidates
        if not is_exposure_name(c.name) and list(_group_rows(c).values()) == list(groups.values())
    ]
    remaining = Table(
        [c for c in table.columns if c not in (column, *omitted) or table.find(SHOTS, [c])], table.titles
    )
    first_rows = [rows[0] for rows in groups.values()]
    names, name, states = [column.texts[index] for index in first_rows], column.name or "parameter", []
    for text, rows in zip(names, groups.values(), strict=True):
        try:
            states.append(read_state(remaining.take(rows)))
        except InputError as error:
            raise InputError(f"{name[:40]} = {text[:40]}: {error}") from error
    parameter, parameter_name = _parse_values(names, name) or (None, "")
    lines = np.array([column.rows[index].line for index in first_rows])
    sweep = SweepTable(
        tuple(states),
        lines=lines,
        names=np.array(names, object),
        parameter=parameter,
        parameter_name=parameter_name,
    )
    return sweep.add_notes(f"Each of the {len(states)} values of {column.origin} is one state.")


def _list_row_columns(sheet: Sheet, lines: list[int], names: list[str]) -> dict[int, list[str]]:
    """Return, by index, the cells on each state's first line, for the columns that hold `names` or were not used."""
    rows = {row.line: row for row in sheet.rows}
    known = [
        rows[line] for line in lines if line in rows
    ]  # rows that were parsed in bulk keep only their names
    columns: dict[int, list[str]] = {}
    for k in range(len(known[0].cells) if known else 0):
        texts = [row.get_cell(k) for row in known]
        if texts == names[: len(texts)] and names not in columns.values():
            columns[k] = names
        elif not known[0].used >> k & 1 and len(known) == len(lines):
            columns[k] = texts
    return columns


def _attach_column(contents: Contents, sheet: Sheet, option: str | None) -> Contents | None:
    """Attach the column `option`, or else the first named column of distinct numbers to the left of the data."""
    if contents.lines is None or (len(contents.lines) > _MAX_SWEPT_STATES and not option):
        return None
    state_names = [] if contents.names is None else contents.names.tolist()
    names, columns = sheet.names, _list_row_columns(sheet, contents.lines.tolist(), state_names)
    for k, texts in columns.items():
        name = names[k] if k < len(names) else ""
        if option:
            is_selected = _matches_option(name, k + 1, option)
        else:
            is_leading = all(j in columns for j in range(k))
            is_selected = is_leading and not re.fullmatch(f"{_INDEX}|{_NOT_SWEPT}", extract_stem(name))
            is_selected = is_selected and len(set(texts)) >= _MIN_SWEPT_STATES
        if is_selected and (parsed := _parse_values(texts, name or "parameter")):
            values = set(texts)
            for row in sheet.rows:  # a matrix of four rows may repeat its value on each
                row.used |= (row.used > 0 and row.get_cell(k) in values) << k
            contents = replace(contents, parameter=parsed[0], parameter_name=parsed[1])
            return contents.add_notes(f"The swept parameter is {describe_column(k, name)}.")
        if is_selected and option:
            raise InputError(
                f"--sweep {option}: {describe_column(k, name)} must hold one real number for each state"
            )
    return None


def attach_parameter(
    contents: Contents,
    sheet: Sheet | None,
    arrays: dict[str, Any],
    use_array: Callable[[str], Any],
    option: str | None,
) -> Contents:
    """Attach the swept parameter to matrices or rows of counts, from their `sheet` or from one of `arrays`."""
    if isinstance(contents, SweepTable):
        return contents
    if attached := sheet and _attach_column(contents, sheet, option):
        return attached
    if not option:
        return contents
    matches = [name for name in arrays if option in (name, name.rpartition(".")[2])]
    if len(matches) != 1:
        raise _make_missing_error(option, sheet.names if sheet else list(arrays))
    use_array(matches[0])
    values = np.atleast_1d(np.squeeze(arrays[matches[0]]))
    count = (
        len(contents.counts)
        if isinstance(contents, CountTable)
        else 1
        if isinstance(contents, MeanTable)
        else len(contents.rho)
    )
    if values.shape != (count,) or values.imag.any() or not np.isfinite(values).all():
        raise InputError(
            f"--sweep {option} must hold one finite real number for each of {count} states, got shape {values.shape}"
        )
    contents = replace(contents, parameter=values.real.astype(float), parameter_name=option)
    return contents.add_notes(f"The swept parameter is {matches[0]}.")
