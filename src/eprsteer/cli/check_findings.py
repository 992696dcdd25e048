"""What `eprsteer check` found: for one state in sentences, and for many in a table."""

import math
from collections import Counter

import xarray as xr

from eprsteer.cli.layout import align_columns, wrap_paragraph
from eprsteer.cli.recipes import Record, describe_plan_verdict
from eprsteer.lab.error_bars import compute_error_bars
from eprsteer.lab.tables import build_check_records
from eprsteer.results import kinds, parts
from eprsteer.results.loss_parts import get_efficiencies
from eprsteer.results.sweep_parts import SWEEP
from eprsteer.states.batch import PARTIES, STEERERS
from eprsteer.states.rounding import FIT_ERROR

_TABLE_SETTING_COUNT = "3"  # of the visibility that a sweep's table shows
_MIN_SHOWN_ERROR = 5e-5


def _format_value(value: float | None, error: float | None) -> str:
    """To the second digit of the error, or to four decimals."""
    if value is None or value > 1e3:
        return "inf"
    if not error or error < _MIN_SHOWN_ERROR:
        return f"{value:.4f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 4)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def _format_direction_name(result: xr.Dataset, steerer: str) -> str:
    name, efficiencies = " to ".join(PARTIES[steerer]), get_efficiencies(result)
    if min(efficiencies) < 1:
        return f"{name} at efficiency {efficiencies[STEERERS.index(steerer)]:g}"
    return name + " without loss" * _has_lossy_plan(result)


def _has_lossy_plan(result: xr.Dataset) -> bool:
    return kinds.PLAN.is_kind_of(result) and result["plan_efficiency"].item() < 1


def _format_verdict(direction: Record) -> str:
    if direction["verdict"] == "steerable":
        return f"steerable with {direction['settings']} settings"
    if direction["verdict"] == "unsteerable":
        return "unsteerable with " + (
            "all POVMs" if direction["all_povms"] else "all projective measurements"
        )
    return "undecided"


def _explain_verdict(direction: Record) -> str:
    if direction["verdict"] == "undecided":
        return f"Reason: {direction['reason']}."
    if direction["verdict"] == "unsteerable":
        evidence = f"evidence: {direction['evidence']}"
        return f"Every state within the errors has a local-hidden-state model ({evidence})."
    text, recipe = "Every state within the errors violates a steering inequality", direction["recipe"]
    if not recipe or recipe["settings"] != direction["settings"] or recipe["predicted"] < 1.0001:
        return text + " that counts the missed detections" * bool(direction.get("efficiency", 1) < 1) + "."
    value = _format_value(recipe.get("estimate", recipe["predicted"]), recipe.get("error"))
    significance = f" ({recipe['significance']:.1f} σ)" if recipe.get("significance") else ""
    return f"{text}: S = {value} against the local bound 1{significance}."


def _format_setting_bound(direction: Record) -> list[str]:
    if "too_few_settings" not in direction or direction["verdict"] == "unsteerable":
        return []
    too_few, sufficient = direction["too_few_settings"], direction["settings"]
    line = f"  {too_few} setting{'s' * (too_few > 1)} cannot steer this state (proved)"
    line += f"; {sufficient} can" * bool(sufficient)
    if sufficient != too_few + 1:
        line += f". For {too_few + 1}, neither is proved"
    return [line + "."]


def _format_one_way(record: Record) -> str:
    if not record["one_way"]:
        return "undecided" if record["one_way"] is None else "no"
    steerer, other = STEERERS if record["alice"]["verdict"] == "steerable" else STEERERS[::-1]
    scope = (
        "any POVM" if record[other]["all_povms"] else "projective measurements; other POVMs are not ruled out"
    )
    return f"yes, only {' steers '.join(PARTIES[steerer])}. {other.title()} cannot steer with {scope}."


def format_state_findings(result: xr.Dataset, record: Record) -> list[str]:
    lines = [wrap_paragraph(describe_plan_verdict(result.isel(state=0)))] if _has_lossy_plan(result) else []
    fit_error = result["rounding_error"].item()
    fit_scope = (
        f", for the matrix taken as a fit with errors of ±{fit_error:.2g} per entry (--exact if it is exact)"
    )
    for steerer in STEERERS:
        direction = record[steerer]
        scope = fit_scope * (fit_error >= FIT_ERROR and direction["verdict"] != "undecided")
        lines.append(f"{_format_direction_name(result, steerer)}: {_format_verdict(direction)}{scope}")
        lines += [wrap_paragraph(_explain_verdict(direction), "  "), *_format_setting_bound(direction)]
    errors = {}
    if parts.COVARIANCE.is_declared_in(result):
        errors = {name: values.flat[0] for name, (_, values) in compute_error_bars(result).items()}
    concurrence, chsh = (_format_value(record[x], errors.get(f"{x}_error")) for x in ("concurrence", "chsh"))
    return [
        *lines,
        wrap_paragraph(f"One-way{' without loss' * _has_lossy_plan(result)}: {_format_one_way(record)}"),
        f"Concurrence {concurrence}, CHSH value {chsh}",
    ]


def _build_table_row(record: Record, parameter_name: str) -> list[tuple[str, str]]:
    """The header and the cell of each column."""
    cells = [("state", str(record["state"]))]
    if parameter_name:
        cells.append((parameter_name, f"{record['parameter']:.10g}"))
    elif "name" in record:
        cells.append(("name", str(record["name"])[:30]))
    for steerer in STEERERS:
        direction = record[steerer]
        cells += [
            (" to ".join(PARTIES[steerer]), direction["verdict"]),
            ("settings", str(direction["settings"] or "-")),
        ]
        if "too_few_settings" in direction:
            is_unsteerable = direction["verdict"] == "unsteerable"
            cells.append(("too few", "all" if is_unsteerable else str(direction["too_few_settings"])))
        if parameter_name:
            value, error = (
                direction[name][_TABLE_SETTING_COUNT] for name in ("visibility", "visibility_error")
            )
            cells.append(("visibility", _format_value(value, error)))
    cells.append(("one-way", {True: "yes", False: "no", None: "undecided"}[record["one_way"]]))
    for name, header in (("concurrence", "concurrence"), ("chsh", "CHSH")):
        cells.append((header, _format_value(record[name], record.get(f"{name}_error"))))
    return cells


def format_state_table(result: xr.Dataset, listed_count: int) -> list[str]:
    """The number of each verdict, and a row for each of the first `listed_count` states."""
    fit_count, lines = (result["rounding_error"] >= FIT_ERROR).sum().item(), []
    fit_note = f"; {fit_count} taken as fits with errors of at least ±{FIT_ERROR} per entry (--exact if they are exact)"
    for steerer in STEERERS:
        direction = result.sel(steerer=steerer)
        counts, povm_count = (
            Counter(direction["verdict"].values.tolist()),
            direction["all_povms"].sum().item(),
        )
        lines.append(
            f"{_format_direction_name(result, steerer)}: "
            + ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            + f" ({povm_count} with all POVMs)" * bool(povm_count)
            + fit_note * bool(fit_count)
        )
    parameter_name = str(result.attrs["parameter_name"])[:30] if SWEEP.is_declared_in(result) else ""
    records = build_check_records(result.isel(state=slice(listed_count)))
    rows = [_build_table_row(record, parameter_name) for record in records]
    table = [[header for header, _ in rows[0]], *([cell for _, cell in row] for row in rows)]
    legend = "settings: the fewest found that steer."
    if parameter_name:
        legend += (
            f" visibility: the critical one for {_TABLE_SETTING_COUNT} settings without loss; below 1 steers."
            " ±: one standard error."
        )
    table += [["..."]] * (listed_count < result.sizes["state"])
    return [*lines, "", *align_columns(table, ""), wrap_paragraph(legend)]
