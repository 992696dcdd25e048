"""The text summary of `eprsteer check`: what was found, under which assumptions, and what to do next."""

from pathlib import Path

import xarray as xr

from eprsteer.cli.check_advice import list_assumptions, list_next_steps
from eprsteer.cli.check_findings import format_state_findings, format_state_table
from eprsteer.cli.layout import align_columns, format_heading, format_written_paths, wrap_paragraph
from eprsteer.cli.recipes import Record, format_plan, format_recipe
from eprsteer.experiment.checker.recipe import read_retardance
from eprsteer.experiment.waveplates import describe_convention
from eprsteer.lab.tables import build_check_records
from eprsteer.results import kinds, parts
from eprsteer.states.batch import STEERERS

_MAX_LISTED_STATES = 20  # when a file has the rest


def _format_section(title: str, items: list[str]) -> list[str]:
    """A list of the items that are not empty. An item's further lines are commands, which are not wrapped."""
    lines = ["", title]
    for text, *commands in (item.split("\n") for item in items if item):
        lines += [
            "  - " + wrap_paragraph(text, "    ").lstrip(),
            *(f"      {command}" for command in commands),
        ]
    return lines


def _format_visibilities(record: Record) -> list[str]:
    rows = [["m", *record["alice"]["visibility"]]]
    for steerer in STEERERS:
        values = record[steerer]["visibility"].values()
        cells = ("inf" if value is None or value > 1e3 else f"{value:.4f}" for value in values)
        rows.append([f"{steerer.title()} steers", *cells])
    return [
        "",
        "Critical visibility of the best estimate without loss, for the best m settings found (below 1 steers)",
        *align_columns(rows),
    ]


def _format_measurements(result: xr.Dataset, record: Record) -> list[str]:
    """The plan, or else the recipes of the directions without loss."""
    retardance = read_retardance(result)
    if kinds.PLAN.is_kind_of(result):
        lines, has_plates = format_plan(result.isel(state=0), retardance), parts.DESIGN.is_declared_in(result)
    else:
        steerers = [steerer for steerer in STEERERS if record[steerer].get("efficiency", 1) == 1]
        lines = [line for steerer in steerers for line in format_recipe(record[steerer], steerer, retardance)]
        has_plates = any(record[steerer]["recipe"] for steerer in steerers)
    return [*lines, *(["", wrap_paragraph(describe_convention(retardance))] if has_plates else [])]


def format_summary(result: xr.Dataset, file: str, written: list[Path]) -> str:
    """One state in full, or a line for each of many."""
    count, (heading, *reading_notes) = result.sizes["state"], format_heading(result, file)
    if count == 1:
        (record,) = build_check_records(result)
        findings = format_state_findings(result, record)
        details = [*_format_visibilities(record), *_format_measurements(result, record)]
    else:
        findings, details = format_state_table(result, _MAX_LISTED_STATES if written else count), []
    return "\n".join(
        [
            heading,
            "",
            *findings,
            *_format_section("Assumptions", list_assumptions(result)),
            *_format_section("How the file was read", [note.replace("\n", " ") for note in reading_notes]),
            *_format_section("Next steps", list_next_steps(result, written)),
            *details,
            *[""] * bool(written),
            *format_written_paths(written),
        ]
    )
