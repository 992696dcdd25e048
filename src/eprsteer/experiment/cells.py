"""The cells of a steering experiment: each is one setting of Alice's and one direction of Bob's.

Counts, probabilities and scores are arrays (cell, outcome, result). Alice's outcomes are +, − and, if it is recorded,
no click. Bob's results are + and −. "Alice" is whichever party is not trusted.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.states.effects import MeasurementBatch, build_effects

OUTCOMES = (1, -1, 0)  # the labels used in tables
COUNTS = ("cell", "outcome", "result")

_SAME_AXIS_COSINE = 1 - 1e-6  # the cosine of 0.08°


class Cells(NamedTuple):
    setting: Ints  # (cells,), from 0
    directions: Floats  # (cells, 3), unit vectors

    @property
    def settings(self) -> int:
        return int(self.setting.max()) + 1

    @property
    def projectors(self) -> Floats:
        """Bob's effects (cells, 2, 4)."""
        return np.insert(self.directions[:, None] * [[0.5], [-0.5]], 0, 0.5, axis=2)

    @property
    def axis(self) -> Ints:
        """The index (cells,) of each direction's axis, from 0. The directions b and −b share one."""
        first_match = (np.abs(self.directions @ self.directions.T) > _SAME_AXIS_COSINE).argmax(axis=1)
        return np.unique(first_match, return_inverse=True)[1]

    @property
    def orientation(self) -> Floats:
        """1 or −1 (cells,): whether a direction is along or against the first one on its axis."""
        first = np.unique(axis := self.axis, return_index=True)[1]
        return np.asarray(np.sign((self.directions * self.directions[first[axis]]).sum(axis=1)))

    def compute_probabilities(self, sigma: Floats) -> Floats:
        """The probabilities (..., cells, k, 2) for assemblages (..., m, k, 4)."""
        return sigma[..., self.setting, :, :] @ self.projectors.mT

    def sum_by_setting(self, values: Floats) -> Floats:
        """The sums (m, ...) of values (cells, ...) over each setting's cells."""
        return np.tensordot(make_membership(self.setting), values, 1)


def format_direction(direction: Floats) -> str:
    return f"({', '.join(f'{part:z.4f}' for part in direction)})"


def make_membership(group: Ints) -> Floats:
    """The matrix (groups, items) that sums the items of each group."""
    return np.asarray(group == np.arange(group.max() + 1)[:, None], float)


def compute_lossy_assemblage(theta: Floats, directions: Floats, efficiency: float) -> Floats:
    """The assemblage (m, 3, 4) of one state, for Alice's `directions` (m, 3) and `efficiency`."""
    measured = MeasurementBatch(directions[None], None, np.full((1, len(directions)), efficiency))
    return np.asarray(build_effects(measured, lossy=True)[0] @ theta)


def compute_shares(counts: Floats) -> Floats:
    """Each cell's fraction (cells,) of all events."""
    return np.asarray(counts.sum(axis=(1, 2)) / max(1.0, float(counts.sum())))


def compute_frequencies(counts: Floats) -> Floats:
    """The counts divided by the total of their cell."""
    return np.asarray(counts / counts.sum(axis=(1, 2), keepdims=True).clip(1))
