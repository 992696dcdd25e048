"""Pricing for the score optimization: the pure local models that score highest.

A pure model has a hidden state u and an answer to each setting. It also chooses, in each cell, the direction in which
Bob is misaligned and the node of the scores.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.experiment.cells import Cells, make_membership
from eprsteer.experiment.imperfections import RESULTS

_ASCENT_STEPS = 2


class PureModels(NamedTuple):
    hidden: Floats  # (models, 3), unit vectors
    answer: Ints  # (models, cells)
    node: Ints  # (models, cells)
    sign: Floats  # (models, cells), the result of Bob's that the misalignment favors

    def select(self, rows: Bools | Ints) -> PureModels:
        return PureModels(self.hidden[rows], self.answer[rows], self.node[rows], self.sign[rows])

    def concatenate(self, other: PureModels) -> PureModels:
        return PureModels(*map(np.concatenate, zip(self, other, strict=True)))  # type: ignore[arg-type]

    def compute_angles(self, directions: Floats, radians: float) -> tuple[Floats, Floats]:
        """The angles (models, cells) from the hidden state to the favored result, as stated and as misaligned."""
        stated = np.arccos((self.sign * (self.hidden @ directions.T)).clip(-1 + 1e-15, 1 - 1e-15))
        return stated, (stated - radians).clip(0)

    def compute_misalignment_weights(self, directions: Floats, radians: float) -> tuple[Floats, Floats]:
        """The weights (models, cells) of the stated direction and of the hidden state in the misaligned direction."""
        stated, misaligned = self.compute_angles(directions, radians)
        sines = np.sin(stated)
        return np.sin(misaligned) / sines, np.sin(stated - misaligned) / sines

    def compute_probabilities(self, cells: Cells, radians: float, shape: tuple[int, ...]) -> Floats:
        """(models, nodes, cells, k, 2) for scores of this shape."""
        mean_result = self.sign * np.cos(self.compute_angles(cells.directions, radians)[1])
        probabilities, (model, cell) = np.zeros((len(self.hidden), *shape)), np.indices(self.sign.shape)
        probabilities[model, self.node, cell, self.answer] = (1 + mean_result[..., None] * RESULTS) / 2
        return probabilities


class Pricer:
    """Alternates between the best choices for a hidden state and the best hidden state for the choices."""

    def __init__(self, cells: Cells, radians: float) -> None:
        self._cells, self._radians = cells, radians
        pairs, self._pair = np.unique(cells.axis * cells.settings + cells.setting, return_inverse=True)
        self._memberships = make_membership(self._pair), make_membership(pairs % cells.settings)
        self._hash_weights = np.random.default_rng(0).integers(2**32, size=len(cells.setting))

    def _respond(self, hidden: Floats, means: Floats, contrasts: Floats) -> tuple[Floats, PureModels]:
        directions, signs = self._cells.directions, np.where(contrasts < 0, -1.0, 1.0)
        angles = np.arccos((directions @ hidden.T).clip(-1, 1))
        along, against = (np.cos((each - self._radians).clip(0)) for each in (angles, math.pi - angles))
        by_cell = means[..., None] + np.maximum(contrasts[..., None] * along, -contrasts[..., None] * against)
        by_pair = self._memberships[0] @ by_cell  # (nodes, k, pairs, models)
        by_setting = self._memberships[1] @ by_pair.max(axis=0)
        answer, model = by_setting.argmax(axis=0).T[:, self._cells.setting], np.arange(len(hidden))[:, None]
        node = by_pair[:, answer, self._pair, model].argmax(axis=0)
        sign = signs[node, answer, np.arange(len(directions))]
        return by_setting.max(axis=0).sum(axis=0), PureModels(hidden, answer, node, sign)

    def _update_hidden_states(self, models: PureModels, contrasts: Floats) -> Floats:
        """Along the weighted sum of the misaligned directions."""
        weights = contrasts[models.node, models.answer, np.arange(models.sign.shape[1])]
        of_direction, of_state = models.compute_misalignment_weights(self._cells.directions, self._radians)
        hidden = (weights * of_direction) @ self._cells.directions
        hidden += ((np.abs(weights) * of_state).sum(axis=1, keepdims=True) + 1e-30) * models.hidden
        return np.asarray(hidden / np.linalg.norm(hidden, axis=1, keepdims=True))

    def find_best_models(self, weighted_gains: Floats, starts: Floats) -> tuple[Floats, PureModels]:
        """Distinct local maxima of the mean of `weighted_gains` (nodes, cells, k, 2), with that mean, best first."""
        means, contrasts = weighted_gains.mean(axis=3).mT, (weighted_gains @ [0.5, -0.5]).mT
        values, models = self._respond(starts, means, contrasts)
        for _ in range(_ASCENT_STEPS):
            values, models = self._respond(self._update_hidden_states(models, contrasts), means, contrasts)
        order = np.argsort(-values)
        choices = (models.answer + 4 * models.node + 16 * models.sign) @ self._hash_weights
        distinct = order[np.sort(np.unique(choices[order], return_index=True)[1])]
        return values[distinct], models.select(distinct)
