"""`eprsteer run`: run the workflow from any directory."""

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec

import typer

from eprsteer.study.locations import WORKFLOW, located

_PATH_FLAGS = ("--configfile", "--configfiles", "--profile", "--workflow-profile")


def _resolve_path_arguments(arguments: list[str]) -> Iterator[str]:
    """Resolve paths such as config/paper.yaml and profiles/slurm to the package's files, unless they exist locally."""
    flag = ""
    for argument in arguments:
        value = argument
        if argument.startswith("-"):
            flag, _, value = argument.partition("=")
        yield (
            argument.removesuffix(value) + str(located(value)) if value and flag in _PATH_FLAGS else argument
        )
        # Only `--configfile A B` takes several values. After any other value, a bare argument is a target.
        if value and (value != argument or "profile" in flag):
            flag = ""


def run(ctx: typer.Context) -> None:
    """Run the workflow into ./results. Snakemake's flags pass through, such as --cores 2 and --configfile."""
    if not find_spec("snakemake"):
        raise ModuleNotFoundError(name="snakemake")
    snakemake = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    # Without this flag, Snakemake would use any directory named `default` as the profile.
    arguments = ["--workflow-profile=profiles/default", *ctx.args]
    os.execv(sys.executable, [*snakemake, *_resolve_path_arguments(arguments)])
