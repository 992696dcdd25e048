"""Relabel the states of the data set `ren` for one m, keeping their order and split."""

from eprsteer.learn.references import load_reference
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    audit_dataset = load_reference(job.references["dataset"])
    job.save("states", audit_dataset(int(job.wildcards["m"]), job.inputs["states"][0], **job.settings))
