"""Replace the states in a file with one of their features."""

import xarray as xr

from eprsteer.learn.protocols import compute_feature
from eprsteer.results.chunked import iterate_chunks
from eprsteer.results.netcdf import extract_states
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    rng = job.rng()

    def compute_chunk(states: xr.Dataset) -> xr.Dataset:
        features = compute_feature(job.references["feature"], extract_states(states), rng)
        labels = states[[name for name in ("steerable", "level", "fold", "truth") if name in states]]
        return labels.assign(features.data_vars).assign_attrs(features.attrs)

    with job.open("states") as states:
        chunks = map(compute_chunk, iterate_chunks(states, job.settings["chunk_size"]))
        job.save_chunks("features", chunks, states.sizes["state"])
