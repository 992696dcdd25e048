"""`eprsteer check` for qudits: a verdict for each steering party."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.cli.outputs import CHECK, write_each, write_result
from eprsteer.errors import InputError, StateError
from eprsteer.formats.limits import MAX_CHECKED_STATES
from eprsteer.lab.qudit_input import QuditSample
from eprsteer.results.dataset import joined
from eprsteer.states.batch import PARTIES, STEERERS, validate_steerer
from eprsteer.verdicts.efficiency import parse_efficiency
from eprsteer.verdicts.qudits import classify_qudit_estimate

_COLUMNS = "verdict all_povms settings evidence margin tolerated_error upper repair reason"
_MAX_LISTED_STATES = 20


def _build_table(results: list[xr.Dataset], sample: QuditSample) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {"state": sample.index_in_file, "steerer": result.attrs["steerer"]}
            | {name: result[name].values for name in _COLUMNS.split()}
        )
        for result in results
    ]
    return pd.concat(tables).sort_values("state", kind="stable").rename(columns={"upper": "visibility"})


def _describe_row(row: pd.Series) -> str:
    steering, steered = PARTIES[row.steerer]
    if row.verdict == "undecided":
        return f"{steering} to {steered}: undecided; {row.reason}."
    if row.verdict == "steerable":
        detail = f"with {row.settings} settings, at the visibility {row.visibility:.4f}"
    else:
        detail = "for all POVMs: it is separable" if row.all_povms else "for all projective measurements"
    robustness = f"That holds up to errors of {row.tolerated_error:.2g} per entry."
    return f"{steering} to {steered}: {row.verdict}, {detail}. {robustness}"


def _format_summary(table: pd.DataFrame, sample: QuditSample, file: Path, written: list[Path]) -> str:
    lines = [f"{file}: {' '.join(sample.notes)}"]
    if len(sample.index_in_file) > _MAX_LISTED_STATES:
        counts = table.groupby(["steerer", "verdict"]).size().items()
        lines += [f"{' to '.join(PARTIES[party])}: {count} {verdict}" for (party, verdict), count in counts]
    else:
        is_several = len(sample.index_in_file) > 1
        lines += [f"State {row.state}, " * is_several + _describe_row(row) for _, row in table.iterrows()]
    return "\n".join([*lines, *(f"Wrote {path}." for path in written)])


def check_qudits(
    sample: QuditSample,
    file: Path,
    steerer: str | None,
    efficiency: float | None,
    outputs: list[Path],
    as_json: bool,
    qubit_options: Mapping[str, object],
) -> None:
    """`qubit_options` are the values of the options that apply to two qubits only, by their names."""
    for name in (name for name, value in qubit_options.items() if value is not None and value is not False):
        raise InputError(
            f"{name} is for two qubits, and {file} holds states of dimensions {sample.estimate.dims}"
        )
    if (count := len(sample.index_in_file)) > MAX_CHECKED_STATES:
        raise InputError(
            f"{file} holds {count} states and the limit is {MAX_CHECKED_STATES}: choose some with --select"
        )
    parties = STEERERS if steerer is None else (validate_steerer(steerer),)
    is_joinable = len(parties) == 1 or len(set(sample.estimate.dims)) == 1
    if not is_joinable and any(path.suffix.lower() == ".nc" for path in outputs):
        raise InputError(
            "for unequal dimensions, a .nc file holds one steering party's certificates: give --steerer"
        )
    efficiency = parse_efficiency(1 if efficiency is None else efficiency)
    try:
        results = [classify_qudit_estimate(sample.estimate, party, efficiency) for party in parties]
    except StateError as error:
        raise InputError(f"{file}: state {sample.index_in_file[error.row]} {error.cause}") from error
    table = _build_table(results, sample)
    stored = joined(results) if is_joinable else results[0]
    stored = stored.assign_coords(state=np.resize(sample.index_in_file, stored.sizes["state"]))
    stored.attrs |= {"notes": "\n".join(sample.notes), "command": CHECK.command}
    written, failures = write_each(outputs, partial(write_result, CHECK, stored, lambda _: table, None))
    records = json.loads(table.to_json(orient="records", double_precision=15))
    print(json.dumps(records, indent=1) if as_json else _format_summary(table, sample, file, written))
    if failures:
        raise OSError("; ".join(failures))
