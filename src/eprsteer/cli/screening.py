"""A model's estimates for a sample, and their forms of output."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.cli.layout import (
    align_columns,
    format_heading,
    format_repair_note,
    format_written_paths,
    wrap_paragraph,
)
from eprsteer.errors import InputError
from eprsteer.lab.repair import repair_sample
from eprsteer.lab.tables import to_json_value
from eprsteer.learn.predict import predict
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.hierarchy_parts import LEVELS
from eprsteer.states.estimate import Sample

CAVEAT = (
    "This is an estimate, not a proof, and it ignores measurement errors. `eprsteer check` gives a verdict."
)

_CHUNK_SIZE = 1 << 15
_MAX_LISTED_STATES = 10


def _predict_chunk(sample: Sample, steerer: str, model: Path | None, code: list[Path] | None) -> xr.Dataset:
    repair: Floats = np.zeros(len(sample))
    try:
        result = predict(sample.rho, steerer=steerer, model=model, code=code)
    except InputError:  # only then is the repair, which is slower than the estimate, needed
        rho = repair_sample(replace(sample, lacks_errors=False, errors_skipped=False)).states
        result = predict(rho, steerer=steerer, model=model, code=code)
        repair = np.linalg.norm(rho - sample.rho, axis=(1, 2))
    return result.assign(repair=("state", repair))


def predict_sample(
    sample: Sample, steerer: str, model: Path | None = None, code: list[Path] | None = None
) -> xr.Dataset:
    """What `predict` gives for the nearest states, and the distance `repair` to them."""
    parts = map_chunks(
        lambda rows: _predict_chunk(sample[rows], steerer, model, code), len(sample), _CHUNK_SIZE, "predict"
    )
    result = xr.concat(parts, "state").assign_coords(state=sample.index)
    if sample.names is not None:
        result["name"] = "state", sample.names
    return kinds.update_parts(result).assign_attrs(
        steerer=steerer, notes="\n".join(sample.notes), caveat=CAVEAT
    )


def _find_min_setting_counts(result: xr.Dataset) -> xr.DataArray:
    steerable = result["steerable"].values
    return xr.DataArray(result["m"].values[steerable.argmax(axis=1)] * steerable.any(axis=1), dims="state")


def build_table(result: xr.Dataset) -> pd.DataFrame:
    """One row per state, rounded to the predictor's accuracy. `estimated_settings` is 0 where no m steers."""
    columns = {name: result[name].values for name in ("state", "name") if name in result.variables}
    if kinds.PREDICT_MODEL.is_kind_of(result):
        columns |= {"m": result["m"].item(), "steerable": result["steerable"].values}
        columns["score"] = result["score"].values.round(4)
    elif kinds.PREDICT_LEVEL.is_kind_of(result):
        columns["estimated_level"] = result["level"].values
    else:
        columns["estimated_settings"] = _find_min_setting_counts(result).values
        for m, visibility in zip(result["m"].values, result["visibility"].values.T, strict=True):
            columns[f"estimated_visibility_m{m}"] = visibility.astype(float).round(4)
    return pd.DataFrame(columns | {"repair": result["repair"].values.round(6)}, copy=False)


def print_json(result: xr.Dataset) -> None:
    """Print a list with one record per state, a line each."""
    settings = [str(m) for m in np.ravel(result.get("m", []))]
    names = ("state", "name", "repair", "visibility", "steerable", "score", "level")
    arrays = {name: result[name].values for name in names if name in result.variables}
    shared = {"steerer": result.attrs["steerer"], "notes": [*result.attrs["notes"].split("\n"), CAVEAT]}
    if kinds.PREDICT_MODEL.is_kind_of(result):
        shared["m"] = result["m"].item()
    for state in range(result.sizes["state"]):
        record = {name: to_json_value(array[state]) for name, array in arrays.items()}
        by_m = {x: dict(zip(settings, record[x], strict=True)) for x in arrays if arrays[x].ndim == 2}
        print(",\n" if state else "[", json.dumps(record | by_m | shared), sep="", end="")
    print("]")


def _tabulate_levels(result: xr.Dataset) -> tuple[str, list[list[str]]]:
    levels = result["level"].values
    title = f"Level estimated by {result.attrs['model'].upper()}-{result.attrs['feature']}:"
    return title, [["level", "states"], *([level, str((levels == level).sum())] for level in LEVELS)]


def _tabulate_states(result: xr.Dataset) -> tuple[str, list[list[str]]]:
    variable, title, count_label = "visibility", "Estimated visibility", "below 1"
    if kinds.PREDICT_MODEL.is_kind_of(result):
        name = f"{result.attrs['model'].upper()}-{result.attrs['feature']}"
        variable, title, count_label = "score", f"Score of {name} (positive means steerable)", "steerable"
        result = result.drop_vars("m").assign(result[["score", "steerable"]].expand_dims("m", axis=-1))
    rows = [["state", *(f"m={m}" for m in result["m"].values)]]
    first = result.isel(state=slice(_MAX_LISTED_STATES))
    for state, values in zip(first["state"].values, first[variable].values, strict=True):
        rows.append([str(state), *(f"{value:.4f}" for value in values)])
    if result.sizes["state"] > _MAX_LISTED_STATES:
        rows.append(["..."])
    rows.append([count_label, *map(str, result["steerable"].sum("state").values)])
    return f"{title} when {result.attrs['steerer'].title()} steers with m settings:", rows


def format_summary(result: xr.Dataset, file: str, written: list[Path]) -> str:
    """The first few states and how many of all are estimated to be steerable, or the count of each level."""
    title, rows = (_tabulate_levels if kinds.PREDICT_LEVEL.is_kind_of(result) else _tabulate_states)(result)
    hint = ["--out FILE.csv or --out FILE.nc writes every state."] * (
        result.sizes["state"] > _MAX_LISTED_STATES
    )
    return "\n".join(
        [
            *format_heading(result, file),
            format_repair_note(result),
            "",
            wrap_paragraph(title),
            *align_columns(rows),
            "",
            wrap_paragraph(CAVEAT),
            *(format_written_paths(written) or hint),
        ]
    )
