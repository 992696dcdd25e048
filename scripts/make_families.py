"""Write all test families to one file, with a row of truth values for each (test, m)."""

from eprsteer.learn.assembly import build_families
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    rngs = {name: job.rng(name) for name in job.references}
    job.save(
        "states",
        build_families(job.references, job.settings["size"], rngs, **job.settings.get("qutrits", {})),
    )
