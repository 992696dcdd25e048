"""The outcomes and the raw counts in the table of a steering experiment."""

import re

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.formats.exposure import CLOCK, describe_quantity, is_exposure_name, is_rate_name
from eprsteer.formats.labels import normalize_name
from eprsteer.formats.numbers import normalize_value
from eprsteer.formats.table import Column, Table, validate_digit_grouping

NO_CLICK = 2
_QUALIFIER = "(?:raw|net|corrected|total)?"
COUNT_NAMES = f"{_QUALIFIER}(?:(?:counts?|coinc(?:idence)?s?|cc|pairs)+(?:rates?)?|n|c|rates?){_QUALIFIER}"
_WORDS = dict.fromkeys(["none", "no click", "no-click", "noclick", "no_click", "∅"], NO_CLICK)
_SIGNS = {"1": 0, "+": 0, "-1": 1, "-": 1, "0": NO_CLICK} | _WORDS
_BITS = {"0": 0, "1": 1, "2": NO_CLICK} | _WORDS
_MAX_COUNT = 1e12
_BACKGROUND = r"(?:acc(?:idental)?s?|background|dark counts?)"
_SUBTRACTED = re.compile(
    rf"\b{_BACKGROUND}\b.{{0,30}}\b(?:removed|subtracted|subtraction|corrected)"
    rf"|\b(?:minus|less|corrected for|subtract\w*|subtraction of) {_BACKGROUND}\b|\bnet (?:count|coinc)"
)
_NEGATION = re.compile(r"\b(?:no|not|without|before|off|false)\b")
_RAW_COUNTS = "Give the raw whole counts of each run, with nothing subtracted"
_PORTS = [("plus", "minus"), ("+", "-"), ("p", "m"), ("t", "r"), ("h", "v"), ("0", "1"), ("1", "2")]


def _decode_outcomes(column: Column, codes: dict[str, int], expected: str) -> Ints:
    values = {text: normalize_value(text) for text in set(column.read_texts())}
    for row, text in zip(column.rows, column.texts, strict=True):
        if values[text] not in codes:
            raise row.make_error(f"expected the outcome {expected}; found {text[:20]!r}")
    return np.array([codes[values[text]] for text in column.texts])


def read_outcomes(column: Column) -> Ints:
    """Return 0 for +1, 1 for −1 and 2 for no click."""
    outcomes = _decode_outcomes(column, _SIGNS, "1, -1 or 0 for no click")
    if set(outcomes) == {0, NO_CLICK} and "0" in map(normalize_value, set(column.texts)):
        raise InputError("the outcomes 0 and 1 look like bits. Write them as 1 and -1: 0 means no click")
    return outcomes


def read_outcome_pair(alice: Column, bob: Column) -> tuple[Ints, str]:
    """Return both parties' outcomes (rows, 2), which are signs or, if neither has a −1, bits; and a note."""
    values = [set(map(normalize_value, set(column.texts))) for column in (alice, bob)]
    if (values[0] | values[1]) & {"-1", "-", "+"} or not all({"0", "1"} <= each for each in values):
        return np.column_stack([read_outcomes(alice), read_outcomes(bob)]), ""
    outcomes = [_decode_outcomes(column, _BITS, "0, 1 or 2 for no click") for column in (alice, bob)]
    return np.column_stack(outcomes), "The outcomes are bits: 0 is along the direction, and 1 is against it."


def find_count_column(table: Table) -> Column | None:
    stacked = [column for column in table.columns if column.is_stacked]
    found = stacked if len(stacked) == 1 else table.find(COUNT_NAMES, stacked or table.columns)
    if len(found) > 1:
        found = [column for column in found if not re.search("rate|net|corrected", column.stem)] or found
    if len(found) > 1 or (stacked and not found):
        listed = "; ".join(column.origin for column in found or stacked)
        raise InputError(f"cannot tell which are the raw coincidences, so keep only those: {listed}")
    return next(iter(found), None)


def read_raw_counts(table: Table, column: Column) -> Floats:
    """Refuse rates, means and subtractions, whose distribution is not that of counts."""
    if not any(column.texts):
        raise InputError(f"{column.origin} is empty: fill in the counts")
    clauses = [normalize_name(x) for text in (column.name, *table.titles) for x in re.split("[;.]", text)]
    is_subtracted = any(_SUBTRACTED.search(clause) and not _NEGATION.search(clause) for clause in clauses)
    if is_subtracted or re.search("net|corrected", column.stem):
        raise InputError(
            f"accidentals were subtracted from {column.origin}, and such numbers cannot give a p-value. {_RAW_COUNTS}"
        )
    if is_rate_name(describe_quantity(table, column)):
        raise InputError(f"{column.origin} holds rates, which cannot give a p-value. {_RAW_COUNTS}")
    validate_digit_grouping([column])
    counts = column.read_reals("a count", 0, _MAX_COUNT)
    for index in np.flatnonzero(counts % 1)[:1]:
        raise column.rows[index].make_error(
            f"{counts[index]:g} is no whole number, and rates or means cannot give a p-value. {_RAW_COUNTS}"
        )
    return counts


def find_singles(table: Table, party: str) -> list[Column]:
    """Return the columns of the singles of a party's two detectors, as in bob_singles_plus or SB+."""
    owner, singles = f"(?:{party}s?|{party[0]})", "(?:singles?(?:counts?)?|s|n|total)"
    names = [re.sub(r"[\s_()\[\]'.]|-(?=\w)", "", column.name.lower()) for column in table.columns]
    for ports in _PORTS:
        templates = f"{owner}{singles}?{{0}}{singles}?|{singles}{owner}{{0}}|{singles}{{0}}{owner}"
        templates += "|singles?{0}|{0}singles?"
        patterns = (f"(?:{templates.format(re.escape(port))})(?:hz|/s|cps|rate)?" for port in ports)
        found = [[k for k, name in enumerate(names) if re.fullmatch(each, name)] for each in patterns]
        if all(len(indexes) == 1 for indexes in found):
            return [table.columns[indexes[0]] for indexes in found]
    return []


def read_no_clicks(table: Table, party: str, results: Ints, counts: Floats) -> tuple[Floats | None, str]:
    """Return the no-clicks (rows/4, 2) for the trusted party's results, in a table with four entries a row."""
    name, keys = (
        party.title(),
        [re.sub(r"^[a-z]*|[\s_(),]", "", column.name.lower()) for column in table.columns],
    )
    direct = ["0+", "0-"] if party == "bob" else ["+0", "-0"]
    if all(keys.count(key) == 1 for key in direct):
        return np.column_stack(
            [read_raw_counts(table, table.columns[keys.index(key)])[::4] for key in direct]
        ), ""
    if not (columns := find_singles(table, party)):
        has_singles = table.find(".*single.*", table.columns)
        advice = f"To count the no-clicks, give the columns {party}_singles_plus and {party}_singles_minus."
        return None, advice * bool(has_singles)
    singles = np.column_stack([read_raw_counts(table, column)[::4] for column in columns])
    coincidences = (counts[:, None] * np.eye(2)[results]).reshape(-1, 4, 2).sum(axis=1)
    for row, result in np.argwhere(singles < coincidences)[:1]:
        is_swapped = (singles[row, ::-1] >= coincidences[row]).all()
        raise table.rows[4 * row].make_error(
            f"{columns[result].origin} has {singles[row, result]:.0f} singles, fewer than that detector's "
            f"{coincidences[row, result]:.0f} coincidences. "
            + (f"{name}'s two ports look swapped" if is_swapped else "Count both over the same time")
        )
    return singles - coincidences, f"The no-clicks are {name}'s singles less the coincidences."


def validate_equal_exposure(table: Table, cells: list[int]) -> None:
    """Refuse outcomes of one setting and direction that were counted for different times."""
    for column in table.find(f"(?!(?:{CLOCK})$).*"):
        if is_exposure_name(column.name) and column.varies_within(cells):
            raise InputError(
                f"{column.origin} differs between the outcomes of one setting and direction. A p-value needs "
                "them counted over the same time; remove the column if it is not their exposure"
            )
