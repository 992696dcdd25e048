"""Describe the run as an RO-Crate, with a copy of the workflow and its config."""

import json
import os

from eprsteer.atomic import write_atomically
from eprsteer.runtime.job import Job
from eprsteer.study.export.crate import WorkflowCopy, build_crate, write_source_archive
from eprsteer.study.locations import WORKFLOW
from eprsteer.study.report.origins import collect_manifests


def main(job: Job) -> None:
    def write_text(name: str, text: str) -> None:
        with write_atomically(job.outputs[name][0]) as temporary:
            temporary.write_text(text, encoding="utf-8")

    snakefile, sources, config = (job.outputs[name][0] for name in ("snakefile", "sources", "config"))
    copy = WorkflowCopy(snakefile, sources, config, job.settings["snakemake"])
    write_text("snakefile", (WORKFLOW / "Snakefile").read_text(encoding="utf-8"))
    write_text("config", os.environ["EPRSTEER_CONFIG"])
    write_source_archive(copy.sources)
    directory, manifests = job.outputs["metadata"][0].parent, collect_manifests(job.inputs["results"])
    crate = build_crate(job.settings["name"], directory, copy, manifests, job.settings["datasets"])
    write_text("metadata", json.dumps(crate, indent=1))
