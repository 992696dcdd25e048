"""Check one chunk of a user's file."""

from eprsteer.lab.check import check_sample
from eprsteer.runtime.job import Job
from eprsteer.runtime.lab_file import list_state_indices, read_lab_sample


def main(job: Job) -> None:
    size, chunk = job.settings["chunk_size"], int(job.wildcards["chunk"])
    sample = read_lab_sample(job, list_state_indices(job)[chunk * size : (chunk + 1) * size])
    job.save("result", check_sample(sample, job.settings["settings"], job.settings["prove"]))
