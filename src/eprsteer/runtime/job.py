"""A script's interface to the workflow: settings, a seed, inputs, and outputs written atomically with provenance."""

import hashlib
import json
import platform
import runpy
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.atomic import remove_partials, write_atomically
from eprsteer.errors import InputError
from eprsteer.results.chunked import open_lazily, save_chunks
from eprsteer.results.netcdf import load, save
from eprsteer.results.provenance import compute_checksum, read_recorded_checksum, write_manifest


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    wildcards: dict[str, str]
    inputs: dict[str, list[Path]]
    outputs: dict[str, list[Path]]
    origin: dict[str, Any]

    @property
    def references(self) -> dict[str, str]:
        """The registered code that this job runs, by its role."""
        return dict(self.origin["references"])

    def rng(self, part: str = "") -> np.random.Generator:
        """Return a generator seeded by the study's seed, the rule and the wildcards, so independent of other jobs."""
        key = json.dumps([self.settings["seed"], self.origin["rule"], self.wildcards, part], sort_keys=True)
        return np.random.default_rng(int.from_bytes(hashlib.sha256(key.encode()).digest()))

    def load(self, name: str) -> xr.Dataset:
        return load(self.inputs[name][0])

    def open(self, name: str) -> AbstractContextManager[xr.Dataset]:
        """Open an input lazily, so that only the selected rows and variables are read."""
        return open_lazily(self.inputs[name][0])

    def open_each(self, name: str) -> Iterator[xr.Dataset]:
        """Yield each file of an input lazily. It stays open until the next one is requested."""
        for path in self.inputs[name]:
            with open_lazily(path) as dataset:
                yield dataset

    def load_each(self, name: str) -> Iterator[xr.Dataset]:
        return map(load, self.inputs[name])

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.inputs[name][0], keep_default_na=False, na_values=[""])  # a name may be "NA"

    def save(self, name: str, dataset: xr.Dataset) -> None:
        save(dataset.assign_attrs(provenance=json.dumps(self.origin)), self.outputs[name][0])

    def save_chunks(self, name: str, chunks: Iterable[xr.Dataset], row_count: int) -> None:
        """Save chunks that follow each other along `state`, holding one in memory at a time."""
        provenance = json.dumps(self.origin)
        save_chunks((x.assign_attrs(provenance=provenance) for x in chunks), row_count, self.outputs[name][0])

    def archive_output(self, name: str) -> Path:
        """Copy an output to archive/ beside it, under its checksum, where no re-run replaces it. Return the copy."""
        path = self.outputs[name][0]
        copy = path.parent / "archive" / path.with_stem(f"{path.stem}-{compute_checksum(path)[:12]}").name
        copy.parent.mkdir(exist_ok=True)
        with write_atomically(copy) as temporary:
            shutil.copyfile(path, temporary)
        return copy

    def save_table(self, name: str, table: pd.DataFrame, decimals: int = 3) -> None:
        rounded = table.round(decimals)
        rounded[rounded.select_dtypes("floating").columns] += 0  # turns −0.0 into 0.0
        with write_atomically(self.outputs[name][0]) as temporary:
            rounded.to_csv(temporary, index=False)


def read_wildcards(result: xr.Dataset) -> dict[str, str]:
    """Return the wildcards of the job that saved this result."""
    return dict(json.loads(result.attrs["provenance"])["wildcards"])


def _verify_inputs(inputs: dict[str, list[Path]]) -> dict[str, str]:
    checksums = {path: compute_checksum(path) for paths in inputs.values() for path in paths}
    for path, actual in checksums.items():
        if read_recorded_checksum(path) not in (None, actual):
            raise InputError(f"{path} was changed or damaged after it was made. Delete it and run again.")
    return {str(path): actual for path, actual in checksums.items()}


def run_job(spec: dict[str, Any]) -> None:
    """Call `main(job)` of the rule's script. Invalid input or a failed write exits with a one-line message."""
    inputs, outputs = (
        {name: list(map(Path, x)) for name, x in spec[key].items()} for key in ("input", "output")
    )
    output_paths = [path for paths in outputs.values() for path in paths]
    script, settings = Path(spec["script"]), spec["settings"]
    try:
        origin = {
            "rule": script.stem,
            "wildcards": spec["wildcards"],
            "code": spec["code"],
            "references": spec["references"],
            "settings": settings,
            "seed": settings.get("seed"),
            "inputs": _verify_inputs(inputs),
            "versions": {"eprsteer": spec["version"], "python": platform.python_version()}
            | {x: version(x) for x in spec["dependencies"]},
        }
        for path in output_paths:
            remove_partials(path)
        runpy.run_path(str(script))["main"](Job(settings, spec["wildcards"], inputs, outputs, origin))
        for path in output_paths:
            write_manifest(path, origin)
    except (InputError, OSError) as error:
        sys.exit(f"{script.stem}: {error}")
