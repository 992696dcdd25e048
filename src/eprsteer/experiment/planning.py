"""Search for the steering experiment that needs the fewest detections.

A design's strength is the evidence per event of its best scores. Those are a maximum, so the strength's gradient in the
directions and shares is that of the Lagrangian, with the scores and the multipliers held fixed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from eprsteer.arrays import Bools, Floats
from eprsteer.experiment.cells import Cells, compute_lossy_assemblage
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.checker.plan import Plan, compute_required_detections
from eprsteer.experiment.imperfections import IDEAL, Imperfections
from eprsteer.experiment.score_objective import MIN_EVIDENCE
from eprsteer.experiment.score_optimization import Optimum, optimize_scores
from eprsteer.experiment.scoring import choose_predicted_scores

_COARSE, _FINE = (12, 1e-2), (60, 2e-3)  # evaluations of the strength, and its relative tolerance
_INITIAL_SHARES = [0.7, 0.15, 0.15]  # of a setting's events, along Bob's main direction and across it
_MIN_STRENGTH_RATIO = (
    0.98  # a design with a cell or a setting fewer is preferred if it keeps this much of the strength
)
_MAX_CROSSED_AXES = 6  # with more fixed axes, each setting has only its own
_SHARE_UNITS = 1000  # shares have three decimals, so that they print as they are


class _Design(NamedTuple):
    directions: Floats
    cells: Cells
    shares: Floats
    optimum: Optimum | None = None

    @property
    def strength(self) -> float:
        return self.optimum.evidence if self.optimum else 0

    def select_cells(self, kept: Bools) -> _Design:
        """Without the other cells, or a setting that has none left."""
        used, setting = np.unique(self.cells.setting[kept], return_inverse=True)
        cells, shares = Cells(setting, self.cells.directions[kept]), self.shares[kept]
        return _Design(self.directions[used], cells, shares / shares.sum())

    def add_exchanged_cells(self) -> _Design:
        """Each cell twice: along b and, with the detectors exchanged, along −b."""
        directions = np.stack([self.cells.directions, -self.cells.directions], axis=1).reshape(-1, 3)
        return _Design(
            self.directions, Cells(self.cells.setting.repeat(2), directions), self.shares.repeat(2) / 2
        )


class _Planner(NamedTuple):
    theta: Floats
    efficiency: float
    imperfections: Imperfections
    has_fixed_axes: bool = False  # Bob's

    @property
    def covariance(self) -> Floats:
        """(3, 3), of Alice's and Bob's Pauli operators."""
        return np.asarray(self.theta[1:, 1:] - np.outer(self.theta[1:, 0], self.theta[0, 1:]))

    def solve_design(self, design: _Design, start: Optimum | None, tolerance: float) -> Optimum:
        sigma = compute_lossy_assemblage(self.theta, design.directions, self.efficiency)
        predicted = design.cells.compute_probabilities(sigma).clip(0)
        return optimize_scores(design.cells, design.shares, predicted, self.imperfections, tolerance, start)

    def make_complete_design(self, directions: Floats) -> _Design:
        """Three directions of Bob's fix his states, so an ideal laboratory sees any steering by these."""
        m = len(directions)
        frames = np.linalg.svd((directions @ self.covariance)[:, None])[2]
        cells = Cells(np.repeat(np.arange(m), 3), frames.reshape(-1, 3))
        return _Design(directions, cells, np.tile(_INITIAL_SHARES, m) / m)

    def compute_gradients(self, design: _Design, optimum: Optimum) -> list[Floats]:
        """Of the strength, in Alice's directions, Bob's, and the logarithms of the shares."""
        cells, shares, models, gradient = (
            design.cells,
            design.shares,
            optimum.models,
            optimum.prediction_gradient,
        )
        sigma = compute_lossy_assemblage(self.theta, design.directions, self.efficiency)
        on_elements = cells.sum_by_setting(shares[:, None, None] * gradient @ cells.projectors)
        alice = self.efficiency / 2 * (on_elements[:, 0] - on_elements[:, 1]) @ self.theta[1:].T
        gains, radians = optimum.scores - 1, self.imperfections.radians
        contrasts = (gains @ [0.5, -0.5])[models.node, np.arange(len(shares)), models.answer]
        of_direction = models.compute_misalignment_weights(cells.directions, radians)[0]
        bob = np.einsum("ca,cai->ci", gradient @ [0.5, -0.5], sigma[cells.setting, :, 1:])
        bob -= (optimum.multipliers[:, None] * contrasts * of_direction).T @ models.hidden
        local = np.tensordot(
            optimum.multipliers, models.compute_probabilities(cells, radians, gains.shape), 1
        )
        by_cell = (cells.compute_probabilities(sigma) * gradient).sum(axis=(1, 2)) - (local * gains).sum(
            axis=(0, 2, 3)
        )
        return [
            alice,
            shares[:, None] * bob * (not self.has_fixed_axes),
            shares * (by_cell - shares @ by_cell),
        ]

    def optimize_design(self, design: _Design, step_count: int, tolerance: float) -> _Design:
        m, cell_count = len(design.directions), len(design.shares)
        best = design._replace(optimum=self.solve_design(design, design.optimum, tolerance))
        if not best.strength > 100 * MIN_EVIDENCE:
            return design._replace(optimum=None)
        floor = 0.01 * best.strength

        def compute_loss(parameters: Floats) -> tuple[float, Floats]:
            nonlocal best
            vectors, logs = parameters[:-cell_count].reshape(-1, 3), parameters[-cell_count:]
            lengths, weights = np.linalg.norm(vectors, axis=1)[:, None], np.exp((logs - logs.max()).clip(-12))
            units = vectors / lengths
            trial = _Design(units[:m], Cells(design.cells.setting, units[m:]), weights / weights.sum())
            optimum = self.solve_design(trial, best.optimum, tolerance)
            if optimum.evidence > best.strength:
                best = trial._replace(optimum=optimum)
            *of_directions, of_shares = self.compute_gradients(trial, optimum)
            tangential = np.cross(units, np.cross(np.vstack(of_directions), units)) / lengths
            strength = max(optimum.evidence, 0) + floor
            return -np.log(strength), -np.append(tangential, of_shares) / strength

        start = np.append(np.vstack([design.directions, design.cells.directions]), np.log(design.shares))
        options = {"maxfun": step_count, "ftol": 1e-4, "maxls": 6}
        minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
        return best

    def make_coarse_design(self, start: _Design) -> _Design:
        """A start without strength has no gradient, so it is first improved for an ideal laboratory."""
        design = self.optimize_design(start, *_COARSE)
        if design.strength or self.imperfections == IDEAL:
            return design
        ideal = self._replace(imperfections=IDEAL).optimize_design(start, *_COARSE)
        return self.optimize_design(ideal, *_COARSE)

    def simplify_design(self, design: _Design) -> _Design:
        """Drop the cells that add least, as many at a time as costs next to nothing."""
        required, count = _MIN_STRENGTH_RATIO * design.strength, len(design.shares) - len(design.directions)
        while count and len(design.shares) > 2:
            rank = design.shares / design.cells.sum_by_setting(design.shares)[design.cells.setting]
            fewer = self.optimize_design(design.select_cells(rank.argsort().argsort() >= count), *_COARSE)
            if fewer.strength >= required:
                design, count = fewer, min(count, len(fewer.shares) - len(fewer.directions))
            else:
                count //= 2
        return design

    def make_plan(self, design: _Design, strength: float) -> Plan:
        units = np.maximum(1, np.rint(design.shares * _SHARE_UNITS))
        units[units.argmax()] += _SHARE_UNITS - units.sum()
        cells, shares, imperfections = design.cells, units / _SHARE_UNITS, self.imperfections
        plan = Plan(design.directions, cells, shares, np.empty(0), self.efficiency, imperfections)
        scores = choose_predicted_scores(cells, shares, plan.compute_probabilities(self.theta), imperfections)
        bound = compute_local_bound(cells, shares, scores, imperfections.misalignment, 1e-4 * strength)
        return plan._replace(scores=scores / bound)

    def choose_plan(self, design: _Design) -> Plan:
        """With exchanged detectors, if that saves detections."""
        plan = self.make_plan(design, design.strength)
        if not self.imperfections.max_imbalance:
            return plan
        exchanged = self.make_plan(design.add_exchanged_cells(), design.strength)
        detections = [compute_required_detections(each, self.theta) for each in (plan, exchanged)]
        return exchanged if detections[1] < _MIN_STRENGTH_RATIO * detections[0] else plan


def find_strongest_plan(
    theta: Floats, efficiency: float, imperfections: Imperfections, starts: Iterable[Floats]
) -> Plan | None:
    """The best found from sets of Alice's directions (m, 3) that steer, which are given with m rising."""
    planner = _Planner(theta, efficiency, imperfections)
    designs = [planner.make_coarse_design(planner.make_complete_design(directions)) for directions in starts]
    if not (strongest := max((design.strength for design in designs), default=0)):
        return None
    designs = [planner.optimize_design(each, *_FINE) for each in designs if each.strength > 0.7 * strongest]
    strongest = max(design.strength for design in designs)
    chosen = next(design for design in designs if design.strength >= _MIN_STRENGTH_RATIO * strongest)
    return planner.choose_plan(planner.optimize_design(planner.simplify_design(chosen), *_FINE))


def find_plan_for_axes(
    theta: Floats, efficiency: float, imperfections: Imperfections, axes: Floats, starts: Iterable[Floats]
) -> Plan | None:
    """The best found if Bob has only these `axes` (n, 3). `starts` are further sets of Alice's directions.

    Each axis gets a setting of its own, which defines a steering parameter. Only if that shows nothing may a setting
    have several axes.
    """
    planner, n = _Planner(theta, efficiency, imperfections, has_fixed_axes=True), len(axes)
    # Alice's direction with the largest covariance, and the one that moves Bob's state along his axis.
    responses = [axes @ planner.covariance.T + 1e-12, axes @ np.linalg.pinv(planner.covariance) + 1e-12]
    responses = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in responses]
    responses = responses[: 1 if np.allclose(responses[0], responses[1], atol=0.01) else 2]

    def make_crossed_design(directions: Floats) -> _Design:
        setting, axis = np.indices((len(directions), n)).reshape(2, -1)
        return _Design(directions, Cells(setting, axes[axis]), np.full(len(axis), 1 / len(axis)))

    paired = (_Design(each, Cells(np.arange(n), axes), np.full(n, 1 / n)) for each in responses)
    design = max(map(planner.make_coarse_design, paired), key=lambda each: each.strength)
    if not design.strength and n <= _MAX_CROSSED_AXES:
        crossed = map(make_crossed_design, [*responses, *starts])
        design = max(map(planner.make_coarse_design, crossed), key=lambda each: each.strength)
        design = planner.simplify_design(design) if design.strength else design
    return planner.choose_plan(planner.optimize_design(design, *_FINE)) if design.strength else None
