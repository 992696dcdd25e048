"""Flatten the nested data of a container into named arrays, sheets and other values."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.cells import Sheet, make_row
from eprsteer.formats.labels import NUMBERED_OUTCOMES, OUTCOMES, normalize_outcome, parse_label
from eprsteer.formats.limits import MAX_COLUMNS, MAX_LINES
from eprsteer.formats.numbers import parse_error, parse_number
from eprsteer.formats.sheets import holds_measurements

PICKLED = object()  # stands for an array that is not loaded
_MAX_LIST_COLUMNS = 8  # a longer list in a record is one cell
_UNNAMED = "#"  # stands for the name of a list that has none
_BIT_STRINGS = [OUTCOMES[0], *NUMBERED_OUTCOMES[1:]]
_MAX_RUNS = 100  # the items of a longer list are not searched for tables
_SAMPLE_SIZE = 2000  # records that determine whether a list is a table


def make_unique_dict(pairs: list[Any]) -> dict[str, Any]:
    """Make a dict, refusing a repeated key, which would lose its first value."""
    if len(fields := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {key!r} is repeated; give each once, with repeats merged")
    return fields


def is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iufc"


def convert_frame(frame: Any, unit: str = "row") -> Sheet:
    """Convert a DataFrame or a structured array to a sheet whose first row is the header."""
    if len(frame) > MAX_LINES:
        raise InputError(f"it has a table of {len(frame)} rows and the limit is {MAX_LINES}")
    if isinstance(frame, np.ndarray):
        rows = [frame.dtype.names, *frame.tolist()]
    else:
        frame = frame.reset_index() if any(frame.index.names) else frame
        rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    return Sheet([make_row(k, row, unit) for k, row in enumerate(rows, start=1)])


def _convert_list(items: list[Any]) -> Any:
    """Convert a rectangular list of numbers to an array. Text among them becomes NaN, which is refused later."""
    if not items or isinstance(items[0], dict | np.ndarray):
        return items
    with suppress(ValueError, TypeError, OverflowError):
        return np.array(items, float)
    with suppress(ValueError):
        array = np.array(items, object)
        if not any(isinstance(x, dict | list) or (isinstance(x, str) and parse_error(x)) for x in array.flat):
            values = [x if isinstance(x, complex) else parse_number(str(x)) for x in array.flat]
            if 2 * values.count(None) < len(values):
                return np.array(values, complex).reshape(array.shape)
    return items


def _flatten_record(name: str, value: Any) -> dict[str, Any]:
    """Name a record's values by their paths: {"counts": {"00": 5}} has the field "counts 00"."""
    value = value.tolist() if isinstance(value, np.ndarray) and value.size <= 10_000 else value
    if isinstance(value, list):
        if name.endswith("m_idx") and all(parse_number(str(index)) in (0, 1, 2) for index in value):
            # Qiskit Experiments numbers the bases, and starts at qubit 0.
            return {"basis": "".join("ZXY"[int(float(index))] for index in reversed(value))}
        if value and all(isinstance(item, str) for item in value):
            return {name: " ".join(value)}
        if not all(map(np.isscalar, value)):
            return {name: "(a list)"}
        if len(value) > _MAX_LIST_COLUMNS or "sample" in name.lower():
            return {name: value}
        return {f"{name or _UNNAMED} ({k})": x for k, x in enumerate(value, start=1)}
    if not isinstance(value, dict):
        return {name: value}
    given = {normalize_outcome(str(key)): count for key, count in value.items()}
    for four in _BIT_STRINGS:  # an outcome that never occurred is omitted
        if 0 < len(given) == len(value) and set(given) <= set(four):
            value = {bits: given.get(key, 0) for bits, key in zip(OUTCOMES[0], four, strict=True)}
    return {
        k: x
        for key, child in value.items()
        for k, x in _flatten_record(f"{name} {key}".strip(), child).items()
    }


def _is_keyed_by_label(node: Any) -> bool:
    """Whether most keys are labels, as in {"HV": 324}. A few single letters, such as x and y, are not."""
    sizes = [len(parse_label(str(key))) for key in node] if isinstance(node, dict) else []
    return 2 * sum(map(bool, sizes)) > max(len(sizes), 0 if 2 in sizes else 6)


def _split_records(name: str, node: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Split a dict into the records of a table by label or by column, and the fields that are not part of it."""
    if _is_keyed_by_label(node):
        # A value like the labelled ones, under another key, has a mistyped label. It stays, and is refused.
        kinds = {frozenset(x) if isinstance(x, dict) else None for key, x in node.items() if parse_label(key)}
        others = {
            key: x
            for key, x in node.items()
            if not parse_label(key) and not (isinstance(x, dict) and frozenset(x) in kinds)
            if not (type(x) in (int, float) and len(key) == 2 and key.upper() == key and None in kinds)
        }
        node = others | {name: {key: x for key, x in node.items() if key not in others}}
    # A column is a list, or a dict by label or (from pandas) by row number. A single number holds for all rows.
    sequences = {
        key: x.tolist() if isinstance(x, np.ndarray) and x.ndim == 1 and len(x) <= _SAMPLE_SIZE else x
        for key, x in node.items()
    }
    columns = {
        key: x
        for key, x in sequences.items()
        if isinstance(x, dict | list) and (len(x) >= 4 or _is_keyed_by_label(x))
    }
    labels = list(dict.fromkeys(key for x in columns.values() if _is_keyed_by_label(x) for key in x))
    size = len(labels) or max(map(len, columns.values()), default=0)
    columns = {key: x for key, x in columns.items() if len(x) == size or (labels and _is_keyed_by_label(x))}
    records: list[dict[str, Any]] = [{"setting": label} for label in labels] or [{} for _ in range(size)]
    for key, cells in columns.items():
        if isinstance(cells, dict):
            cells = (
                [cells.get(label) for label in labels] if _is_keyed_by_label(cells) else list(cells.values())
            )
        for record, cell in zip(records, cells, strict=True):
            is_record = len(columns) == 1 and isinstance(cell, dict) and any(len(field) > 3 for field in cell)
            record |= _flatten_record("" if is_record else key, cell)
    constants = {key: x for key, x in node.items() if type(x) in (int, float) or key in ("unit", "units")}
    if len(constants) == len(node) == 4:  # it may be the four outcomes of one basis
        return [constants], {}
    others = {key: x for key, x in node.items() if key not in columns and key not in constants}
    return [record | constants for record in records] if len(constants) <= MAX_COLUMNS else [], others


def _tabulate(records: list[dict[str, Any]]) -> Sheet | None:
    """Return the records as a sheet, if they are counts or means."""
    for part in (records[:_SAMPLE_SIZE], records)[: 1 + (len(records) > _SAMPLE_SIZE)]:
        names = list(dict.fromkeys(field for record in part for field in record))
        if not 0 < len(names) <= MAX_COLUMNS:
            return None
        rows = [make_row(k, map(record.get, names), "entry") for k, record in enumerate(part, start=1)]
        sheet = Sheet([make_row(0, ["" if x.startswith(_UNNAMED) else x for x in names], "entry"), *rows])
        if len(part) <= _SAMPLE_SIZE and not holds_measurements(sheet):
            sheet.is_fallback = any(name.endswith("11") and name[:-2] + "00" in names for name in names)
            return sheet if sheet.is_fallback else None
    return sheet


def _tabulate_list(items: list[Any]) -> Sheet | None:
    if all(isinstance(item, dict) for item in items):
        has_matrix = any(
            np.shape(x)[-2:] == (4, 4) for _, x in flatten_tree("", items[0]) if is_numeric_array(x)
        )
        return None if has_matrix else _tabulate([_flatten_record("", item) for item in items])
    if not all(isinstance(item, list) for item in items) or not any(isinstance(x, str) for x in items[0]):
        return None
    sheet = Sheet([make_row(k, item, "entry") for k, item in enumerate(items, start=1)])
    # Only a sheet keeps the errors of entries such as "0.42 ± 0.03".
    has_errors = any(row.number_count >= 4 and any(map(parse_error, row.cells)) for row in sheet.rows)
    return sheet if has_errors or holds_measurements(sheet) else None


def _stack_items(name: str, items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield the variables of a list's items. Matrices that all items have are stacked."""
    if len(items) > _MAX_RUNS:  # field by field, which is several times as fast
        if all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
            for key in items[0]:
                yield from _stack_items(f"{name}.{key}".removeprefix("."), [item[key] for item in items])
            return
        if is_numeric_array(array := _convert_list(items)) and array.shape[1:] == (4, 4):
            yield name, array.reshape(-1, 4)
            return
    flattened = [
        dict(flatten_tree(name, item, finds_tables=isinstance(item, dict) and len(items) <= _MAX_RUNS))
        for item in items
    ]
    by_field: dict[str, dict[int, Any]] = {}
    for index, variables in enumerate(flattened):
        for field, value in variables.items():
            by_field.setdefault(field, {})[index] = value
            if isinstance(value, Sheet):  # the counts of one run, which may accompany its matrix
                value.is_fallback = True
    for field, values in by_field.items():
        if len(values) == len(items) and all(
            is_numeric_array(x) and x.shape == (4, 4) for x in values.values()
        ):
            yield field, np.concatenate(list(values.values()))  # shape (4n, 4), since (4, 4, 4) is ambiguous
        elif any(isinstance(x, Sheet) or (is_numeric_array(x) and x.size >= 16) for x in values.values()):
            yield from ((f"{field}[{index}]", value) for index, value in values.items())
        else:
            yield field, list(values.values())


def flatten_tree(name: str, node: Any, finds_tables: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield every leaf once, with a name such as runs.rho. A table of counts or means is one leaf, a `Sheet`."""
    if isinstance(node, np.ndarray) and (fields := node.dtype.names):
        is_table = all(node[x].ndim == 1 and not node.dtype[x].names for x in fields)
        if is_table and fields not in (("real", "imag"), ("re", "im")) and len(node) <= MAX_LINES:
            node = convert_frame(node)
        else:  # four records of matrices would have the ambiguous shape (4, 4, 4)
            node = {
                x: node[x].reshape(-1, 4)
                if node.shape + node.dtype[x].shape == (4, 4, 4) != node.shape
                else node[x]
                for x in fields
            }
    elif hasattr(node, "columns"):
        node = convert_frame(node)
    if (
        isinstance(node, list)
        and node
        and all(isinstance(x, list) and [*map(type, x)] == [str, dict] for x in node)
    ):
        node = make_unique_dict(node)  # the items of a dict
    if isinstance(node, list) and isinstance(node := _convert_list(node), list) and node:
        if finds_tables and (sheet := _tabulate_list(node)):
            yield name, sheet
        elif any(isinstance(item, dict | list | np.ndarray) for item in node):
            yield from _stack_items(name, node)
        else:
            yield name, node
    elif isinstance(node, dict):
        records, others = _split_records(name.rpartition(".")[2], node) if finds_tables else ([], node)
        if sheet := _tabulate(records):
            yield name, sheet
        for key, child in (others if sheet else node).items():
            yield from flatten_tree(f"{name}.{key}".removeprefix("."), child, finds_tables)
    else:
        yield name, node
