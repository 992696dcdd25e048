"""Bound the g = 1/R of states by the certificates of other states, their anchors.

After Bob's filter, g is a seminorm of C = [a | T]. Local rotations and reflections leave it unchanged, and it is
at most 1 for a single entry of 1. So if T = diag(t), g grows with each of the six coordinates v = (|a|, |t|), and

- an anchor's witness gives a linear function of v that is at most g everywhere;
- weights w_k ≥ 0 on anchors give g(v) ≤ Σ w_k g(v_k) + ‖(v − Σ w_k v_k)₊‖₁.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.algebra import (
    EPSILON,
    States,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
)
from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.uniform_ensemble import compute_uniform_g
from eprsteer.states.visibility import compute_reciprocal

_MAX_FRAME_ERROR = 1e-3  # below this, a frame's deviation from orthogonality acts linearly
_ROWS, _COLUMNS = [1, 2, 3, 1, 2, 3], [0, 0, 0, 1, 2, 3]  # of a and t in Θ


class Coordinates(NamedTuple):
    """The coordinates v (n, 6) of states, and a bound (n,) on |g(state) − g(v)|. NaN if they are unusable."""

    values: Floats
    error: Floats

    def select(self, rows: Ints) -> Coordinates:
        return Coordinates(self.values[rows], self.error[rows])


@np.errstate(all="ignore")  # a pure marginal has no filter
def compute_coordinates(states: States, frames: Floats) -> Coordinates:
    """The coordinates in the `frames` (n, 2, 3, 3), whose columns are Alice's axes and Bob's axes after his filter."""
    filtered = states.theta @ build_inverse_boost(states.theta[:, 0])
    filtered[:, 1:] = frames[:, 0].mT @ filtered[:, 1:]
    filtered[:, :, 1:] = filtered[:, :, 1:] @ frames[:, 1]
    values = np.abs(filtered[:, _ROWS, _COLUMNS])
    filtered[:, _ROWS, _COLUMNS] = 0
    frame_error = np.abs(frames.mT @ frames - np.eye(3)).max(axis=(1, 2, 3))
    rounding = 64 * states.safety_factor * EPSILON + 16 * states.negativity
    error = (
        np.abs(filtered[:, 1:]).sum(axis=(1, 2))
        + 64 * np.where(frame_error < _MAX_FRAME_ERROR, frame_error, np.nan)
        + rounding / compute_min_marginal_eigenvalue(states.theta)
    )
    return Coordinates(values, error)


class Anchors(NamedTuple):
    """What the verified certificates of k states prove."""

    coordinates: Floats  # (k, 6)
    max_g: Floats  # (k,), an upper bound on g at those coordinates
    slopes: Floats  # (k, 6), with g(v) ≥ slopes·v for all v

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> Anchors:
        """Anchors should be in canonical form. Any deviation weakens their bounds."""
        identity = np.broadcast_to(np.eye(3), (len(evidence.states), 2, 3, 3))
        points = compute_coordinates(evidence.states, identity)
        uniform_g = compute_uniform_g(evidence.states.theta, evidence.states.safety_factor)
        operator = evidence.proof.operator
        local_bound = np.where(operator[:, 0, 0] > 0, operator[:, 0, 0], np.inf)
        slopes = np.nan_to_num(np.abs(operator[:, _ROWS, _COLUMNS]) / local_bound[:, None])
        return cls(
            points.values, np.minimum(compute_reciprocal(evidence.lower), uniform_g) + points.error, slopes
        )

    def compute_min_g(self, points: Coordinates, indices: Ints) -> Floats:
        """A lower bound on each point's g, from the witness of the anchor at `indices` (n,); −1 selects none."""
        slopes = np.vstack([self.slopes, np.zeros(6)])[indices]
        return np.asarray(np.fmax(np.einsum("ni,ni->n", slopes, points.values) - points.error, 0))

    @np.errstate(invalid="ignore")
    def compute_max_g(self, points: Coordinates, indices: Ints, weights: Floats) -> Floats:
        """An upper bound on each point's g, from `weights` (n, j) on the anchors at `indices`; −1 selects none."""
        members = np.vstack([np.column_stack([self.coordinates, self.max_g]), np.zeros(7)])[indices]
        mixture = np.einsum("nj,nji->ni", np.where(weights >= 0, weights, np.nan), members)
        g = mixture[:, 6] + (points.values - mixture[:, :6]).clip(0).sum(axis=1) + points.error
        return np.asarray(np.fmin(g, np.inf))
