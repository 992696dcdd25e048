"""A result's provenance: a JSON manifest in the directory `.provenance` next to it."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eprsteer.atomic import write_atomically
from eprsteer.errors import InputError

MANIFEST_VERSION = 1

_REQUIRED = {
    "file": str,
    "sha256": str,
    "rule": str,
    "code": str,
    "settings": dict,
    "inputs": dict,
    "versions": dict,
}


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_manifest_path(path: Path) -> Path:
    return path.parent / ".provenance" / f"{path.name}.json"


def write_manifest(path: Path, origin: dict[str, Any]) -> None:
    """Record the origin and the current checksum of a file. `path` is relative to the working directory."""
    manifest = {
        "format_version": MANIFEST_VERSION,
        "file": str(path),
        "sha256": compute_checksum(path),
        **origin,
    }
    _get_manifest_path(path).parent.mkdir(exist_ok=True)
    with write_atomically(_get_manifest_path(path)) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_manifest(path: Path) -> dict[str, Any] | None:
    """Return a file's manifest, or None if the workflow did not create the file."""
    if not _get_manifest_path(path).exists():
        return None
    corrupt_error = InputError(f"{_get_manifest_path(path)} is damaged. Delete {path} and run again.")
    try:
        manifest = dict(json.loads(_get_manifest_path(path).read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise corrupt_error from error
    if manifest.get("format_version") != MANIFEST_VERSION:
        raise InputError(
            f"{_get_manifest_path(path)} is not of format version {MANIFEST_VERSION}, which we read."
        )
    if not all(isinstance(manifest.get(key), kind) for key, kind in _REQUIRED.items()):
        raise corrupt_error
    return manifest


def read_recorded_checksum(path: Path) -> str | None:
    """Return the checksum that a result had when it was created, or None for any other file."""
    return (read_manifest(path) or {}).get("sha256")


@dataclass(frozen=True)
class Ancestor:
    """A file in the lineage of a result."""

    depth: int
    name: str
    status: str  # "unchanged", "changed" or "missing", relative to the checksum that its consumer recorded
    manifest: dict[str, Any] | None  # None for raw data
    repeated: bool  # its own ancestors were listed before


def _locate_input(parent: str, child: str, current_child: Path) -> Path:
    """Return the current path of the input `parent`, given that its consumer `child` is now at `current_child`.

    So results may be moved or renamed. A symbolic link makes ".." ambiguous, so both resolutions are tried, and
    then the working directory.
    """
    if Path(parent).is_absolute():
        return Path(parent)
    relative_path = os.path.relpath(parent, Path(child).parent)
    candidates = [
        Path(os.path.normpath(current_child.parent / relative_path)),
        current_child.parent / relative_path,
        Path(parent).absolute(),
    ]
    return next(filter(Path.is_file, candidates), candidates[0])


def _get_logical_path(path: Path) -> Path:
    """Return the absolute path under the shell's logical working directory, which keeps symbolic links."""
    logical_directory = Path(os.environ.get("PWD", "."))
    return (
        logical_directory / path
        if logical_directory.is_absolute() and logical_directory.resolve() == Path.cwd()
        else path.absolute()
    )


def trace_lineage(path: Path) -> list[Ancestor]:
    """Return a result and all its ancestors, depth first."""
    path = path if read_manifest(path) else path.resolve()  # a link to a result
    root_manifest = read_manifest(path)
    if root_manifest is None:
        raise InputError(
            f"{path} has no provenance: it is not a result of the workflow, or it was moved alone"
        )
    ancestors: list[Ancestor] = []
    checksums: dict[Path, str] = {}

    def visit_ancestor(name: str, file: Path, recorded: str, depth: int) -> None:
        repeated, manifest = file in checksums, read_manifest(file)
        if not repeated:
            checksums[file] = compute_checksum(file) if file.is_file() else ""
        status = "unchanged" if checksums[file] == recorded else "changed" if checksums[file] else "missing"
        ancestors.append(Ancestor(depth, name, status, manifest, repeated))
        if manifest and not repeated:
            for parent, parent_checksum in manifest["inputs"].items():
                visit_ancestor(
                    parent, _locate_input(parent, manifest["file"], file), parent_checksum, depth + 1
                )

    visit_ancestor(root_manifest["file"], _get_logical_path(path), root_manifest["sha256"], 0)
    return ancestors
