"""Recognize what a sheet holds: counts, Pauli means or matrices."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from eprsteer.errors import InputError
from eprsteer.formats.cells import ALL_CELLS, Row, Sheet
from eprsteer.formats.contents import Contents, CountTable, MeanTable
from eprsteer.formats.counts import parse_header_settings, read_count_rows, read_counts
from eprsteer.formats.experiment import find_experiment_header, has_trial_header
from eprsteer.formats.exposure import is_exposure_name
from eprsteer.formats.labels import is_pauli, normalize_name, parse_label
from eprsteer.formats.layouts import MIN_COUNT, Layout, has_states
from eprsteer.formats.limits import MAX_TITLE_ROWS
from eprsteer.formats.matrices import read_matrices
from eprsteer.formats.means import read_means
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.settings import (
    find_direction_columns,
    find_outcomes,
    find_party_columns,
    join_labels,
    stack_outcome_columns,
)
from eprsteer.formats.sweeps import read_sweep
from eprsteer.formats.table import (
    Column,
    Table,
    build_labelled_table,
    build_table,
    find_labelled_rows,
    is_label_column,
    list_rows_below,
)

_BESIDE_COUNTS = re.compile(r"\b(err|unc|sigma|std|acc|singles|rate|shots)")


def _iterate_headers(sheet: Sheet, max_numbers: int = 0) -> Iterator[Row]:
    return (row for row in sheet.rows[:MAX_TITLE_ROWS] if row.number_count <= max_numbers and row.width > 3)


def _build_grid_table(sheet: Sheet, header: Row) -> Table:
    """Make a row for each cell of a grid, which has one party's polarizations down and the other's across."""
    data = list_rows_below(sheet, header)
    grid = build_table(sheet, data, "a polarization and its counts")
    across = [column for column in grid.columns if len(parse_label(column.name)) == 1 and column.is_numeric]
    down = [column for column in grid.columns if is_label_column(column.texts)]
    if len(across) < 2 or len(down) != 1:
        raise header.make_error(
            "expected a polarization above each column of counts, and one beside each row"
        )
    parties = ["bob", "alice"] if re.match(r"b(ob)?\b", normalize_name(down[0].name)) else ["alice", "bob"]
    others = [c for c in grid.columns if c not in down + grid.find("totals?|sum")]
    grid = Table([replace(down[0], name=parties[0]), *others], [*grid.titles, down[0].name])
    table = grid.melt([("", across)], parties[1], [column.name for column in across])
    table.columns[-2].origin = f"the grid, with {parties[0].title()}'s polarizations down"
    return table


def _build_transposed_table(sheet: Sheet, header: Row) -> Table:
    """Make a row for each column of a table whose labels are in its header."""
    data = list_rows_below(sheet, header)
    labels = [""] * (max(row.width for row in data) - header.width) + header.cells[: header.width]
    indexes = [k for k, label in enumerate(labels) if parse_label(label)]
    for k, label in enumerate(labels):
        is_unlabelled = k not in indexes and k > 0 and not re.match("(?i)total|sum", label)
        if (is_unlabelled and any(row.number_mask[k : k + 1] == (True,) for row in data)) or not indexes:
            raise header.make_error(f"expected a label such as HV above column {k + 1}, found {label[:40]!r}")
    header.used, count = ALL_CELLS, len(indexes)
    columns = [Column("", "the header", 1, [header] * count, indexes, [labels[k] for k in indexes])]
    for number, row in enumerate(data, start=2):
        row.used |= (1 << indexes[0]) - 1
        name = " ".join(row.cells[: indexes[0]]).strip()
        columns.append(Column.from_cells(name, f"{row.unit} {row.line}", number, [row] * count, indexes))
    return Table(columns, [row.text for row in sheet.rows[: sheet.rows.index(header)]])


def _holds_labelled_matrices(sheet: Sheet, data: list[Row], label_count: int) -> bool:
    """Whether labels such as HH name the rows of a matrix, or whole matrices, rather than settings."""
    are_matrix_rows = label_count <= 4 and max(row.number_count for row in data[:4]) > 2
    if are_matrix_rows and all(abs(value or 0) < MIN_COUNT for row in data[:4] for value in row.values[1:]):
        return True
    with suppress(InputError):
        are_matrix_rows |= len(data) == 4 and all(
            abs(x or 0) <= 1 for row in data for x in row.values
        )  # or a ket
        rho = read_matrices(sheet.copy()).rho if are_matrix_rows or data[0].number_count >= 16 else None
        return rho is not None and (are_matrix_rows or has_states(Layout(rho)))
    return False


def _find_table(sheet: Sheet) -> Table | None:
    """Return the table of one state's counts or means, if the sheet holds one."""
    for header in _iterate_headers(sheet):
        labels = [parse_label(cell) for cell in set(header.cells)]
        if sum(len(label) == 1 and not is_pauli(label) for label in labels) >= max(4, len(labels) - 3):
            sheet.expand()
            return _build_grid_table(sheet, header)
        if sum(len(label) == 2 for label in labels) >= 9:
            sheet.expand()
            return _build_transposed_table(sheet, header)
    candidate, last = sheet, sheet.rows[-1:]
    if (
        sheet.tail and any(map(parse_label, last[0].cells)) and last[0].number_count < 8
    ):  # a row for each shot
        candidate = Sheet(sheet.rows + sheet.tail.merge_repeats(sheet.rows))
    data, get_label = find_labelled_rows(candidate)
    if data and not _holds_labelled_matrices(candidate, data, len(set(map(get_label, data)))):
        sheet.rows, sheet.tail = candidate.rows, candidate.tail
        if sheet.tail:
            sheet.expand()
            return _find_table(sheet)
        return build_labelled_table(sheet, data, get_label)
    for header in _iterate_headers(sheet, 4):  # up to four outcomes, 00 to 11
        if find_direction_columns(header.cells):
            sheet.expand()
            return build_table(sheet, list_rows_below(sheet, header), "a row of counts")
        # With 16 names or more, they may be the parameters of matrices.
        if len(header.cells) < 16 and any(map(any, find_party_columns(header.cells, "xyz"))):
            raise InputError(
                "it gives the directions of one party only; tomography needs ax, ay, az and bx, by, bz. "
                "For a steering experiment, use `eprsteer test`"
            )
    return None


def _find_settings_header(sheet: Sheet) -> Row | None:
    """Return a header of settings, if the rows below it are states and not the times or errors of one state."""
    for header in _iterate_headers(sheet):
        if len(set(parse_header_settings(header)) - {""}) > 4:
            names = [
                row.cells[0].lower() for row in sheet.rows[sheet.rows.index(header) :] if row.number_count
            ]
            is_one_state = len(names) < 10 and any(
                is_exposure_name(x) or _BESIDE_COUNTS.search(x) for x in names
            )
            return None if is_one_state and len(set(header.cells)) >= 16 else header
    return None


def holds_measurements(sheet: Sheet) -> bool:
    """Whether a sheet holds labelled counts or means. They may be damaged, which reading them reports."""
    try:
        return bool(
            find_experiment_header(sheet)
            or has_trial_header(sheet)
            or _find_settings_header(sheet)
            or _find_table(sheet.copy())
        )
    except InputError:
        return True


def interpret_sheet(sheet: Sheet, options: ReadOptions) -> Contents:
    """Read a sheet, marking the cells that are used."""
    if find_experiment_header(sheet):
        raise InputError(
            "these are the counts of a steering experiment, not of a tomography: use `eprsteer test`"
        )
    if options.sweep:
        sheet.expand()
    if header := _find_settings_header(sheet):
        return read_count_rows(sheet, header, options)
    if not (table := _find_table(sheet)):
        if has_trial_header(sheet):
            raise InputError(
                "these trials do not name both parties' bases; for a steering experiment, use `eprsteer test`"
            )
        return read_matrices(sheet)
    if options.variable not in table.names:
        table = stack_outcome_columns(table)
    return read_sweep(table, options.sweep, lambda state: _read_state(state, options))


def _read_state(table: Table, options: ReadOptions) -> CountTable | MeanTable:
    label_columns = [column for column in table.columns if is_label_column(column.texts)]
    if label_columns and find_outcomes(table)[0] is None:
        labels = set(join_labels(label_columns))
        if len(table.rows) == 9 and len(table.numeric) >= 4:
            raise InputError(
                "these look like counts of nine bases whose outcomes have no names; "
                "name their four columns 00, 01, 10 and 11, with Alice's bit first"
            )
        if all(map(is_pauli, labels)):
            return read_means(table, label_columns, options.variable)
    return read_counts(table, options)
