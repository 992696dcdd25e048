"""The mean and the standard deviation with which a network standardizes its inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Ints
from eprsteer.learn.rows import Rows, get_chunk_size, split_indices

_MIN_STD = 1e-9  # an input with less variation, such as Im ρ11, is rounding noise and is not rescaled


def compute_standardization(x: Rows, rows: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the center and the scale of `x[rows]`, in single precision and with the shape of one row."""
    chunks = split_indices(rows, get_chunk_size(x))
    mean = sum(x[chunk].sum(axis=0) for chunk in chunks) / len(rows)
    variance = sum(((x[chunk] - mean) ** 2).sum(axis=0) for chunk in chunks) / len(rows)
    scale = np.sqrt(variance).astype(np.float32)
    return np.asarray(mean, np.float32), np.where(scale < _MIN_STD, np.float32(1), scale)
