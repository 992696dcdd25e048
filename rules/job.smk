# Helpers for the params, the resources and the report entries of all rules.

import json
import shlex
import sys
from importlib.metadata import version

from snakemake.settings.types import DeploymentMethod

from eprsteer.runtime.digest import compute_digest, list_dependencies
from eprsteer.runtime.outdated import compute_raw_checksum
from eprsteer.sources import get_module_path

ENVIRONMENT = str(ROOT / "envs" / "eprsteer.yaml")
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# Without these, glibc unmaps memory after every training step, and remapping it takes a quarter of the job.
MALLOC_SETTINGS = "MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728"
LAUNCH = shlex.join(
    ["python" if IN_CONDA else sys.executable, "-P", str(get_module_path("eprsteer.runtime.launch"))]
)
JOB = "{params.command} 2>&1 | tee {log:q} {params.redirect}"
SHOWS_PROGRESS_BAR = "eprsteer" in workflow.output_settings.log_handler_settings
VERSION = version("eprsteer")


def list_relative_paths(files):
    """Return {name: paths}, relative to the working directory where possible, so that provenance survives a move."""
    groups = {key: [paths] if isinstance(paths, str) else paths for key, paths in files.items()}
    return {key: [str(x).removeprefix(f"{Path.cwd()}/") for x in paths] for key, paths in groups.items()}


def job(
    name,
    settings=lambda wildcards: {},
    references=lambda wildcards: {},
    raw=lambda wildcards: {},
    uses_gpu=lambda wildcards: False,
):
    """Return the params of the rule that runs scripts/<name>.py.

    `references` gives, as {role: reference}, the registered code that the script loads. `raw` gives, as
    {name: paths}, the inputs that no rule makes. They are compared by content, since Snakemake would re-run for a
    moved file, and miss a new one with an old date.
    The rule's GPU resources apply only to the jobs for which `uses_gpu` is true.

    Snakemake re-runs a job when `settings`, `code` or `raw` changes. It does not track `spec` and `command`,
    since they are functions of the input, so moving or reinstalling the workflow re-runs nothing.
    """
    script = ROOT / "scripts" / f"{name}.py"

    def list_code(wildcards):
        return str(script), *references(wildcards).values()

    def list_raw_checksums(wildcards):
        return {
            key: [(x.name, compute_raw_checksum(x)) for x in paths] for key, paths in raw(wildcards).items()
        }

    def serialize_spec(wildcards, input, output, threads):
        entries = {
            "script": str(script),
            "wildcards": dict(wildcards.items()),
            "settings": settings(wildcards),
            "code": compute_digest(*list_code(wildcards)),
            "references": references(wildcards),
            "version": VERSION,
            "dependencies": list_dependencies(*list_code(wildcards)),
            "input": list_relative_paths(input) | list_relative_paths(raw(wildcards)),
            "output": list_relative_paths(output),
            "threads": threads,
            "gpu": cfg.gpu,
        }
        return json.dumps(entries)

    def build_command(wildcards, input, output, threads):
        return (
            f"{MALLOC_SETTINGS} {LAUNCH} <<< {shlex.quote(serialize_spec(wildcards, input, output, threads))}"
        )

    return {
        "settings": lambda wildcards: json.dumps(settings(wildcards), sort_keys=True),
        "code": lambda wildcards: compute_digest(*list_code(wildcards)),
        "raw": lambda wildcards: json.dumps({"raw": list_raw_checksums(wildcards)}),
        "uses_gpu": lambda wildcards, input: cfg.gpu and uses_gpu(wildcards),
        "redirect": lambda wildcards, input: "> /dev/null" if SHOWS_PROGRESS_BAR else "",
        "spec": serialize_spec,
        "command": build_command,
    }


def request_resources(mem_mb, minutes):
    """Return cluster resources that grow with each attempt. Snakemake's two processes on the node add 300 MB."""
    return {
        "mem_mb": lambda wildcards, attempt: (mem_mb + 300) * attempt,
        "runtime": lambda wildcards, attempt: minutes * attempt,
    }


def add_to_report(path, category, name, caption, data=None):
    """Flag an output for Snakemake's report. Its viewer turns a second label into a toggle, which can crash."""
    return report(
        path,
        caption=str(ROOT / "report" / f"{caption}.rst"),
        category=category,
        labels={"item": f"{name} ({data})" if data else name},
    )
