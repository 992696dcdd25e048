# The only code that uses Snakemake's private interfaces. It has no public hook for either task below, so
# pyproject.toml pins the minor release that this file is tested on. Run tests/workflow before raising the pin.

import json
from contextlib import suppress

from snakemake.dag import DAG
from snakemake.settings.enums import RerunTrigger

from eprsteer.errors import InputError
from eprsteer.runtime.outdated import is_outdated
from eprsteer.results.provenance import read_manifest


def is_eprsteer_rule(rule):
    """Return whether the rule's params come from `job()`. A workflow that imports this one has other rules too."""
    return {"spec", "command", "uses_gpu"} <= {*rule.params.keys()}


# 1. Re-runs from provenance. Snakemake's metadata is in .snakemake/, which is not copied with results/. The
# manifests are, so they decide which jobs are outdated.


def add_manifest_checksums(get_recorded_checksums):
    """Copying changes modification times. Snakemake then compares an input with its checksum, if it has one."""

    def get_input_checksums(job, path):
        checksums = get_recorded_checksums(job, path)
        if checksums == {None}:
            with suppress(InputError):
                manifests = (read_manifest(Path(output)) or {"inputs": {}} for output in job.output)
                return {
                    (sha256 := each["inputs"].get(str(path))) and f"sha256:{sha256}" for each in manifests
                }
        return checksums

    return get_input_checksums


def force_outdated_jobs(update_needrun):
    async def update_with_manifests(dag, *arguments, **options):
        if dag.workflow.is_main_process and RerunTrigger.PARAMS in dag.workflow.rerun_triggers:
            persistence = dag.workflow.persistence
            persistence.input_checksums = add_manifest_checksums(persistence.input_checksums)
            for job in dag.jobs:
                if is_eprsteer_rule(job.rule) and not dag.finished(job):
                    if is_outdated(json.loads(job.params.spec)):
                        dag.forcefiles.update(job.output)
        await update_needrun(dag, *arguments, **options)

    return update_with_manifests


DAG.update_needrun = force_outdated_jobs(DAG.update_needrun)


# 2. GPU requests. The SLURM plugin requests a GPU for every job that has a `gpu_model`. `--set-resources` applies to
# all jobs of a rule and overrides the rule's own resources, so they are filtered after it has been applied.


def restrict_to_gpu_jobs(resource, uses_gpu):
    def evaluate_resource(wildcards, input, attempt, threads, rulename, async_run):
        value = resource.evaluate(
            wildcards, input=input, attempt=attempt, threads=threads, rulename=rulename, async_run=async_run
        ).value
        requests_gpu = resource.name != "gres" or str(value).startswith("gpu")
        return None if requests_gpu and not uses_gpu(wildcards, input) else value

    return evaluate_resource


for each in filter(is_eprsteer_rule, workflow.rules):
    for name in {"gpu", "gpu_model", "gres"} & {*each.resources}:
        each.resources[name] = restrict_to_gpu_jobs(each.resources.get(name), each.params["uses_gpu"])
