"""Ensembles of hidden states, which bound g = 1/R from above. Everything is in the canonical frame."""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.radius.clouds import normalize_members
from eprsteer.search.radius.ensemble_loss import create_ensemble_loss, factorize_hessian_estimate
from eprsteer.search.radius.lbfgs import minimize_loss
from eprsteer.search.radius.planes import search_planes


class _Round(NamedTuple):
    size: int
    clouds: bool
    resolution: float  # the expected relative error after it
    steps: int  # of L-BFGS; more would overfit the sampled planes


# Pure states come first, since they make the simpler certificate.
_ROUNDS = (
    _Round(32, False, 0.04, 0),
    _Round(32, False, 0.02, 12),
    _Round(32, False, 0.015, 25),
    _Round(8, True, 0.015, 15),
    _Round(8, True, 6e-3, 20),
    _Round(16, True, 3e-3, 25),
    _Round(16, True, 1.5e-3, 25),
    _Round(16, True, 7e-4, 30),
    _Round(32, True, 4e-4, 30),
    _Round(32, True, 2e-4, 40),
    _Round(64, True, 1.5e-4, 40),
    _Round(64, True, 1e-4, 40),
    _Round(128, True, 1e-4, 40),
    _Round(128, True, 5e-5, 50),
    _Round(256, True, 5e-5, 50),
)
_PURE_ROUNDS = tuple(
    _Round(max(32, each.size), False, each.resolution, each.steps * (3 if each.clouds else 1))
    for each in _ROUNDS
)
_SHARPNESS = 4.0  # of the soft maximum, in units of 1/resolution
# When members split, pure states must fill the gaps, while clouds should barely move.
_PURE_SPLIT, _CLOUD_SPLIT = 0.8, 0.12
_PLANES = 12  # for each member, from each depth of the boxes
_MIN_MARGIN = 5e-5  # the checker's time grows as its reciprocal, and is a few tenths of a second here
# N members on a ring have the error _RING_ERROR / N, if t3 / t2 is well below _FLAT_RATIO.
_RING_ERROR, _FLAT_RATIO = (0.15, 0.13)
_THIN_RATIO = 0.02  # in t3 / t2: a thinner ring has no room for clouds
_PLANE_HISTORY = 3  # rounds whose planes are kept


def _create_initial_ensemble(correlations: Floats, size: int, clouds: bool) -> Floats:
    """At a = 0 the best ensemble is the image under T of the uniform one. The floor keeps its rank at 4."""
    t = np.maximum(np.abs(np.diagonal(correlations, 1)), 1e-3 * np.abs(correlations).max())
    x = np.empty((size, 4))
    x[:, 0], x[:, 1:] = clouds * 2.5 * t.min() / np.sqrt(size), t * make_fibonacci_sphere(size)
    return x


def _split_members(x: Floats, split: float) -> Floats:
    """Split each member in two, rotated apart by about this fraction of the distance to its neighbors."""
    extent = np.abs(x[:, 1:]).sum(axis=0)
    vectors, offsets = x[:, 1:] / extent, np.zeros_like(x)
    tangents = np.cross(vectors, np.random.default_rng(0).standard_normal(vectors.shape))
    tangents *= (np.linalg.norm(vectors, axis=1) / np.linalg.norm(tangents, axis=1))[:, None]
    offsets[:, 1:] = split / np.sqrt(len(x)) * tangents * extent
    narrower = x * [1 - split**2 / 2, 1, 1, 1]
    return np.concatenate([narrower + offsets, narrower - offsets])


class EnsembleSearch:
    """A sequence of improving ensembles for one state's [a | diag(t)], which must not be zero.

    For the best `members` so far, as rows (μ, r, s²), `estimate` is the largest ratio seen, and `bound` bounds all.
    """

    def __init__(self, correlations: Floats) -> None:
        self._correlations, self.rounds = correlations, 0
        smallest, middle, _ = sorted(np.abs(correlations.diagonal(1)).tolist())
        thickness = smallest / (middle + 1e-300)
        self._ring_error = _RING_ERROR * math.exp(-((thickness / _FLAT_RATIO) ** 2))
        self._rounds = _ROUNDS if thickness > _THIN_RATIO else _PURE_ROUNDS
        self.members = np.zeros((0, 5))
        self.estimate = self.bound = np.inf
        self._planes: list[Floats] = []
        self._evaluate_ensemble(_create_initial_ensemble(correlations, *self._rounds[0][:2]))

    @property
    def resolution(self) -> float:
        """The expected relative error. If T is flat the members lie on a ring, and the error falls slowly."""
        size, _, resolution, _ = self._rounds[self.rounds]
        return max(resolution, self._ring_error / size)

    @property
    def has_clouds(self) -> bool:
        return bool(self.members[:, 4].any())

    @property
    def is_finished(self) -> bool:
        return self.rounds + 1 == len(self._rounds)

    def _evaluate_ensemble(self, x: Floats) -> float:
        """Make x the latest ensemble, and the best if it is."""
        members, proportions = np.empty((len(x), 5)), np.sqrt(np.einsum("ni,ni->n", x, x))
        proportions /= proportions.sum()
        normalize_members(x, proportions, members)
        estimate, bound, planes = search_planes(
            members, self._correlations, self.resolution / 2, _PLANES * len(x)
        )
        if estimate + bound <= self.estimate + self.bound:
            self.members, self.estimate, self.bound = members, estimate, bound
        self._latest, self._proportions, self._planes = (
            x,
            proportions,
            [*self._planes[1 - _PLANE_HISTORY :], planes],
        )
        return estimate

    def improve(self, target: float = 0) -> None:
        """Run the next round: L-BFGS on the planes of the last rounds, which stops a little below `target`."""
        self.rounds += 1
        (size, clouds, _, steps), resolution = self._rounds[self.rounds], self.resolution
        if clouds != self._rounds[self.rounds - 1].clouds:
            self._planes = []
            self._evaluate_ensemble(_create_initial_ensemble(self._correlations, size, clouds))
        elif size > len(self._latest):
            self._evaluate_ensemble(_split_members(self._latest, _CLOUD_SPLIT if clouds else _PURE_SPLIT))
        before, extent = self._latest, np.abs(self._latest).sum(axis=0)
        squares = np.maximum(extent, max(extent[0], extent[1:].min())) ** 2 * self._proportions[:, None]
        loss = create_ensemble_loss(np.concatenate(self._planes), self._proportions, _SHARPNESS / resolution)
        # With pure states the loss is not smooth, so a Hessian estimate does not help.
        preconditioner = (
            factorize_hessian_estimate(loss, before, 1 / squares)
            if clouds
            else np.sqrt(squares).reshape(1, -1)
        )
        after = minimize_loss(loss, before, preconditioner, steps, target * (1 - resolution / 2))
        # A much worse estimate means that L-BFGS overfitted the planes.
        if not self._evaluate_ensemble(after) < self.estimate * (1 + 10 * resolution):
            self._latest = before

    def tighten_bound(self, tolerance: float) -> None:
        """Bring `bound` within this relative tolerance of `estimate`, which may rise."""
        if self.bound > self.estimate * (1 + tolerance):
            self.estimate, self.bound, _ = search_planes(self.members, self._correlations, tolerance)

    def may_reach(self, target: float) -> bool:
        """Whether later rounds may prove g < target. Before the first round of L-BFGS that is assumed."""
        return not self.rounds or self.estimate < target * (1 + 2.5 * self.resolution)

    def reaches(self, target: float) -> bool:
        """Whether the best ensemble proves g < target, by a margin that makes another round unnecessary."""
        if self.estimate * (1 + max(self.resolution / 10, _MIN_MARGIN)) < target:
            self.tighten_bound((target / self.estimate - 1) / 4)
        return self.bound * (1 + max(self.resolution / 20, _MIN_MARGIN / 2)) < target
