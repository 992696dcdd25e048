"""A grid on the sphere, partitioned into tiles of neighboring points."""

from functools import cache
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.simd import SINGLE_LANES, pack_lanes
from eprsteer.conic.sphere import make_fibonacci_sphere

GROUPS = 4  # in a tile, each of which fills the lanes


class Tiles(NamedTuple):
    points: Floats  # (tiles · GROUPS, 4, lanes): the vectors (1, u), tile by tile
    centers: Floats  # (tiles, 4): the same for each tile's mean
    radii: Floats  # (tiles,): the largest distance of its points from that


def _partition_points(points: Floats, size: int) -> list[Floats]:
    """Halve the points across their longest axis until `size` are left in each part."""
    if len(points) == size:
        return [points]
    longest = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    halves = np.split(points[np.argsort(points @ longest)], [len(points) // size // 2 * size])
    return [part for half in halves for part in _partition_points(half, size)]


@cache
def make_tiles(min_count: int) -> Tiles:
    size = GROUPS * SINGLE_LANES
    points = np.insert(
        np.array(_partition_points(make_fibonacci_sphere(-(-min_count // size) * size), size)), 0, 1.0, axis=2
    )
    centers = points.mean(axis=1)
    radii = np.linalg.norm(points - centers[:, None], axis=2).max(axis=1)
    return Tiles(pack_lanes(points.reshape(-1, 4)), centers.astype(np.float32), radii.astype(np.float32))
