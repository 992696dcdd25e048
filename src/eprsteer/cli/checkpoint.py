"""Checkpoints of a long `check`: the finished states are saved, so that the same command can resume."""

import hashlib
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.lab.check import CHUNK_SIZE, check_chunk
from eprsteer.parallel import map_chunks
from eprsteer.results.dataset import joined
from eprsteer.results.netcdf import load, save
from eprsteer.sources import PACKAGE, compute_fingerprint
from eprsteer.states.estimate import Sample

_SAVE_INTERVAL_SECONDS = 2  # of work, after `kill -9`. Saving more often would cost more than a few percent


def _compute_checkpoint_key(sample: Sample, options: dict[str, Any]) -> str:
    """Hash everything that the result depends on: the data, their errors, the options and the source code."""
    region = sample.region
    digest = hashlib.sha256(repr((options, sample.notes, sample.retardance)).encode())
    for array in (sample.rho, sample.states, sample.index, region.stated, region.rounding, region.covariance):
        digest.update(b"" if array is None else array.tobytes())
    digest.update(
        repr(sample.parameter_name).encode()
        + (b"" if sample.parameter is None else sample.parameter.tobytes())
    )
    digest.update(repr(None if sample.names is None else sample.names.tolist()).encode())
    digest.update(compute_fingerprint(PACKAGE.rglob("*.py")).encode())
    return digest.hexdigest()[:12]


class Checkpoint:
    """A resumable check of a repaired sample. Parts are saved next to the first output, or in the user cache."""

    def __init__(self, sample: Sample, options: dict[str, Any], outputs: list[Path]) -> None:
        self._sample, self._options = sample, options
        name = outputs[0] if outputs else platformdirs.user_cache_path("eprsteer") / "check"
        self.directory = name.with_name(f"{name.name}.unfinished-{_compute_checkpoint_key(sample, options)}")
        self._saved: list[xr.Dataset] = []
        self._unsaved: list[xr.Dataset] = []
        self._lock, self._last_saved = threading.Lock(), time.monotonic()
        for path in sorted(self.directory.glob("part-*.nc")):
            with suppress(InputError):  # a corrupt part is recomputed
                self._saved.append(load(path))

    def _list_saved_states(self) -> list[int]:
        return [state for part in self._saved for state in part["state"].values.tolist()]

    def save(self) -> int:
        """Write the finished states to disk if possible, and return the number of saved states."""
        with self._lock:
            self._last_saved = time.monotonic()
            if self._unsaved:
                part = joined(self._unsaved)
                with suppress(OSError):  # the check can continue without a checkpoint
                    self.directory.mkdir(parents=True, exist_ok=True)
                    save(part, self.directory / f"part-{part['state'].values.min()}.nc")
                    self._saved, self._unsaved = [*self._saved, part], []
            return len(set(self._list_saved_states()))

    def join_finished(self) -> xr.Dataset:
        """Return the results of the finished states, sorted by index."""
        parts = [*self._saved, *self._unsaved]
        if (
            len(parts) == 1 and (np.diff(parts[0]["state"].values) > 0).all()
        ):  # a saved part may be out of order
            return parts[0]
        combined = joined(parts)
        # Two concurrent runs may have checked the same state.
        _, unique_rows = np.unique(combined["state"].values, return_index=True)
        return joined([combined.isel(state=unique_rows)])

    def run(self) -> xr.Dataset:
        """Check the remaining states, and return the results of all states."""
        done = np.isin(self._sample.index, self._list_saved_states())
        if done.any():
            print(f"eprsteer: resuming after the {done.sum()} states in {self.directory}", file=sys.stderr)
        remaining = self._sample[~done]

        def run_chunk(rows: slice) -> None:
            part = check_chunk(remaining[rows], **self._options)
            with self._lock:
                self._unsaved.append(part)
            if len(remaining) > CHUNK_SIZE and time.monotonic() - self._last_saved > _SAVE_INTERVAL_SECONDS:
                self.save()

        map_chunks(run_chunk, len(remaining), CHUNK_SIZE, "check")
        return self.join_finished()

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
