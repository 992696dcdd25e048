"""A data set as one flat Parquet table: a row for each state and m."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

from eprsteer.atomic import write_atomically
from eprsteer.learn.folds import TEST_FOLD
from eprsteer.results.chunked import list_slices
from eprsteer.results.netcdf import build_states_variable, extract_states

_DESCRIPTIONS = {
    "m": "The number of Alice's settings that the label is for; 0 denotes all projective measurements.",
    "state": "The row's index in the study's file states/<data set>/m<m>.nc.",
    "split": "train or test.",
    "fold": "0 to 3 for the cross-validation folds of the training rows, and 4 for the test rows.",
    "steerable": "The label: whether m settings steer. False means that no steering was found, which is no proof.",
    "published_steerable": "The label that the state had before the audit.",
    "published_level": "The level that the state had before the audit.",
    "level": "The label: separable, unsteerable (but entangled), one_way, two_way or chsh.",
    "visibility": "The visibility above which the row's directions steer the state; below 1 they steer it as it is.",
    "lower": "A proved lower bound on the visibility of any m settings.",
    "proved_unsteerable": "Whether it is proved that no m settings steer.",
    "source_row": "The state's index in the file that the data set was read from.",
    "concurrence": "The concurrence.",
    "negativity": "The negativity.",
    "chsh": "The largest value of the CHSH expression; above 2 it is violated.",
}


def _flatten_rows(rows: xr.Dataset, m: int, first_index: int) -> pa.Table:
    """Return the variables of `_DESCRIPTIONS`, the entries of ρ and the directions. Certificates are omitted."""
    size = rows.sizes["state"]
    values: dict[str, Any] = {
        "m": np.full(size, m),
        "state": first_index + np.arange(size),
        "split": np.where(rows["fold"].values == TEST_FOLD, "test", "train"),
    } | {name: rows[name].values for name in _DESCRIPTIONS if name in rows.data_vars}
    columns = {name: (each, _DESCRIPTIONS[name]) for name, each in values.items()}
    rho = np.moveaxis(build_states_variable(extract_states(rows)).values, 0, -1)
    for row, column, part in np.ndindex(rho.shape[:-1]):
        text = (
            f"{('Re', 'Im')[part]} ρ[{row}, {column}], counted from 0. Alice, who steers, is the left factor."
        )
        columns[f"rho_{row}_{column}_{('re', 'im')[part]}"] = rho[row, column, part], text
    if "directions" in rows:
        directions = rows["directions"].transpose("setting", "axis", "state").values
        for setting, axis in np.ndindex(directions.shape[:-1]):
            text = f"Component {'xyz'[axis]} of the Bloch direction of Alice's setting {setting}, counted from 0."
            columns[f"direction_{setting}_{'xyz'[axis]}"] = directions[setting, axis], text
    arrays = [pa.array(each) for each, _ in columns.values()]
    fields = [
        pa.field(name, array.type, metadata={"description": text})
        for array, (name, (_, text)) in zip(arrays, columns.items(), strict=True)
    ]
    return pa.table(arrays, schema=pa.schema(fields))


def write_parquet(datasets: Mapping[int, xr.Dataset], description: Mapping[str, Any], path: Path) -> None:
    """Write the data sets of all m, which may be lazy, a row group at a time. A column that an m lacks is null.

    The file's metadata holds `description`, with the data set's source and terms, as JSON under the key `eprsteer`.
    """
    schemas = [_flatten_rows(each.isel(state=slice(1)), m, 0).schema for m, each in datasets.items()]
    schema = pa.unify_schemas(schemas, promote_options="permissive").with_metadata(
        {"eprsteer": json.dumps(description)}
    )
    with (
        write_atomically(path) as temporary,
        temporary.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=["m", "split", "level"]) as writer,
    ):
        for m, dataset in datasets.items():
            for rows in list_slices(dataset.sizes["state"]):
                tables = [schema.empty_table(), _flatten_rows(dataset.isel(state=rows), m, rows.start)]
                writer.write_table(pa.concat_tables(tables, promote_options="permissive"))
