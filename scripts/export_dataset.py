"""Write one data set, with every m, as a Parquet table."""

from contextlib import ExitStack

from eprsteer.results.chunked import open_lazily
from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.export.table import write_parquet


def main(job: Job) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(open_lazily(path)) for path in job.inputs["states"]]
        datasets = {int(read_wildcards(each)["m"]): each for each in files}
        write_parquet(datasets, job.settings, job.outputs["table"][0])
