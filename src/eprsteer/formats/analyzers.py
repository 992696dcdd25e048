"""One party's columns in the table of a steering experiment: its setting, its outcome and its analyzer's direction."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eprsteer.errors import InputError
from eprsteer.formats.labels import parse_label
from eprsteer.formats.settings import find_party_columns, read_directions
from eprsteer.formats.table import Column, Table

SETTING = "setting|input|basis|bases|axis|label|measurement|projector|direction|polari[sz]ation|pol"
OUTCOME = "outcome|output|result|bit(?:string)?"
_ANGLE = "(?:polari[sz]er|pol)(?:angle)?|angle"
_QUARTER, _HALF = "(?:qwp|q|quarter)", "(?:hwp|h|half)"
_BELL_NAMES = {SETTING: "xy", OUTCOME: "ab"}  # as in P(a, b | x, y)
_BASIS_NAMES = ("HV", "DA", "RL", "PM")
# A column that could give a direction in a notation that is not read.
_OTHER_DIRECTION = re.compile(r".*(?:angle|theta|phi|θ|φ|wp|polari[sz]er).*|[ab]?[xyz]")


class Analyzer(NamedTuple):
    notation: Literal[
        "Bloch vectors", "letters", "plate angles", "half-wave plate angles", "polarizer angles"
    ]
    columns: list[Column]
    letter_index: int = 0  # of this party's letter in a label such as XZ

    def read_values(self) -> NDArray[Any]:
        """Return (rows,) letters, or (rows, parts) numbers with angles in degrees."""
        if self.notation == "letters":
            return np.array([label[self.letter_index] for label in _read_labels(self.columns[0])])
        if self.notation == "Bloch vectors":
            return read_directions(self.notation, self.columns, 1)[:, 0]
        return read_directions("plate angles", self.columns, 1)[:, 0]

    def read_names(self) -> list[str]:
        if self.notation == "letters":
            return list(self.read_values().tolist())
        return [" ".join(texts) for texts in zip(*(c.read_texts() for c in self.columns), strict=True)]


def _parse_axis(text: str) -> tuple[str, ...]:
    """Return one letter, or one for each party. A basis such as HV is its first letter."""
    label = parse_label(re.sub(r"(?i)σ|\\?sigma|pauli", "", text))
    if len(label) == 4 or "".join(label) in _BASIS_NAMES:
        return label[::2]
    return () if re.search(r"[I\d]", "".join(label)) else label


def _read_labels(column: Column) -> list[tuple[str, ...]]:
    """Return each row's letters for Alice and Bob. A single letter is for both."""
    labels = list(map(_parse_axis, column.read_texts()))
    if any(len(label) == 2 for label in labels):  # HV is then a pair of polarizations
        labels = [
            x if len(x) != 1 else parse_label(text) for x, text in zip(labels, column.texts, strict=True)
        ]
    for row, label, text in zip(column.rows, labels, column.texts, strict=True):
        if len(label) != len(labels[0]) or not label:
            raise row.make_error(f"expected an axis such as X, -Z, H or D, found {text[:20]!r}")
    return [(label * 2)[:2] for label in labels]


def _holds_labels(column: Column) -> bool:
    distinct = set(column.texts)
    return 2 * sum(bool(_parse_axis(text)) for text in distinct) > len(distinct)


def is_joint_label_column(column: Column) -> bool:
    return _holds_labels(column) and any(len(_parse_axis(text)) == 2 for text in column.texts)


def find_columns(table: Table, quantity: str, party: str = "") -> list[Column]:
    """Return the columns that name a quantity and the party, as bob_setting does; or no party."""
    prefix = party and f"(?:{party}s?|{party[0]})"
    found = table.find(f"{prefix}(?:{quantity})|(?:{quantity}){prefix}", table.columns)
    if party and quantity in _BELL_NAMES and {*"abxy"} <= {column.stem for column in table.columns} - {"z"}:
        found += table.find(_BELL_NAMES[quantity][party == "bob"], table.columns)
    elif party and quantity == OUTCOME and not found and find_columns(table, SETTING):
        found = table.find(party, table.columns) * (len(table.find("alice|bob", table.columns)) == 2)
    return found


def _find_parts(table: Table, party: str, parts: list[str]) -> list[Column]:
    if not party:
        found = [table.find(f"(?:{part})(?:angle)?", table.columns) for part in parts]
        return [columns[0] for columns in found] if all(len(columns) == 1 for columns in found) else []
    indexes = (each[party == "bob"] for each in find_party_columns(table.names, parts))
    return [table.columns[k] for k in next(filter(None, indexes), [])]


def find_analyzer(table: Table, party: str, has_both_ports: bool = True) -> Analyzer | None:
    """Return the columns of a party's direction. With the party "", those that name none."""
    if columns := _find_parts(table, party, [*"xyz"]):
        return Analyzer("Bloch vectors", columns)
    if columns := _find_parts(table, party, [_QUARTER, _HALF]):
        return Analyzer("plate angles", columns)
    has_quarter_plate = any(re.search("qwp|quarter", column.stem) for column in table.columns)
    if not has_quarter_plate and (columns := _find_parts(table, party, ["(?:hwp|half)"])):
        return Analyzer("half-wave plate angles", columns)
    angles = find_columns(table, _ANGLE, party)
    if party and not has_both_ports:
        angles += table.find("(?:x|alpha|α)" if party == "alice" else "(?:y|beta|β)", table.columns)
        angles += find_columns(table, "theta|θ", party)
        angles += table.find(f"{party}|{party[0]}", table.columns)
    settings = find_columns(table, SETTING, party)
    if labels := [column for column in dict.fromkeys(settings + angles) if _holds_labels(column)]:
        # Beside a setting's name, another label is the axis.
        labels = [column for column in labels if "setting" not in column.stem] or labels
        if len(labels) > 1:
            raise InputError(f"cannot tell which column gives the axis: {table.describe(labels)}")
        return Analyzer("letters", labels)
    for column in angles[:1]:
        # With one port, the pairs of angles that are 90° apart show that they are a polarizer's.
        if has_both_ports and "pol" not in column.stem:
            raise InputError(
                f"{column.origin} could be the angle of a polarizer, of a wave plate or on the Bloch sphere. "
                "Name it as in bob_polarizer or bob_hwp, or give bx, by, bz"
            )
        return Analyzer("polarizer angles", [column])
    return None


def select_analyzer(table: Table, party: str, has_both_ports: bool = True) -> Analyzer | None:
    """Return a party's own direction, or else one that is given for both parties."""
    if own := find_analyzer(table, party, has_both_ports):
        return own
    if find_columns(table, SETTING, party):  # its settings have names, which another party's do not explain
        return shared if (shared := find_analyzer(table, "")) and shared.notation != "letters" else None
    shared = find_analyzer(table, "")
    if shared and shared.notation == "letters" and table.find(_OTHER_DIRECTION.pattern, table.columns):
        return None
    return shared and shared._replace(letter_index=party == "bob")
