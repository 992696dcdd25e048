"""A user's file as the input of a job."""

from dataclasses import replace

from eprsteer.arrays import Ints
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.runtime.job import Job
from eprsteer.states.estimate import Sample


def _build_read_options(job: Job) -> ReadOptions:
    """A second input file holds the imaginary parts."""
    return ReadOptions(imaginary=next(iter(job.inputs["files"][1:]), None), **job.settings["options"])


def list_state_indices(job: Job) -> Ints:
    """Return the indices of the states in the job's file."""
    return read_sample(job.inputs["files"][0], _build_read_options(job), needs_errors=False).index


def read_lab_sample(job: Job, states: Ints) -> Sample:
    """Read the states with these indices. Computing errors costs far more than reading, so it is limited to them."""
    return read_sample(
        job.inputs["files"][0], replace(_build_read_options(job), select=",".join(map(str, states)))
    )
