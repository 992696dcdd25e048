"""Read the counts of a steering experiment into cells. docs/experiment.md describes the tables."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.experiment.cells import OUTCOMES, Cells, format_direction
from eprsteer.experiment.projectors import compute_letter_directions
from eprsteer.experiment.waveplates import compute_plate_directions, describe_convention
from eprsteer.formats.experiment import SIZE_LIMIT, ExperimentTable, get_other_party
from eprsteer.formats.experiment_counts import NO_CLICK, validate_equal_exposure
from eprsteer.formats.experiment_pipeline import read_experiment
from eprsteer.formats.limits import MAX_TEST_CELLS, MAX_TEST_SETTINGS
from eprsteer.formats.trials import Tally
from eprsteer.states.batch import validate_steerer
from eprsteer.states.rounding import compute_last_digit_error

type Source = str | os.PathLike[str] | pd.DataFrame

_BLOCH_ANGLE_FACTORS = {"polarizer angles": 2, "half-wave plate angles": 4}


class Recorded(NamedTuple):
    """Counts, with the settings in the order of their names."""

    steerer: str
    names: list[str]  # of the settings
    cells: Cells
    counts: Floats  # (cells, 2 or 3, 2)
    rounding: float  # degrees that the directions' digits leave open
    layout: str
    notes: tuple[str, ...] = ()  # how the table was read, and which of its cells were ignored
    block_counts: Floats | None = None  # (blocks, cells, 2 or 3, 2), of consecutive trials
    cell_sequence: Ints | None = None  # of the first trials


def _read_unit_directions(table: ExperimentTable, party: str, retardance: int) -> tuple[Floats, float, str]:
    """Return each entry's direction, the angle by which rounding may have moved it, and a note."""
    analyzer = table.get_analyzer(party)
    written, origin = analyzer.read_values(), " and ".join(column.origin for column in analyzer.columns)
    note = f"{party.title()}'s directions are the {analyzer.notation} in {origin}."
    if analyzer.notation == "letters":
        return compute_letter_directions(written, 1), 0.0, f"{note} H is +Z, D is +X and R is +Y."
    if analyzer.notation == "plate angles":
        directions = compute_plate_directions(written[:, 0], written[:, 1], retardance)
        return directions, 0.0, f"{note} {describe_convention(retardance).partition('; --')[0]}."
    if analyzer.notation != "Bloch vectors":
        angles = np.radians(_BLOCH_ANGLE_FACTORS[analyzer.notation] * written[:, 0])
        return np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]), 0.0, note
    lengths = np.linalg.norm(written, axis=1, keepdims=True)
    rounded = written[np.abs(lengths[:, 0] - 1) > 1e-12]
    error = compute_last_digit_error(rounded.reshape(1, -1) + 0j).item() if rounded.size else 0
    return written / lengths, float(np.degrees(np.arcsin(3**0.5 * error))), ""


def _sort_names(names: list[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (len(name), name))  # so that 10 follows 9


def _index_cells(settings: list[str], directions: Floats) -> tuple[list[str], Cells, Ints]:
    """Return the settings' names, the cells, and each entry's cell. They do not depend on the row order."""
    index = {name: x for x, name in enumerate(_sort_names(settings))}
    keys = np.column_stack([np.array([index[name] for name in settings]), directions.round(9) + 0])
    _, first_rows, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if len(index) > MAX_TEST_SETTINGS or len(first_rows) > MAX_TEST_CELLS:
        raise InputError(f"it has {len(index)} settings in {len(first_rows)} pairs, and {SIZE_LIMIT}")
    return list(index), Cells(keys[first_rows, 0].astype(np.int64), directions[first_rows]), cell


def _pair_ports(directions: Floats) -> tuple[Floats, Ints]:
    """Return the axis of each projector's direction, and 0 or 1 for along or against it."""
    rounded = directions.round(6)[:, [2, 0, 1]]
    is_against = rounded[np.arange(len(rounded)), (rounded != 0).argmax(axis=1)] < 0
    return np.where(is_against[:, None], -directions, directions), is_against.astype(np.int64)


def _pair_projectors(table: ExperimentTable, retardance: int) -> ExperimentTable:
    """Make opposite directions of the untrusted party the two outcomes of one setting."""
    axes, outcomes = _pair_ports(_read_unit_directions(table, table.party, retardance)[0])
    axis = np.unique(axes.round(6) + 0, axis=0, return_inverse=True)[1]
    order = np.argsort(-outcomes, kind="stable")  # the name of the outcome +1 comes last, and so is kept
    names = {axis[k]: table.settings[k] for k in order}
    return replace(table, settings=[names[k] for k in axis], outcomes=outcomes)


def _fill_counts(table: ExperimentTable, names: list[str], cells: Cells, cell: Ints, kept: Ints) -> Floats:
    """Return the counts of a table that must give each of them once."""
    entries, outcomes, results = table.table.take(kept.tolist()), table.outcomes[kept], table.results[kept]
    has_both_results = len(set(zip(entries.rows, outcomes, strict=True))) < len(kept)

    def describe_entry(c: int, a: int, b: int) -> str:
        direction = format_direction(cells.directions[c])
        entry = f"setting {names[cells.setting[c]]}, outcome {OUTCOMES[a]}, direction {direction}"
        return entry + f", result {OUTCOMES[b]}" * bool(b or not has_both_results)

    entries.validate_unique(map(describe_entry, cell, outcomes, results, strict=True))
    validate_equal_exposure(entries, cell.tolist())
    counts = np.full((len(cells.setting), max(2, outcomes.max() + 1), 2), np.nan)
    counts[cell, outcomes, results] = table.counts[kept]
    if (missing := np.isnan(counts)).any():
        c = int(missing.sum(axis=(1, 2)).argmax())  # a mistyped row makes a cell of its own, which lacks most
        advice = "If it had no events, give it counts of 0"
        if table.layout == "projectors":
            advice = (
                "Each party needs both outcomes of a setting, such as H and V, or the angles θ and θ + 90°"
            )
        raise entries.rows[int((cell == c).argmax())].make_error(
            f"the row of {describe_entry(c, *np.argwhere(missing[c])[0])} is missing. {advice}"
        )
    return counts


def _build_recorded(table: ExperimentTable, tally: Tally, retardance: int) -> tuple[Recorded, Ints]:
    trusted = get_other_party(table.party)
    directions, rounding, note = _read_unit_directions(table, trusted, retardance)
    notes = [note]
    if table.layout == "projectors":
        directions, results = _pair_ports(directions)
        table = replace(_pair_projectors(table, retardance), results=results)
    if not len(kept := np.flatnonzero(table.results != NO_CLICK)):
        raise InputError(f"it has no event in which {trusted.title()} clicked")
    if len(kept) < len(table.results):
        notes.append(f"The events in which {trusted.title()}, the trusted party, did not click are left out.")
    names, cells, cell = _index_cells([table.settings[k] for k in kept], directions[kept])
    recorded = Recorded(table.party, names, cells, np.empty(0), rounding, table.layout, tuple(notes))
    if table.layout != "trials":
        return recorded._replace(counts=_fill_counts(table, names, cells, cell, kept)), cell
    row_cell = np.full(len(table.results), -1)
    row_cell[kept] = cell
    row, block, count = (each[row_cell[tally.row] >= 0] for each in tally[:3])
    blocks = np.zeros((block.max() + 1, len(cells.setting), max(2, table.outcomes[kept].max() + 1), 2))
    np.add.at(blocks, (block, row_cell[row], table.outcomes[row], table.results[row]), count)
    sequence = row_cell[tally.sequence]
    return recorded._replace(
        counts=blocks.sum(axis=0), block_counts=blocks, cell_sequence=sequence[sequence >= 0]
    ), cell


def _exchange_roles(table: ExperimentTable, recorded: Recorded, cell: Ints, retardance: int) -> Recorded:
    """The other party's directions are now just names of settings. The no-clicks of a trusted party do not matter."""
    own, rounding, note = _read_unit_directions(table, table.party, retardance)
    directions = np.empty((len(recorded.counts), 3))
    directions[cell] = own
    for row in np.flatnonzero(np.abs(directions[cell] - own).max(axis=1) > 1e-9)[:1]:
        raise table.table.rows[row].make_error(
            f"{table.party.title()}'s direction must be the same for all outcomes"
        )
    names, cells, new_cell = _index_cells(list(map(format_direction, recorded.cells.directions)), directions)
    counts = np.zeros((len(cells.setting), 2, 2))
    np.add.at(counts, new_cell, recorded.counts[:, :2].swapaxes(1, 2))
    return Recorded(get_other_party(table.party), names, cells, counts, rounding, table.layout, (note,))


def read_recorded(source: Source, steerer: str | None = None, retardance: int = -1) -> Recorded:
    """`steerer` is the party that is not trusted; by default the one whose settings the table lists."""

    def interpret(table: ExperimentTable, tally: Tally) -> Recorded:
        recorded, cell = _build_recorded(table, tally, retardance)
        return (
            recorded if steerer in (None, table.party) else _exchange_roles(table, recorded, cell, retardance)
        )

    if steerer is not None:
        validate_steerer(steerer)
    data = source if isinstance(source, pd.DataFrame) else Path(source)
    recorded, notes = read_experiment(data, steerer, interpret)
    if not recorded.counts.any():
        raise InputError("all its counts are 0")
    return recorded._replace(notes=tuple(filter(None, [*recorded.notes, *notes])))
