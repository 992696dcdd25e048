"""The provenance of a report's files: their jobs, the source of those jobs, and the commit."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eprsteer.results.provenance import read_manifest
from eprsteer.sources import PACKAGE, get_module_path, list_imports, parse_source


def read_relocated_manifest(path: Path) -> dict[str, Any] | None:
    """Return a result's manifest with the present paths of it and its inputs, since a study may have been renamed."""
    manifest = read_manifest(path)
    if manifest is None or manifest["file"] == str(path):
        return manifest
    inputs = {}
    for name, checksum in manifest["inputs"].items():
        moved = os.path.normpath(path.parent / os.path.relpath(name, Path(manifest["file"]).parent))
        inputs[moved if Path(moved).is_file() else name] = checksum
    return manifest | {"file": str(path), "inputs": inputs}


def collect_manifests(results: Iterable[Path]) -> dict[str, dict[str, Any]]:
    """Return the manifests of these results and their ancestors, by their paths. It reads no result."""
    manifests: dict[str, dict[str, Any] | None] = {}
    pending = list(map(str, results))
    while pending:
        if (name := pending.pop()) not in manifests:
            manifests[name] = manifest = read_relocated_manifest(Path(name))
            pending.extend(manifest["inputs"] if manifest else ())
    return {name: manifest for name, manifest in sorted(manifests.items()) if manifest}


def read_script_sources(script: Path, references: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Return a script's source, and by path that of the library modules that it imports or loads by `references`."""
    names = {*list_imports(parse_source(script)), *(each.partition(":")[0] for each in references)}
    names = {name for name in names if name.startswith("eprsteer.")}
    modules = sorted(get_module_path(name) for name in names if not name.startswith("eprsteer.runtime"))
    return script.read_text(encoding="utf-8"), {
        path.relative_to(PACKAGE.parent).as_posix(): path.read_text(encoding="utf-8")
        for path in modules
        if path.is_file() and path.stem != "__init__"
    }


def describe_commit(workflow: Path) -> str:
    """Return the commit of the workflow's checkout. A repository that merely contains the install is ignored."""
    if not ((workflow / ".git").exists() and shutil.which("git")):
        return "commit unknown (no git checkout)"
    command = [
        "git",
        "describe",
        "--always",
        "--abbrev=12",
        "--exclude=*",
        "--dirty= with uncommitted changes",
    ]
    process = subprocess.run(command, cwd=workflow, capture_output=True, text=True, check=False)
    return f"commit {process.stdout.strip() or 'unknown'}"
