"""Close in on the critical radius at an efficiency ε < 1, on ever finer grids. Everything is in the canonical frame."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.loss.polytope import Polytope, build_polytope, make_geodesic_axes, select_correlated_axes
from eprsteer.search.loss.weights import Iterate, optimize_weights
from eprsteer.search.loss.witness import CanonicalWitness, extract_witness, optimize_witness


class _Level(NamedTuple):
    frequency: int  # of the geodesic grid of axes
    point_count: int
    temperature: float
    cooling_steps: int
    final_steps: int
    max_vertices: int
    resolution: float  # about the relative distance between `estimate` and R, at worst


_LEVELS = (
    _Level(3, 300, 0.05, 4, 3, 500, 0.025),
    _Level(6, 1200, 0.02, 5, 5, 1500, 0.005),
    _Level(9, 2000, 0.015, 5, 7, 3000, 0.003),
)
MAX_EFFICIENCY = 0.999  # no click needs some probability; a larger efficiency takes the model of this one
MIN_EFFICIENCY = 0.004  # below it, the cap model is tighter than the finest grid
# Where the previous level's weights exceed this multiple of their mean, points of a finer grid are added.
_DENSE_WEIGHT, _REFINEMENT_FACTOR = 1.5, 6
_FINAL_COOLING = 1.5  # of the model's responses, once the weights are fixed


class LossySearch:
    """Models and witnesses for one state's [a | diag(t)], with t ≠ 0.

    `contact` (4,) is the (1, u) that maximizes |a + Tu|. At a small efficiency, weight concentrates at ±u.
    """

    def __init__(self, correlations: Floats, efficiency: float, contact: Floats) -> None:
        self.correlations, self.efficiency, self._contact = (
            correlations,
            min(efficiency, MAX_EFFICIENCY),
            contact,
        )
        self.level_count = 0
        self.improve()

    @property
    def is_finished(self) -> bool:
        return self.level_count == len(_LEVELS)

    @property
    def resolution(self) -> float:
        return _LEVELS[self.level_count - 1].resolution

    def may_reach(self, radius: float) -> bool:
        """Whether a finer level may give a model of this radius."""
        return self.estimate * (1 + self.resolution) > radius

    def _choose_points(self, count: int) -> Floats:
        parts = [make_fibonacci_sphere(count), self._contact[1:] * [[1], [-1]]]
        if self.level_count:
            points, weights = self._iterate.ensemble[:2]
            fine = make_fibonacci_sphere(_REFINEMENT_FACTOR * count)
            nearest = np.concatenate(
                [(part @ points[:, 1:].T).argmax(axis=1) for part in np.array_split(fine, 32)]
            )
            densities = (weights / np.bincount(nearest, minlength=len(points)).clip(1))[nearest] * len(fine)
            densest = np.argsort(-densities)[: count // 3]
            parts.append(fine[densest[densities[densest] > _DENSE_WEIGHT]])
        return np.insert(np.vstack(parts), 0, 1, axis=1)

    def improve(self) -> None:
        """Optimize the weights at the next level. `estimate` is the least visibility of its axes."""
        level = _LEVELS[self.level_count]
        self._axes = select_correlated_axes(make_geodesic_axes(level.frequency), self.correlations)
        self._iterate: Iterate = optimize_weights(
            self._choose_points(level.point_count),
            self._axes @ self.correlations,
            self.efficiency,
            level.temperature,
            level.cooling_steps,
            level.final_steps,
        )
        self.level_count += 1
        self.estimate = float(np.exp(self._iterate.log_visibilities.min()))

    def build_model(self, target: float) -> tuple[Floats, Floats, Polytope | None]:
        """The hidden states' weights and Bloch vectors, and a polytope that comes as near to `target` as it can."""
        ensemble = self._iterate.ensemble
        ensemble = ensemble._replace(inverse_temperature=_FINAL_COOLING * ensemble.inverse_temperature)
        max_vertices = _LEVELS[self.level_count - 1].max_vertices
        polytope = build_polytope(
            ensemble, self.correlations, self._axes, self._iterate.responses.scores, target, max_vertices
        )
        return ensemble.weights, ensemble.points[:, 1:], polytope

    def build_witness(self) -> CanonicalWitness:
        return optimize_witness(extract_witness(self._iterate), self.correlations, self.efficiency)
