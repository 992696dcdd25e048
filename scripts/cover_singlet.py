"""Cover one partition of all sets of m directions, for the singlet."""

from eprsteer.runtime.job import Job
from eprsteer.study.singlet import build_partial_cover


def main(job: Job) -> None:
    m, part = int(job.wildcards["m"]), int(job.wildcards["chunk"])
    job.save("cover", build_partial_cover(m, job.settings["bound"], part, job.settings["jobs"]))
