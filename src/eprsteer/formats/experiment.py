"""The table of a steering experiment, in any of the layouts of docs/experiment.md, as a list of counts."""

import cmath
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.formats.analyzers import (
    OUTCOME,
    SETTING,
    Analyzer,
    find_analyzer,
    find_columns,
    is_joint_label_column,
    select_analyzer,
)
from eprsteer.formats.cells import Row, Sheet, is_total
from eprsteer.formats.experiment_counts import (
    COUNT_NAMES,
    NO_CLICK,
    find_count_column,
    find_singles,
    read_no_clicks,
    read_outcome_pair,
    read_outcomes,
    read_raw_counts,
)
from eprsteer.formats.labels import extract_stem
from eprsteer.formats.limits import MAX_TEST_CELLS, MAX_TEST_SETTINGS, MAX_TITLE_ROWS
from eprsteer.formats.numbers import normalize_value, parse_number
from eprsteer.formats.settings import find_outcomes, stack_outcome_columns
from eprsteer.formats.table import Column, Table, build_table, fill_blocks, list_rows_below
from eprsteer.states.batch import STEERERS

_RESULTS = ("plus", "minus")
_PARTY = "(?:alices?|bobs?|[ab12])?"
_ANALYZER_NAME = re.compile(
    f"{_PARTY}(?:{SETTING}|{OUTCOME}|(?:dir|bloch|n)?[xyz]|[qh]wp|half|quarter|polari[sz]er)?(?:angle)?{_PARTY}(?<=.)"
)
SIZE_LIMIT = (
    f"the limit is {MAX_TEST_SETTINGS} settings, and {MAX_TEST_CELLS} pairs of a setting and a direction"
)


@dataclass(frozen=True)
class ExperimentTable:
    """Entry i is the count of one setting and outcome of the untrusted party and one result of the trusted party."""

    layout: Literal["outcomes", "axes", "trials", "projectors"]  # what the file has a row for
    table: Table  # with a row for each entry
    party: str  # the untrusted one
    settings: list[str]
    outcomes: Ints  # 0 for +1, 1 for −1 and 2 for no click. All are 0 for projectors, which have one port
    results: Ints  # the same for the trusted party
    counts: Floats
    notes: tuple[str, ...] = ()

    def get_analyzer(self, party: str) -> Analyzer:
        if analyzer := select_analyzer(self.table, party, self.layout != "projectors"):
            return analyzer
        a = party[0]
        raise InputError(
            f"the table needs the columns {a}x, {a}y, {a}z for {party.title()}'s direction; or {party}_axis with "
            f"X, Y, Z or H, D, R; or {a}_qwp and {a}_hwp; or {a}_polarizer"
        )


def get_other_party(party: str) -> str:
    return STEERERS[party == "alice"]


def find_experiment_header(sheet: Sheet) -> Row | None:
    """Return a header that no tomography has."""
    headers = (row for row in sheet.rows[:MAX_TITLE_ROWS] if not row.number_count)
    return next((row for row in headers if {*_RESULTS} <= set(map(extract_stem, row.cells))), None)


def _tabulate_names(header: Row) -> Table:
    return Table([Column.from_cells(name, name, k, [header], [k]) for k, name in enumerate(header.cells)])


def _find_outcome_columns(table: Table) -> list[Column]:
    return [column for party in ("", *STEERERS) for column in find_columns(table, OUTCOME, party)]


def _count_known_names(row: Row) -> int:
    """Return 0 unless the row could be the header of counts or of trials."""
    table = _tabulate_names(row)
    if row.width < 2 or table.find("|".join(_RESULTS), table.columns):
        return 0
    stacked_count = 4 * any(column.is_stacked for column in stack_outcome_columns(table).columns)
    count = stacked_count + len(_find_outcome_columns(table) + table.find(COUNT_NAMES, table.columns))
    return count and count + len(table.find(_ANALYZER_NAME.pattern, table.columns))


def find_any_header(sheet: Sheet) -> Row | None:
    if header := find_experiment_header(sheet):
        return header
    rows = [row for k, row in enumerate(sheet.rows[:MAX_TITLE_ROWS]) if k < 20 or not row.number_count]
    counts = {row: count for row in rows if (count := _count_known_names(row))}
    # A title may have such names too, but is less likely to align with the row below it.
    is_aligned = {row: row.width == below.width for row, below in pairwise(sheet.rows[: MAX_TITLE_ROWS + 1])}
    return max(
        counts, key=lambda row: (not row.is_comment, is_aligned.get(row, False), counts[row]), default=None
    )


def has_trial_header(sheet: Sheet) -> bool:
    """Whether the first row names an outcome for each party."""
    return bool(sheet.rows) and len(_find_outcome_columns(_tabulate_names(sheet.rows[0]))) == 2


def find_trial_columns(sheet: Sheet) -> tuple[Row, list[int]] | None:
    """Return the header and the indexes of the settings and outcomes, if the sheet has a row for each trial."""
    if find_experiment_header(sheet) or not (header := find_any_header(sheet)):
        return None
    table = stack_outcome_columns(_tabulate_names(header))
    if any(c.is_stacked for c in table.columns) or table.find(COUNT_NAMES, table.columns):
        return None
    return header, [column.number for column in table.find(_ANALYZER_NAME.pattern, table.columns)]


def _get_column(table: Table, name: str, prefix: str = "") -> Column:
    if len(found := table.find(prefix + name, table.columns)) != 1:
        layout = "setting, outcome, bx, by, bz, plus, minus"
        raise InputError(f"expected one column named {name} and found {len(found)}; the layout is {layout}")
    return found[0]


def _fill_labels(table: Table) -> None:
    """Repeat a setting or an outcome that is written once for its block of rows."""
    named = (find_columns(table, name, party) for name in (SETTING, OUTCOME) for party in ("", *STEERERS))
    for column in (column for columns in named for column in columns):
        fill_blocks(column.rows, column.indexes[0])
        column.texts = list(map(Row.get_cell, column.rows, column.indexes, strict=True))


def _read_settings(table: Table, party: str, default_party: str, has_both_ports: bool = True) -> list[str]:
    """Return the names of the untrusted party's settings. If the table has none, each trusted direction is one."""
    columns = find_columns(table, SETTING, party) + find_columns(table, SETTING) * (party == default_party)
    columns = [column for column in columns if "setting" in column.stem] or columns
    if columns and has_both_ports and not is_joint_label_column(columns[0]):
        names = list(map(normalize_value, columns[0].read_texts()))
        for row, name in zip(table.rows, names, strict=True):
            if not name or not cmath.isfinite(parse_number(name) or 0):
                raise row.make_error(f"expected a setting in {columns[0].origin}, found {name[:20]!r}")
        return [name.upper() if len(name) == 1 else name for name in names]
    analyzers = (select_analyzer(table, each, has_both_ports) for each in (party, get_other_party(party)))
    return next((analyzer.read_names() for analyzer in analyzers if analyzer), [""] * len(table.rows))


def _identify_party(table: Table) -> str:
    """Return the party that the columns without a party's name belong to: Alice, unless only she has more."""
    has_more = [
        bool(
            find_columns(table, OUTCOME, party)
            or find_columns(table, "[xyz]|[qh]wp|polari[sz]er|axis", party)
        )
        or bool(find_singles(table, party))
        for party in STEERERS
    ]
    return "bob" if has_more == [True, False] else "alice"


def _read_outcome_rows(table: Table) -> ExperimentTable:
    """Read a row for each outcome of the untrusted party, with the other's counts `plus` and `minus`."""
    outcome = _get_column(table, "outcome", "(a|b|alice|bob)?")
    party = next((x for x in STEERERS if outcome in find_columns(table, OUTCOME, x)), "")
    named = [x for x in STEERERS if find_columns(table, "setting", x)]
    if len(named) == 1 and not find_columns(table, "setting"):
        if party not in ("", named[0]):
            raise InputError("the settings and the outcomes must be the same party's")
        party = named[0]
    party = party or _identify_party(table)
    if not find_analyzer(table, party) and not find_columns(table, SETTING):
        _get_column(table, "setting", f"({party[0]}|{party})")
    settings, outcomes = _read_settings(table, party, party), read_outcomes(outcome)
    counts = np.column_stack([read_raw_counts(table, _get_column(table, name)) for name in _RESULTS])
    row, results = np.divmod(np.arange(counts.size), 2)
    names = [settings[k] for k in row]
    return ExperimentTable(
        "outcomes", table.take(row.tolist()), party, names, outcomes[row], results, counts.ravel()
    )


def _read_joint_outcomes(table: Table, default_party: str) -> tuple[Ints | None, str]:
    """Return Alice's and Bob's outcomes (rows, 2), or None if the table has none; and a note."""
    unnamed = find_columns(table, OUTCOME)
    if results := table.find("result", unnamed) * (len(unnamed) == 2):  # as in a result of `steering_test`
        unnamed.remove(results[0])
    columns = [
        find_columns(table, OUTCOME, party) or (unnamed if party == default_party else results)
        for party in STEERERS
    ]
    if list(map(len, columns)) == [1, 1]:
        return read_outcome_pair(columns[0][0], columns[1][0])
    if not (named := _find_outcome_columns(table)):
        return None, ""
    joint, _, note = find_outcomes(Table(named))
    if joint is None or len(named) > 1:
        raise InputError(
            f"expected one outcome for each party, as in the columns outcome and bob_outcome; found "
            f"{table.describe(named)}"
        )
    named[0].read_texts()
    return np.column_stack(np.divmod(joint, 2)), f"An outcome's first symbol is Alice's. {note}".strip()


def _read_joint_rows(table: Table, steerer: str | None) -> ExperimentTable:
    """Read a layout that treats both parties alike."""
    table = stack_outcome_columns(table)
    default_party = _identify_party(table)
    party, (outcomes, note) = steerer or default_party, _read_joint_outcomes(table, default_party)
    settings = _read_settings(table, party, default_party, has_both_ports=outcomes is not None)
    column = find_count_column(table)
    counts = read_raw_counts(table, column) if column else np.ones(len(settings))
    if outcomes is None:
        zeros = np.zeros(len(counts), np.int64)
        return ExperimentTable("projectors", table, party, settings, zeros, zeros, counts)
    own, trusted = outcomes.T[:: 1 if party == "alice" else -1]
    if not (column and column.is_stacked):
        layout: Literal["outcomes", "trials"] = "outcomes" if column else "trials"
        return ExperimentTable(layout, table, party, settings, own, trusted, counts, (note,))
    no_clicks, singles_note = read_no_clicks(table, get_other_party(party), trusted, counts)
    if no_clicks is not None:
        row = np.append(np.arange(len(counts)), np.arange(0, len(counts), 4).repeat(2))
        table, settings = table.take(row.tolist()), [settings[k] for k in row]
        own = np.append(own, np.full(no_clicks.size, NO_CLICK))
        trusted, counts = np.append(trusted, np.arange(no_clicks.size) % 2), np.append(counts, no_clicks)
    return ExperimentTable("axes", table, party, settings, own, trusted, counts, (note, singles_note))


def read_experiment_table(sheet: Sheet, steerer: str | None = None) -> ExperimentTable:
    """`steerer` chooses the untrusted party, unless the layout has the columns `plus` and `minus`."""
    header, is_trials = find_any_header(sheet), bool(find_trial_columns(sheet))
    assert header
    if not is_trials and sheet.count_rows() > 100 * MAX_TEST_CELLS:
        raise InputError(f"it has {sheet.count_rows()} rows, and {SIZE_LIMIT}")
    sheet.expand()
    if is_trials:  # their cells may all be text
        below = list_rows_below(sheet, header, 0)
        data = [
            row
            for row in below
            if (row.width > 1 or row.number_count) and not (row.is_comment or is_total(row))
        ]
        if not data:
            raise header.make_error("there are no trials below this header")
    else:
        data = list_rows_below(sheet, header, 2 if find_experiment_header(sheet) else 1)
    table = build_table(sheet, data, "a row of counts", header=header)
    if not is_trials:
        _fill_labels(table)
    return _read_outcome_rows(table) if find_experiment_header(sheet) else _read_joint_rows(table, steerer)
