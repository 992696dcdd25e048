"""Train the predictor."""

import xarray as xr

from eprsteer.learn.predictor.train import fit_predictor
from eprsteer.results.netcdf import extract_states
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    sample = xr.concat(job.load_each("samples"), "state")
    job.save(
        "weights", fit_predictor(extract_states(sample), sample["visibility"].values, job.settings, job.rng())
    )
