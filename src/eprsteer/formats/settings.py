"""What each row of a table of counts measured: both parties' settings, and their outcomes if it names them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Ints
from eprsteer.errors import InputError
from eprsteer.formats.contents import Notation
from eprsteer.formats.labels import (
    NUMBERED_OUTCOMES,
    OUTCOMES,
    is_pauli,
    normalize_name,
    normalize_outcome,
    parse_label,
)
from eprsteer.formats.numbers import normalize_value
from eprsteer.formats.registers import select_measured_bits
from eprsteer.formats.table import Column, Table, is_label_column

_PARTIES = [("a", "b"), ("alice", "bob"), ("1", "2"), ("0", "1"), ("signal", "idler"), ("s", "i")]
_PARTS: list[tuple[Notation, Sequence[str]]] = [
    ("Bloch vectors", "xyz"),
    ("plate angles", ["(?:qwp|q|quarter)", "(?:hwp|h|half)"]),
    ("kets", ["(?:h|0|alpha)", "(?:v|1|beta)"]),
]
_FILLER = "(?:angle|theta|θ|waveplate|plate|ket|bloch|dir|direction|n|basis|setting|pol|q)?"
_ONE_OUTCOME = [{"0": 0, "1": 1}, {"1": 0, "-1": 1}, {"+": 0, "-": 1}, {"t": 0, "r": 1}]
_LENGTH_TOLERANCE = 0.02  # of a unit vector that is printed with two decimals


def find_party_columns(names: list[str], parts: Sequence[str]) -> Iterator[list[list[int]]]:
    """Yield, for each naming of the parties (a and b, 1 and 2), the indexes of their `parts`, such as ax or x_a.

    A party has none if one of its parts is missing or repeated.
    """
    stems = [re.sub(r" (in )?(deg|degrees|°|rad|radians)$| ", "", normalize_name(name)) for name in names]

    def find_indexes(party: str) -> list[int]:
        indexes = []
        for part in parts if any(party in stem for stem in stems) else ():
            pattern = re.compile(f"{_FILLER}(?:{party}{_FILLER}{part}|{part}{_FILLER}{party}){_FILLER}")
            if len(matches := [k for k, stem in enumerate(stems) if pattern.fullmatch(stem)]) != 1:
                return []
            indexes += matches
        return indexes

    return ([find_indexes(alice), find_indexes(bob)] for alice, bob in _PARTIES)


def find_direction_columns(names: list[str]) -> tuple[Notation, list[int]] | None:
    """Return the notation and the indexes, Alice's first, of a header that gives the settings as numbers."""
    for notation, parts in _PARTS:
        for alice, bob in find_party_columns(names, parts):
            if alice and bob and not set(alice) & set(bob):
                return notation, alice + bob
    return None


def read_directions(notation: Notation, columns: list[Column], party_count: int = 2) -> NDArray[Any]:
    """Return the settings (rows, parties, parts), with angles in degrees."""
    values = np.array(
        [c.read_complex() if notation == "kets" else c.read_reals("a direction or an angle") for c in columns]
    ).T
    if notation == "plate angles":
        is_radians = np.isin([column.units for column in columns], ["rad", "radians"]).T
        values = np.where(is_radians, np.degrees(values), values)
        if np.abs(values).max() <= 2 * np.pi:
            raise InputError("the plate angles look like radians; if so, end their columns' names in (rad)")
    settings = values.reshape(len(values), party_count, -1)
    lengths = np.linalg.norm(settings, axis=2)
    is_invalid = np.abs(lengths - 1) > _LENGTH_TOLERANCE if notation == "Bloch vectors" else lengths == 0
    for i in np.flatnonzero(is_invalid.any(axis=1) & (notation != "plate angles"))[:1]:
        raise columns[0].rows[i].make_error(f"the {notation} have the lengths {lengths[i].round(3)}, not 1")
    return settings


def join_labels(columns: list[Column]) -> list[tuple[str, ...]]:
    rows = zip(*(column.texts for column in columns), strict=True)
    return [sum(map(parse_label, texts), ()) for texts in rows]


def read_labels(table: Table, outcome_columns: list[Column]) -> tuple[list[tuple[str, ...]], list[Column]]:
    """Return the two letters of each row, Alice's first, and their columns."""
    columns = [c for c in table.columns if c not in outcome_columns and is_label_column(c.texts)]
    # Beside a column that distinguishes all rows, another can only name their bases.
    unique = [column for column in columns if len(set(column.texts)) == len(table.rows)]
    columns = unique if len(unique) == 1 else columns
    named = next((bob + alice for alice, bob in find_party_columns(table.names, [""]) if alice and bob), [])
    if [table.columns[k] for k in named] == columns:
        columns.reverse()
    written = join_labels(columns)
    labels = {x: x[::2] if re.fullmatch("(HV|DA|RL|PM){2}", "".join(x)) else x for x in written}
    if len({re.sub(r"\D", "", "".join(x)) for x in labels}) == 1:  # the same qubit numbers, as in X0Y1
        labels = {x: tuple(part.rstrip("0123456789") for part in label) for x, label in labels.items()}
    diagonal = max(
        ("DA", "PM"), key=lambda pair: sum(bool(set(label) & set(pair)) for label in labels.values())
    )
    for key, label in labels.items():
        row = table.rows[written.index(key)]
        if len(label) > 2 and len(columns) > 1:
            raise row.make_error(
                f"cannot tell which of its labels name the settings: {table.describe(columns)}"
            )
        if len(label) != 2 or set(label) & set("DAPM") - set(diagonal) or re.search(r"[I\d]", "".join(label)):
            raise row.make_error(
                f"expected a label such as HV, H{diagonal[0]} or ZX, found {''.join(label)!r}"
            )
    for column in columns:
        column.read_texts()
    return [labels[key] for key in written], columns


def stack_outcome_columns(table: Table) -> Table:
    """Return the table with a row for each outcome, if it has sets of four columns named by outcome."""
    names = [normalize_outcome(name[:100]) for name in table.names]
    numbered = [[names.index(x) for x in four] for four in NUMBERED_OUTCOMES if set(four) <= set(names)]
    groups = {"": numbered[-1]} if numbered else {}
    by_affix: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for k, name in enumerate(names):
        for start in range(len(name) - 1):
            by_affix[name[:start], name[start + 2 :]][name[start : start + 2]] = k
    for four in OUTCOMES:
        for (prefix, suffix), outcome_columns in by_affix.items():
            # With a fifth number, the four are channels that happen to be numbered like outcomes.
            if set(four) <= set(outcome_columns) and not any(
                map(str.isdigit, set(outcome_columns) - set(four))
            ):
                groups[prefix + suffix] = [outcome_columns[outcome] for outcome in four]
    if not groups:
        return table
    grouped = {k for four in groups.values() for k in four}
    rivals = {names[k] for k in grouped}
    for k, name in enumerate(names):
        if k not in grouped and (name in rivals or re.search("[01]{3}$", name)):
            raise InputError(
                f"{table.columns[k].origin} names a further outcome; give four columns, 00 to 11"
            )
    stacks = [(name or "counts", [table.columns[k] for k in four]) for name, four in groups.items()]
    return table.melt(stacks, "outcome", OUTCOMES[0])


def find_outcomes(table: Table) -> tuple[Ints | None, list[Column], str]:
    """Return each row's outcome, from 0 for ++ to 3 for --, its one or two columns, and a note."""
    named = table.find("outcomes?|results?|bits?(tring)?|bitstrings?", table.columns)
    for column in named or table.columns:
        texts, note = list(map(normalize_outcome, column.texts)), ""
        if (named or " " in column.texts[0]) and (selection := select_measured_bits(column.texts)):
            texts, note = [selection[0][text] for text in column.texts], selection[1]
        for four in OUTCOMES + NUMBERED_OUTCOMES if named else [*OUTCOMES[:4], NUMBERED_OUTCOMES[0]]:
            if set(texts) == set(four):
                return np.array(list(map(four.index, texts))), [column], note
    names = ["" if is_pauli(parse_label(column.texts[0])) else column.name for column in table.columns]
    for alice, bob in (
        x for part in ("(?:outcome|out|result|bit)", "") for x in find_party_columns(names, [part])
    ):
        columns = [table.columns[k] for k in alice + bob] if alice and bob else []
        sides = [list(map(normalize_value, column.texts)) for column in columns]
        for codes in _ONE_OUTCOME if sides else []:
            if all(len(set(side)) > 1 and set(side) <= set(codes) for side in sides):
                return np.array([2 * codes[a] + codes[b] for a, b in zip(*sides, strict=True)]), columns, ""
    return None, [], ""
