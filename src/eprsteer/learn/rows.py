"""Training rows that stay on disk."""

from dataclasses import dataclass

import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.results.chunked import gather_rows


@dataclass(frozen=True)
class RowReader:
    """Stands for the array `array.values[rows]`. Indexing it with an integer array reads only those rows."""

    array: xr.DataArray
    rows: Ints
    chunk_size: int  # the number of rows that a model should hold in memory

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.array.shape[1:]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Ints) -> Floats:
        return gather_rows(self.array, self.rows[indices])


type Rows = Floats | RowReader


def get_chunk_size(x: Rows) -> int:
    return x.chunk_size if isinstance(x, RowReader) else len(x)


def split_indices(indices: Ints, size: int) -> list[Ints]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
