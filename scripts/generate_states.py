"""Make one chunk of the data set `generated`."""

from eprsteer.learn.references import load_reference
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    generate_dataset = load_reference(job.references["dataset"])
    options = {key: value for key, value in job.settings.items() if key != "seed"}
    job.save("states", generate_dataset(int(job.wildcards["m"]), rng=job.rng(), **options))
