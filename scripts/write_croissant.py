"""Describe the exported tables in Croissant."""

import json

from eprsteer.atomic import write_atomically
from eprsteer.runtime.job import Job
from eprsteer.study.export.croissant import build_croissant


def main(job: Job) -> None:
    metadata = build_croissant(job.settings["name"], job.origin["versions"]["eprsteer"], job.inputs["tables"])
    with write_atomically(job.outputs["metadata"][0]) as temporary:
        temporary.write_text(json.dumps(metadata, indent=1), encoding="utf-8")
