"""Read the chunk files of a labelled data set in sequence, without the certificates of variable length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from eprsteer.learn.classes import get_labels
from eprsteer.results import kinds, parts
from eprsteer.results.chunked import iterate_chunks, open_lazily

_LEVEL_VARIABLES = ["rho", "level", "concurrence", "negativity", "chsh", "source_row", "published_level"]


def _drop_proofs(labeled: xr.Dataset) -> xr.Dataset:
    """The proofs stay in the chunk files, where `verify` checks them."""
    if "level" in labeled:
        return labeled[[name for name in _LEVEL_VARIABLES if name in labeled]].drop_attrs()
    if "lower" not in labeled:
        return labeled
    proved = labeled.assign(proved_unsteerable=labeled["lower"] >= 1)
    return kinds.update_parts(proved.drop_vars(parts.BEST_LOWER.variables))


def iterate_labeled(paths: list[Path]) -> Iterator[xr.Dataset]:
    """Yield the files' rows in lazy chunks. Each is readable until the next one is requested."""
    for path in paths:
        with open_lazily(path) as labeled:
            yield from iterate_chunks(_drop_proofs(labeled))


def iterate_class(paths: list[Path], label: int) -> Iterator[xr.Dataset]:
    for chunk in iterate_labeled(paths):
        yield chunk.compute().isel(state=np.flatnonzero(get_labels(chunk) == label))
