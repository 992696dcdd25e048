"""Download one of Ren and Chen's files."""

from eprsteer.runtime.job import Job
from eprsteer.study.ren import download_file


def main(job: Job) -> None:
    download_file(job.settings["source"], job.outputs["rows"][0], job.inputs["checksums"])
