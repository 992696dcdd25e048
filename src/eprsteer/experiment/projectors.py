"""The projector behind each count of a tomography: one Bloch direction for Alice and one for Bob."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.states.pauli import PAULI

# Above the rounding of a printed direction, far below the distance between settings.
_DIRECTION_TOLERANCE = 1e-3
_RANK_TOLERANCE = 1e-3  # a singular value this far below the largest comes from rounded directions


def compute_letter_directions(letters: NDArray[Any], handedness: int) -> Floats:
    """Return the directions (..., 3) of polarizations such as "D", and of Pauli eigenstates such as "X" and "X-"."""
    x, y, z = np.eye(3)
    directions = {
        "H": z,
        "V": -z,
        "D": x,
        "A": -x,
        "P": x,
        "M": -x,
        "R": handedness * y,
        "L": -handedness * y,
    }
    directions |= {"X": x, "Y": y, "Z": z, "X-": -x, "Y-": -y, "Z-": -z}
    return np.array([directions[letter] for letter in letters.flat]).reshape(*letters.shape, 3)


def compute_ket_directions(kets: NDArray[Any]) -> Floats:
    """Return the directions (..., 3) of kets (..., 2), which need not be normalized."""
    means = np.einsum("...a,iab,...b->...i", kets.conj(), PAULI, kets).real
    return np.asarray(means[..., 1:] / means[..., :1])


def _index_axes(directions: Floats) -> tuple[Ints, Floats]:
    """Return the axis index, from 0, of each of one party's directions, and its sign (±1) along that axis."""
    overlap = directions @ directions.T
    first = (np.abs(overlap) > 1 - _DIRECTION_TOLERANCE**2 / 2).argmax(axis=1)
    return np.unique(first, return_inverse=True)[1], np.sign(overlap[np.arange(len(first)), first])


def _describe_missing(directions: Floats, basis_count: int) -> str:
    """Describe how many bases the directions (rows, 2, 3) belong to, and the axes that a party does not measure."""
    axes = ("diagonal basis (X: D, A)", "circular basis (Y: R, L)", "rectilinear basis (Z: H, V)")
    missing = [
        f"{party} has no {' and no '.join(absent)}"
        for party, extent in zip(("Alice", "Bob"), np.abs(directions).max(axis=0), strict=True)
        if (absent := [axis for axis, size in zip(axes, extent, strict=True) if size < _RANK_TOLERANCE])
    ]
    bases = (
        "one basis of nine" if basis_count == 1 else f"{basis_count} bases" + " of nine" * (basis_count < 9)
    )
    return "; ".join([f"They belong to {bases}", *missing])


@dataclass(frozen=True)
class Projectors:
    """An informationally complete set of k distinct product projectors."""

    design: Floats  # (k, 16), the map from Θ to their probabilities
    groups: Floats  # (k, g), 1 where a projector is in a group that shares its brightness
    detectors: Floats  # (k, e), ±1/2 for the two detectors of each axis that a party measured with both signs
    null_space: Floats  # (k, s), the combinations of frequencies that vanish for every state
    projector_indices: Ints  # (rows,), the index of each input row among the k projectors

    @classmethod
    def from_directions(cls, directions: Floats) -> Projectors:
        """Build from directions (rows, 2, 3), Alice's first.

        If they form complete bases, each basis has a separate brightness, so that drift between bases causes no bias.
        """
        directions = directions / np.linalg.norm(directions, axis=2, keepdims=True)
        (alice, alice_sign), (bob, bob_sign) = map(_index_axes, directions.swapaxes(0, 1))
        keys = np.column_stack([alice, bob, -alice_sign, -bob_sign])
        _, rows, projector_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)

        vectors = np.insert(directions[rows], 0, 1, axis=2)
        design = np.einsum("ki,kj->kij", vectors[:, 0], vectors[:, 1]).reshape(-1, 16) / 4
        if (rank := np.linalg.matrix_rank(design, rtol=_RANK_TOLERANCE)) < 16:
            raise InputError(
                f"too few independent settings: these {len(rows)} fix only {rank} of the 16 numbers that "
                f"tomography needs. {_describe_missing(directions, len(np.unique(keys[:, :2], axis=0)))}. A complete "
                "set is every pair of H, V, D and R, or all nine Pauli bases"
            )
        _, basis, outcomes = np.unique(keys[rows, :2], axis=0, return_inverse=True, return_counts=True)
        groups = np.eye(len(outcomes))[basis] if (outcomes == 4).all() else np.ones((len(rows), 1))
        sides = [(alice, alice_sign), (bob, bob_sign)]
        signs = np.hstack([np.eye(axis.max() + 1)[axis[rows]] * sign[rows, None] for axis, sign in sides])
        detectors = signs[:, (signs < 0).any(axis=0)] / 2
        null_space = np.linalg.svd(np.hstack([design, groups]))[0][:, 15 + groups.shape[1] :]
        return cls(design, groups, detectors, null_space, projector_indices)

    def merge_repeats(self, values: Floats) -> Floats:
        """Return the sums (n, k) of values (n, rows) over the rows that measured the same projector."""
        return values @ np.eye(len(self.design))[self.projector_indices]

    def sum_by_group(self, values: Floats) -> Floats:
        """Return, for each projector, the sum of values (n, k) over its group."""
        return values @ self.groups @ self.groups.T
