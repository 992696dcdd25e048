"""Choose the certificates of a steering test's confidence bounds, without looking at the events that they will score.

They are small second-order cone programs over the measured cells only, with a quadratic cost for shot noise. `conic`
takes neither, so Clarabel proposes them. The checker proves whatever they give.
"""

import math

import clarabel  # type: ignore[import-untyped]
import numpy as np
from scipy import sparse

from eprsteer.arrays import Floats
from eprsteer.experiment.cells import Cells, make_membership
from eprsteer.experiment.checker.assemblage_bound import add_guess_rewards
from eprsteer.experiment.checker.confidence_bounds import BoundWitnesses
from eprsteer.experiment.checker.e_value import STAKES, compute_mean_results
from eprsteer.experiment.imperfections import RESULTS, Imperfections
from eprsteer.experiment.scoring import Predictions

_TYPICAL_DEVIATION = 1.5  # of the scores for a guess
_MAX_LOSS = 0.5  # of the stake on one event
_PSEUDOCOUNT = 2  # for each outcome, since one that is predicted never to occur would get an unlimited score
_MIN_SHARE = 1e-6


def _solve_program(
    curvature: Floats, cost: Floats, matrix: sparse.csc_array, limits: Floats, cone_count: int
) -> Floats:
    """Minimize cost·x + Σ curvature·x²/2. The first rows of limits − matrix·x are Lorentz cones, and the others ≥ 0."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-6
    cones = [clarabel.SecondOrderConeT(4)] * cone_count + [
        clarabel.NonnegativeConeT(len(limits) - 4 * cone_count)
    ]
    indices = np.arange(len(cost) + 1)
    diagonal = sparse.csc_array((curvature, indices[:-1], indices))
    solver = clarabel.DefaultSolver(diagonal, cost, matrix, limits, cones, settings)
    return np.asarray(np.nan_to_num(solver.solve().x))


class _AssemblageCones:
    """The conditions of `compute_assemblage_bound`: for each setting and outcome, (h_x, y_x) − terms is in the cone.

    The variables are h_x and −y_x for each setting. The last y_x is replaced by minus the sum of the others.
    """

    def __init__(self, cells: Cells, k: int) -> None:
        m = cells.settings
        self._expansion = np.eye(4 * m, 4 * m - 3)
        self._expansion[-3:] = -np.tile(np.eye(4)[1:], m)[:, :-3] * (np.arange(4 * m - 3) < 4 * m - 4)
        self.bounds = sparse.csc_array(
            np.repeat(self._expansion.reshape(m, 4, -1), k, axis=0).reshape(4 * m * k, -1)
        )
        self.total = (np.arange(4 * m - 3) % 4 == 0).astype(float)  # Σ h_x
        c, a, b, i = np.indices((len(cells.setting), k, 2, 4)).reshape(4, -1)
        self.terms = sparse.csc_array(
            (cells.projectors[c, b, i], ((cells.setting[c] * k + a) * 4 + i, (c * k + a) * 2 + b))
        )
        self.count = m * k

    def extract_shifts(self, variables: Floats) -> Floats:
        """(..., m, 3)."""
        return np.asarray(-(variables @ self._expansion.T).reshape(*variables.shape[:-1], -1, 4)[..., 1:])

    def optimize_shifts(self, weighted: Floats) -> Floats:
        limits = -self.terms @ weighted.ravel()
        return self.extract_shifts(
            _solve_program(0 * self.total, self.total, -self.bounds, limits, self.count)
        )


class _GuessProgram:
    """Scores whose mean is at most the probability of a wrong guess, and is highest after the cost of its noise.

    The variables are the weighted scores, the magnitudes of their contrasts, the effects of each axis's imbalance,
    and those of `_AssemblageCones` for each guess.
    """

    def __init__(self, cells: Cells, k: int, cones: _AssemblageCones, imperfections: Imperfections) -> None:
        self._cones, self._k, self._imperfections = cones, k, imperfections
        self._axes = sparse.csr_array(make_membership(cells.axis).repeat(2 * k, axis=1))
        pair_count, self._size = len(cells.setting) * k, len(cells.setting) * k * 2
        contrasts, magnitudes = (
            sparse.kron(sparse.eye_array(pair_count), [[0.5, -0.5]]),
            sparse.eye_array(pair_count),
        )
        tilts = cones.terms[:, ::2] + cones.terms[:, 1::2]
        each_guess, guesses = np.ones((k, 1)), sparse.eye_array(k)
        self._matrix = sparse.block_array(
            [
                [
                    sparse.kron(each_guess, cones.terms),
                    sparse.kron(each_guess, tilts),
                    sparse.csr_array((4 * k * cones.count, self._axes.shape[0])),
                    -sparse.kron(guesses, cones.bounds),
                ],
                [None, None, None, sparse.kron(guesses, cones.total[None])],
                [contrasts, -magnitudes, None, None],
                [-contrasts, -magnitudes, None, None],
                [-sparse.eye_array(self._size), None, None, None],
            ],
            format="coo",
        )
        rewards = add_guess_rewards(cells, np.zeros((len(cells.setting), k, 2))).reshape(k, -1)
        self._limits = np.concatenate(
            [-(cones.terms @ rewards.T).T.ravel(), np.ones(k), np.zeros(self._size)]
        )

    def _allow_for_misalignment(self, predicted: Floats) -> sparse.coo_array:
        """The directions within δ of b lie in the ball of radius sin δ/sin θ around b sin(θ − δ)/sin θ.

        That is tight for states at the angle θ from b, which is taken from the predicted results.
        """
        radians, matrix = self._imperfections.radians, self._matrix.copy()
        means = np.abs(predicted @ RESULTS) / predicted.sum(axis=2)
        angles = np.arccos(means.clip(max=1 - 1e-12)).ravel() + radians
        (rows, columns), pair_count = matrix.coords, len(angles)
        is_cone = rows < 4 * self._k * self._cones.count
        is_center = is_cone & (columns < self._size) & (rows % 4 > 0)
        is_radius = is_cone & (columns >= self._size) & (columns < self._size + pair_count)
        matrix.data[is_center] *= (np.sin(angles - radians) / np.sin(angles))[columns[is_center] // 2]
        matrix.data[is_radius] *= (np.sin(radians) / np.sin(angles))[columns[is_radius] - self._size]
        return matrix

    def solve(
        self, shares: Floats, predicted: Floats, event_count: float, level: float
    ) -> tuple[Floats, Floats]:
        """The scores (cells, k, 2) and the shifts (k, m, 3)."""
        stake = math.sqrt(2 * level / event_count) / _TYPICAL_DEVIATION
        shares = np.broadcast_to(shares.clip(_MIN_SHARE)[:, None, None], predicted.shape)
        hedged = predicted + _PSEUDOCOUNT / (event_count * shares).clip(100)
        axis_count, start = self._axes.shape[0], self._size * 3 // 2
        cost, curvature = np.zeros((2, self._matrix.shape[1]))
        cost[: self._size], curvature[: self._size] = -predicted.ravel(), (stake * hedged / shares).ravel()
        cost[start : start + axis_count] = self._imperfections.max_imbalance + 1e-6
        cost[self._size : start] = 1e-9  # keeps the magnitudes finite without a misalignment
        slopes = predicted * (RESULTS - compute_mean_results(predicted)[:, None, None])
        effects = np.zeros((2, axis_count, len(cost)))
        effects[..., : self._size] = np.multiply.outer([1, -1], self._axes.toarray() * slopes.ravel())
        effects[..., start : start + axis_count] = -np.eye(axis_count)
        matrix = sparse.vstack(
            [self._allow_for_misalignment(hedged), sparse.coo_array(effects.reshape(-1, len(cost)))]
        ).tocsc()
        limits = np.concatenate([self._limits, _MAX_LOSS / stake * shares.ravel(), np.zeros(2 * axis_count)])
        solution = _solve_program(curvature, cost, matrix, limits, self._k * self._cones.count)
        shifts = self._cones.extract_shifts(solution[start + axis_count :].reshape(self._k, -1))
        return solution[: self._size].reshape(predicted.shape) / shares, shifts


def choose_bound_witnesses(
    cells: Cells, scores: Floats, predictions: Predictions, imperfections: Imperfections, confidence: float
) -> BoundWitnesses:
    """For the test's scores (parts, cells, k, 2). A part whose scores are constant shows nothing, and gets zeros."""
    (part_count, _, k, _), m = scores.shape, cells.settings
    shifts = np.zeros((part_count, m, 3))
    witnesses = BoundWitnesses(shifts, shifts.copy(), np.zeros(scores.shape), np.zeros((part_count, k, m, 3)))
    if not len(indices := np.flatnonzero(np.ptp(scores, axis=(1, 2, 3)))):
        return witnesses
    cones, level = _AssemblageCones(cells, k), math.log(len(STAKES) / (1 - confidence))
    program = _GuessProgram(cells, k, cones, imperfections)
    for index in indices:
        shares, predicted, event_count = (each[index] for each in predictions)
        weighted = shares[:, None, None] * scores[index]
        witnesses.weight_shift[index] = cones.optimize_shifts(weighted)
        witnesses.robustness_shift[index] = cones.optimize_shifts(-weighted)
        witnesses.guess_score[index], witnesses.guess_shift[index] = program.solve(
            shares, predicted, event_count, level
        )
    return witnesses
