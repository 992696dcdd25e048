"""Find the best m-setting boundaries of the axially symmetric states."""

from eprsteer.learn.boundaries import solve_boundary_rays
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    job.save("rays", solve_boundary_rays(job.settings["size"]).to_dataset())
