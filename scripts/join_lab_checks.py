"""Join the checked chunks of a user's file."""

from eprsteer.lab.tables import build_check_table
from eprsteer.results.dataset import joined
from eprsteer.results.tables import write_csv
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    result = joined(job.load_each("chunks"))
    job.save("result", result)
    write_csv(build_check_table(result), job.outputs["table"][0])
