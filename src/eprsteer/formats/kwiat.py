"""The layouts of KwiatLab's Quantum-Tomography: per row a time, singles, coincidences and both parties' kets."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.formats.cells import Sheet, make_row
from eprsteer.formats.limits import MAX_PROJECTORS, MAX_TITLE_ROWS
from eprsteer.formats.numbers import parse_number
from eprsteer.formats.settings import find_direction_columns
from eprsteer.formats.table import Column, Table, build_table

_KETS = ["aH", "aV", "bH", "bV"]
_FOUR = [f"coincidences {bits}" for bits in ("00", "01", "10", "11")]
_COUNT_NAMES = {  # by their number: one or two detectors for each party, with or without singles
    1: ["coincidences"],
    4: _FOUR,
    3: ["singles A", "singles B", "coincidences"],
    8: [f"singles {k}" for k in (1, 2, 3, 4)] + _FOUR,
}
NOTE = "This is KwiatLab's layout. A separate file of settings is not read."
_CORRECTION = re.compile(r"(crosstalk|ctalk|efficiency|window|accidental_?correction)\W*$", re.IGNORECASE)
_DISABLED = re.compile(r"(?i)\W*(0(\.0*)?|no?|f(alse)?|none|(np\.)?(eye|identity|zeros)\([\d*, ()]*)?\W*")


def _parse_correction(value: Any) -> Floats:
    """Return the numbers of a setting: none if it is disabled, and NaN for an expression."""
    text = re.sub(r"[#%].*|\b(np|numpy)\.array", "", str(np.asarray(value, object).tolist()))
    text = re.sub(r"\b(np\.)?ones\([\d*, ]*\)", "1 1 1 1", text)
    tokens = [] if _DISABLED.fullmatch(text) else re.findall(r"[^\s,;\[\]()]+", text)
    return np.array([parse_number(token) for token in tokens], complex).real


def read_efficiencies(variables: dict[str, Any], accepts_four: bool = True) -> dict[str, Floats]:
    """Return the four detector pairs' efficiencies by their variable's name, if they differ.

    Refuse any other correction that is enabled, since the estimator has no model of it.
    """
    kinds = {name: match[1].lower() for name in variables if (match := _CORRECTION.search(name))}
    values = {name: _parse_correction(variables[name]) for name in kinds}
    is_window_disabled = any(kinds[name][0] == "a" and not values[name].size for name in kinds)
    efficiencies = {}
    for name, numbers in ((name, x) for name, x in values.items() if x.any()):
        if kinds[name] == "efficiency":
            is_neutral = np.ptp(numbers[(numbers != 0) | (len(numbers) == 4)]) == 0
            if (
                not is_neutral
                and accepts_four
                and len(numbers) == 4
                and 0 < numbers.min() <= numbers.max() < 1e15
            ):
                efficiencies[name] = numbers
                continue
        elif kinds[name] in ("crosstalk", "ctalk"):
            identities = [[1], [1, 0, 0, 1], [1, 0, 0, 1] * 2, np.eye(4).ravel().tolist()]
            is_neutral = numbers.tolist() in identities
        else:
            is_neutral = kinds[name] != "window" or is_window_disabled
        if not is_neutral:
            raise InputError(
                f"{name} enables a correction of the counts that eprsteer cannot apply. Remove it to analyze "
                "the counts as measured, or check the matrix that KwiatLab's program fits"
            )
    return efficiencies


def is_kwiat_array(array: Any) -> bool:
    if (
        array.ndim != 2
        or not 9 <= len(array) <= MAX_PROJECTORS
        or array.shape[1] not in (8, 13)
        or not np.isfinite(array).all()
    ):
        return False
    singles, coincidences = np.split(array[:, 1:-4].real, [2 if array.shape[1] == 8 else 4], axis=1)
    norms = np.linalg.norm(array[:, -4:].reshape(-1, 2, 2), axis=2)
    # Singles may be 0. If they are fewer than the coincidences, the columns are in another order.
    is_ordered = all(total == 0 or total > coincidences.sum(axis=0).max() for total in singles.sum(axis=0))
    return bool(
        is_ordered
        and (array[:, 0].real > 0).all()
        and coincidences.max() > 2
        and (abs(norms - 1) < 0.5).all()
    )


def find_kwiat_table(sheet: Sheet, intensities: Any) -> Table | None:
    """Return the table if the sheet holds bare rows in KwiatLab's layout."""
    if sheet.count_rows() > MAX_PROJECTORS or not any(
        row.number_count in (8, 13) for row in sheet.rows[:MAX_TITLE_ROWS]
    ):
        return None
    data = [row for row in sheet.rows if row.number_count > 4]
    width = max((row.number_count for row in data[1:2]), default=0)
    regular = [row.values[:width] for row in data if row.width == row.number_count == width]
    if not is_kwiat_array(np.array(regular)) or any(
        find_direction_columns(row.cells) for row in sheet.rows[:10]
    ):
        return None
    table = build_table(
        sheet, data, f"{width} numbers", ["integration time", *_COUNT_NAMES[width - 5], *_KETS]
    )
    if intensities is None:
        return table
    if not isinstance(intensities, np.ndarray) or intensities.size != len(data):
        raise InputError(f"intensity must hold one number for each of the {len(data)} rows")
    rows = [
        make_row(k, [value], "intensity") for k, value in enumerate(intensities.ravel().tolist(), start=1)
    ]
    column = Column.from_cells(
        "relative intensity", "the variable intensity", width + 1, rows, [0] * len(rows)
    )
    return Table([*table.columns, column], table.titles)


def convert_kwiat_json(tree: Any) -> Any:
    """Give the records of KwiatLab's JSON the fields of a table of counts. Return any other tree unchanged."""
    match tree:
        case {"data": [{"basis": list(), "counts": list()}, *_] as records}:
            pass
        case _:
            return tree
    read_efficiencies(tree, accepts_four=False)
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        kets = tree.get("measurement_states") or {
            # The largest column of a projector is a multiple of its ket.
            name: max(
                zip(*matrix, strict=True), key=lambda ket: sum(abs(parse_number(str(x)) or 0) for x in ket)
            )
            for name, matrix in tree.get("measurement_densities", {}).items()
        }
        converted = []
        for record in records:
            alice, bob = (kets[name] if kets else [name] for name in record["basis"])
            names = _COUNT_NAMES[len(record["counts"])] + (_KETS if kets else ["alice", "bob"])
            fields = dict(zip(names, [*record["counts"], *alice, *bob], strict=True))
            others = {name: value for name, value in record.items() if name not in ("basis", "counts")}
            converted.append(fields | {"integration_time": 1, "relative_intensity": 1} | others)
        return {name: None for name in tree if not name.startswith("measurement_")} | {"data": converted}
    raise InputError(
        "it is not KwiatLab's JSON of two qubits, where each entry has a basis of two defined names and "
        "1, 3, 4 or 8 counts"
    )
