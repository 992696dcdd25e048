"""From a file or a DataFrame to the table of a steering experiment, under the invariant of `pipeline`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from eprsteer.errors import InputError
from eprsteer.formats.cells import format_list
from eprsteer.formats.experiment import (
    ExperimentTable,
    find_any_header,
    find_experiment_header,
    find_trial_columns,
    read_experiment_table,
)
from eprsteer.formats.experiment_log import tabulate_log
from eprsteer.formats.limits import MAX_LINES
from eprsteer.formats.pipeline import describe_ignored, flatten_document
from eprsteer.formats.registry import Document, load_document
from eprsteer.formats.tree import convert_frame
from eprsteer.formats.trials import Tally, tally_frame, tally_text

_HEAD_ROWS = 50
_STREAMED_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".log")


def _load_source(source: Any) -> tuple[Document, Tally | None]:
    """Return the data. With a tally, they hold each distinct trial once."""
    if not isinstance(source, Path):
        frame = source.reset_index() if any(source.index.names) else source
        head = convert_frame(frame[:_HEAD_ROWS], "line")
        tallied = tally_frame(frame, head, find_trial_columns) if len(frame) > _HEAD_ROWS else None
        return (
            (Document(tallied[0]), tallied[1]) if tallied else (Document(convert_frame(frame, "line")), None)
        )
    try:
        is_text = source.suffix.lower() in _STREAMED_SUFFIXES and source.is_file()
        if is_text and (tallied := tally_text(source, find_trial_columns)):
            return Document(tallied[0]), tallied[1]
    except InputError:
        raise
    except ValueError as error:  # the general reader takes irregular rows, or names their line
        if source.stat().st_size > 8 * MAX_LINES:
            raise InputError(f"every trial must have the cells of the header: {str(error)[:200]}") from error
    return load_document(source), None


def _name_settings(data: Any) -> Any:
    """Turn a dict from settings to their counts, such as {"X": {"00": 5, ...}, ...}, into a list of records."""
    if not isinstance(data, dict):
        return data
    histograms = [
        x for x in data.values() if isinstance(x, dict) and x and set(x) <= {"00", "01", "10", "11"}
    ]
    if len(histograms) == len(data) > 1:
        return [{"setting": name, "counts": counts} for name, counts in data.items()]
    return {key: _name_settings(child) for key, child in data.items()}


def read_experiment[Result](
    source: Any, steerer: str | None, interpret: Callable[[ExperimentTable, Tally], Result]
) -> tuple[Result, tuple[str, ...]]:
    """Pass the experiment's table in a path or a DataFrame to `interpret`. Return its result and the notes."""
    document, tally = _load_source(source)
    variables, notes = flatten_document(replace(document, data=_name_settings(document.data)))
    sheets = {name: sheet for name, sheet in variables.sheets.items() if not sheet.is_hidden}
    for sheet in sheets.values():
        tabulate_log(sheet)
    names = [name for name, sheet in sheets.items() if find_experiment_header(sheet)]
    names = names or [name for name, sheet in sheets.items() if find_any_header(sheet)]
    if len(names) > 1:
        raise InputError(f"the sheets {', '.join(names)} all hold such counts; save one by itself")
    if not names:
        hidden = list(map(variables.describe, variables.sheets.keys() - sheets))
        raise InputError(
            "expected a header with the columns setting, outcome, bx, by, bz, plus, minus; or with an axis and the "
            "coincidences ++, +-, -+, --; or with setting, outcome, bob_setting, bob_outcome for each trial"
            f"{f'; {format_list(hidden)} is not read' * bool(hidden)}. For a tomography, use `eprsteer check`"
        )
    table = read_experiment_table(variables.use(names[0]), steerer)
    result = interpret(table, tally or Tally.from_row_count(len(table.counts)))
    return result, tuple(filter(None, [*notes, *table.notes, describe_ignored(document, variables)]))
