"""Compare a job's specification with the manifests of its existing outputs."""

from functools import cache
from pathlib import Path
from typing import Any

from eprsteer.errors import InputError
from eprsteer.results.provenance import compute_checksum, read_manifest, read_recorded_checksum

compute_raw_checksum = cache(compute_checksum)


def _get_current_checksum(name: str, recorded: dict[str, str]) -> str:
    """Return a result's recorded checksum, or that of a raw file. A deleted input counts as unchanged."""
    path = Path(name)
    return read_recorded_checksum(path) or (
        compute_raw_checksum(path) if path.is_file() else recorded.get(name, "")
    )


def is_outdated(spec: dict[str, Any]) -> bool:
    """Return whether an output of this job was created by other code, with other settings or from other inputs."""
    inputs = {name for names in spec["input"].values() for name in names}
    try:
        return any(
            (manifest["code"], manifest["settings"]) != (spec["code"], spec["settings"])
            or sorted(manifest["inputs"].values())
            != sorted(_get_current_checksum(x, manifest["inputs"]) for x in inputs)
            for names in spec["output"].values()
            for manifest in filter(None, (read_manifest(Path(name)) for name in names))
        )
    except InputError:  # a corrupt manifest
        return True
