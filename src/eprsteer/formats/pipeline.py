"""From a file to its contents: a reader decodes it, and one stage interprets the data of every format.

That stage keeps an invariant: every cell, column, sheet, register and variable is used, or is named as ignored,
or the file is refused with the cause. Reading a cell or a variable marks it as used, and whatever is unmarked at
the end is named. Something that could change the result is refused rather than ignored.
"""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

# Importing these modules registers the built-in readers.
import eprsteer.formats.readers.arrays
import eprsteer.formats.readers.netcdf
import eprsteer.formats.readers.text
import eprsteer.formats.readers.workbook  # noqa: F401
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.formats.cells import format_list
from eprsteer.formats.contents import Contents, CountTable, Matrices, SweepTable
from eprsteer.formats.kwiat import convert_kwiat_json
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.registers import marginalize_registers
from eprsteer.formats.registry import Document, load_document
from eprsteer.formats.sweeps import attach_parameter
from eprsteer.formats.tree import flatten_tree
from eprsteer.formats.variables import Variables
from eprsteer.states.estimate import Sample


def flatten_document(document: Document, state_axis: str | None = None) -> tuple[Variables, list[str]]:
    try:
        notes = marginalize_registers(document.data)
        leaves = dict(flatten_tree("", convert_kwiat_json(document.data), finds_tables=True))
    except RecursionError as error:
        raise InputError("its data are nested too deeply") from error
    return Variables(leaves, state_axis or document.state_axis, document.order), [*document.notes, *notes]


def describe_ignored(document: Document, variables: Variables) -> str:
    sheets = [(name, sheet) for name, sheet in variables.sheets.items() if name in variables.used]
    cells = [x + f" of {name}" * (len(sheets) > 1) for name, sheet in sheets for x in sheet.list_ignored()]
    groups = (cells, list(map(variables.describe, variables.list_unused())), document.ignored)
    listed = "; ".join(format_list(group) for group in groups if group)
    return f"Ignored: {listed}." if listed else ""


def read_contents(path: Path, options: ReadOptions) -> Contents | Sample:
    """Read the matrices, counts or means in a file. `options.variable` is NAME, COLUMN or NAME:COLUMN."""
    document = load_document(path)
    if isinstance(document.data, Sample):
        return document.data
    variables, notes = flatten_document(document, options.state_axis)
    name, _, column = (options.variable or "").partition(":")
    if not (is_selected := name in {*variables.arrays, *variables.sheets} - {""}):
        if name and not variables.sheets and "" not in variables.values:
            raise InputError(
                f"it has no array of numbers named {name!r}; choose from {', '.join(variables.arrays)}"
            )
        column = options.variable or ""
        name = variables.select(document.prefers_arrays, has_column=bool(column))
    with (
        add_path_to_errors(name) if name in variables.sheets and len(variables.sheets) > 1 else nullcontext()
    ):
        contents = variables.read(name, replace(options, variable=column or None))
    if isinstance(contents, Matrices):
        contents = variables.attach_errors(contents, name)
        contents = contents if document.names is None else replace(contents, names=document.names)
        variables.validate_beside_matrices(contents, name, is_selected, bool(options.imaginary))
    for state in contents.states if isinstance(contents, SweepTable) else [contents]:
        if isinstance(state, CountTable) and not options.exposure:
            variables.validate_beside_counts(state)
    contents = attach_parameter(
        contents, variables.sheets.get(name), variables.arrays, variables.use, options.sweep
    )
    partner = variables.partners.get(name)
    imaginary = f", with the imaginary part {partner}" * (partner in variables.used)
    selection = f"The variable is {name}{imaginary}." * bool(name)
    return contents.add_notes(selection, *notes, describe_ignored(document, variables))
