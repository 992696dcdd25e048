"""Describe one data set's test rows at every m, with their distance from the boundary."""

import xarray as xr

from eprsteer.learn.boundary_distance import describe_test_rows
from eprsteer.runtime.job import Job, read_wildcards


def main(job: Job) -> None:
    parts = [describe_test_rows(each, int(read_wildcards(each)["m"])) for each in job.open_each("states")]
    job.save("rows", xr.concat(parts, "row"))
