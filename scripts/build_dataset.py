"""Build a data set that the config registers, for one m."""

from eprsteer.learn.assembly import build_dataset
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    params = job.settings["params"] | {name: paths[0] for name, paths in job.inputs.items()}
    m, rows_per_class, max_rows = int(job.wildcards["m"]), job.settings["per_class"], job.settings["max_rows"]
    job.save(
        "states", build_dataset(job.references["dataset"], m, rows_per_class, max_rows, job.rng(), params)
    )
