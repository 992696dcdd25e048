"""Search for the steering party's filter with the largest g = 1/R.

Up to a unitary, a filter is F = √E for an effect E ∝ I + w·σ with |w| ≤ 1, whose largest eigenvalue is 1. It acts on Θ
as the boost with the velocity w, and succeeds with the probability (1 + w·a)/(1 + |w|).
"""

from itertools import product

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.search.known_optima import estimate_g_from_table
from eprsteer.search.radius.witness import WitnessSearch, scale_to_feasibility
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.ensembles import draw_directions
from eprsteer.states.pauli import from_theta

_METRIC = np.array([1.0, -1, -1, -1])
_MAX_SPEED = 1 - 1e-8  # beyond it, a filter would magnify rounding errors into an invalid state
_PROBABILITY_MARGIN = 1e-12  # relative, so that rounding does not put a filter below `min_probability`
_NEIGHBORS = np.array(
    [each for each in product((0.0, -1, 1), repeat=3) if np.abs(each).sum() != 2]
)  # the first is 0
_SAMPLE_COUNT, _SAMPLED_START_COUNT, _MAX_RAPIDITY = 256, 3, 4
_INITIAL_STEP, _MIN_STEP, _MAX_STEP_COUNT = 0.25, 1e-3, 40
_WITNESS_SIZES = (32, 64, 128, 128)  # settings of the witness that each round adds
_RAPIDITY_PENALTY = (
    1e-4  # in g: of nearly equal filters the weaker is preferred, since it leaves a better conditioned state
)
_MAX_UNDERESTIMATE = 0.01  # in g, of the largest witness
_MIN_CORRELATION = 1e-9


def _build_boosts(velocities: Floats) -> Floats:
    """The maps (..., 4, 4) of Θ's rows under the filters √(I + w·σ)."""
    vectors = np.insert(velocities, 0, 1, axis=-1)
    root = np.sqrt(1 - np.einsum("...i,...i", velocities, velocities))[..., None, None]
    boosts = vectors[..., :, None] * vectors[..., None, :] / (1 + root) + root * np.eye(4)
    boosts[..., 0, :] = boosts[..., :, 0] = vectors
    return np.asarray(boosts)


def _find_normal_form(theta: Floats) -> Floats:
    """The w towards the Bell-diagonal normal form (Verstraete, Dehaene and De Moor, PRA 64, 010101).

    This is the limit of each party in turn making its own state maximally mixed.
    """
    iteration = (_METRIC[:, None] * theta * _METRIC) @ theta.T
    for _ in range(10):
        iteration = iteration @ iteration
        iteration /= np.abs(iteration).max() + 1e-300
    effect = iteration @ (_METRIC * theta[:, 0])
    return np.asarray(effect[1:] / effect[0] if effect[0] > 1e-12 else -theta[1:, 0])


class FilterSearch:
    """For one state Θ (4, 4), with the steering party on the left.

    A witness in the canonical frame bounds g from below for every state. So the search alternates between a pattern
    search on the best of the witnesses that it has, and a new witness with many settings for the best filter.
    """

    def __init__(self, theta: Floats, min_probability: float) -> None:
        self._theta, self._min_probability = theta, min_probability * (1 + _PROBABILITY_MARGIN)
        self._witnesses: list[Floats] = []

    def _make_feasible(self, velocities: Floats) -> Floats:
        """Shorten each w until its filter succeeds often enough."""
        speeds = np.linalg.norm(velocities, axis=-1, keepdims=True).clip(1e-300)
        deficit = self._min_probability - (velocities / speeds) @ self._theta[1:, :1]
        limit = max(self._theta[0, 0] - self._min_probability, 0) / deficit.clip(1e-300)
        return np.asarray(velocities / speeds * np.minimum(speeds, limit.clip(max=_MAX_SPEED)))

    def _compute_forms(self, velocities: Floats) -> CanonicalForm:
        filtered = _build_boosts(velocities.reshape(-1, 3)) @ self._theta
        return compute_canonical_form(from_theta(filtered / filtered[:, :1, :1]))

    def _estimate_g(self, velocities: Floats) -> Floats:
        form = self._compute_forms(velocities)
        correlations = np.abs(form.correlations)
        bounds = [np.linalg.norm(correlations @ rows.T, axis=1).sum(axis=1) for rows in self._witnesses]
        g = np.max([estimate_g_from_table(form), *bounds], axis=0) - form.slack
        return np.asarray(
            g.reshape(velocities.shape[:-1])
            - _RAPIDITY_PENALTY * np.arctanh(np.linalg.norm(velocities, axis=-1))
        )

    def _add_witness(self, velocity: Floats, size: int) -> None:
        correlations = np.abs(self._compute_forms(velocity).correlations[0])
        if correlations[:, 1:].max() > _MIN_CORRELATION:
            search = WitnessSearch(correlations)
            while search.size < size:
                search.improve(0, np.inf, long_schedule=False)
            self._witnesses.append(scale_to_feasibility(search.dual)[1:])

    def _run_pattern_search(self, velocities: Floats) -> Floats:
        """Improve each w (n, 3). A step is a further weak filter, so its size suits strong filters too."""
        steps, rows = np.full(len(velocities), _INITIAL_STEP), np.arange(len(velocities))
        for _ in range(_MAX_STEP_COUNT):
            effects = np.insert(steps[:, None, None] * _NEIGHBORS, 0, 1, axis=2) @ _build_boosts(velocities)
            trials = self._make_feasible(effects[..., 1:] / effects[..., :1])
            best = self._estimate_g(trials).argmax(axis=1)
            velocities, steps = trials[rows, best], np.where(best == 0, steps / 3, steps)
            if steps.max() < _MIN_STEP:
                break
        return velocities

    def find_candidates(self) -> tuple[Floats, Bools]:
        """The w (3, 3) of the best filter, the normal form and no filter, by falling g; and whether each may steer."""
        standard = self._make_feasible(np.array([np.zeros(3), _find_normal_form(self._theta)]))
        rng = np.random.default_rng(0)
        speeds = np.tanh(rng.uniform(0, _MAX_RAPIDITY, (_SAMPLE_COUNT, 1)))
        samples = self._make_feasible(speeds * draw_directions((_SAMPLE_COUNT,), rng))
        for velocity in standard:
            self._add_witness(velocity, _WITNESS_SIZES[0])
        optima = np.vstack([standard, samples[np.argsort(-self._estimate_g(samples))[:_SAMPLED_START_COUNT]]])
        for size in _WITNESS_SIZES[1:]:
            optima = self._run_pattern_search(optima)
            self._add_witness(optima[self._estimate_g(optima).argmax()], size)
        self._add_witness(standard[1], _WITNESS_SIZES[-1])
        optima = self._run_pattern_search(optima)
        candidates = np.vstack([standard, optima[self._estimate_g(optima).argmax()]])
        g = self._estimate_g(candidates)
        # Every state approaches g = 1 under a strong filter, so for the optimum only a larger g means anything.
        may_steer, order = g > 1 - _MAX_UNDERESTIMATE * np.array([1, 1, 0]), np.argsort(-g, stable=True)
        return candidates[order], may_steer[order]
