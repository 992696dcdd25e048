"""Steering problems as conic programs. docs/theory.md has the mathematics."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.program import ProgramBatch, ProgramShape


def build_programs(
    shape: ProgramShape,
    probabilities: Floats,
    right_hand_side: Floats,
    cost: Floats,
    penalty: Floats,
    center_shift: float = 0,
) -> ProgramBatch:
    """Convert data for each outcome to data for each row.

    `right_hand_side` is (n, m, k, D); the noise `probabilities` and the `penalty` of a unit residual are (n, m, k).
    `cost` (n, D) is w_0. At the dual starting point, each setting adds center_shift/m times the identity to it.
    """
    rows_per_setting = len(shape.row_basis)
    center = np.zeros((len(cost), shape.rows, shape.dimension))
    center[:, 0], center[:, 1::rows_per_setting, 0] = cost, center_shift / shape.settings
    # The first outcome has no row of its own, so it absorbs the residuals of the others.
    row_penalty = np.ones((len(penalty), shape.rows, 1))
    row_penalty[:, 1:, 0] = (penalty + penalty[..., :1])[..., -rows_per_setting:].reshape(len(penalty), -1)
    return ProgramBatch(
        c=shape.convert_to_rows(right_hand_side),
        probabilities=probabilities,
        centering=shape.convert_to_rows(probabilities[..., None]) * (not shape.slack_sign),
        penalty=row_penalty,
        center=center,
        gains=np.zeros((1, shape.rows, 1)),
        correlations=np.zeros((1, 3, shape.dimension)),
        directions=np.zeros((1, 0, 3)),
    )


class ProjectiveFormulation:
    """The programs for g with m projective settings, parametrized by their directions.

    With an efficiency below 1 the outcomes are +, − and no click. With None, the noise is never to click, so that g
    is the reciprocal of the critical efficiency.
    """

    def __init__(self, m: int, efficiency: float | None = 1.0) -> None:
        k, click_rate = 2 if efficiency == 1 else 3, 1 if efficiency is None else efficiency
        self.shape = shape = ProgramShape(m, k, signed=k == 2)
        traces = np.broadcast_to([click_rate / 2, click_rate / 2, 1 - click_rate][:k], (1, m, k))
        noise = np.broadcast_to([0.0, 0, 1], (1, m, 3)) if efficiency is None else traces
        penalty = np.full(traces.shape, 0.5) if shape.signed else 1 / np.maximum(noise, traces)
        identity = np.array([shape.cone.identity])
        template = build_programs(shape, noise, (traces - noise)[..., None] * identity, identity, penalty)
        self._template = template._replace(gains=shape.convert_to_rows((traces * [1, -1, 0][:k])[..., None]))

    def build_programs(self, correlations: Floats, directions: Floats) -> tuple[ProgramShape, ProgramBatch]:
        """For each [a | T] (n, 3, 4) with b = 0, and its unit directions (n, m, 3)."""
        return self.shape, self._template._replace(correlations=correlations, directions=directions)

    def compute_direction_gradients(self, correlations: Floats, dual: Floats) -> Floats:
        """The gradients (n, m, 3), with respect to each direction, of the g that dual points (n, rows, 4) prove."""
        by_setting = len(dual), self.shape.settings, len(self.shape.row_basis), self.shape.dimension
        rows = (self._template.gains * dual)[:, 1:].reshape(by_setting).sum(axis=2)
        return np.asarray(-rows @ correlations.mT)

    def optimize_directions(self, correlations: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """The largest g that each dual point proves over all directions, and the maximizing directions."""
        gradients = self.compute_direction_gradients(correlations, dual)
        norms = np.sqrt(np.einsum("nxi,nxi->nx", gradients, gradients))[..., None]
        directions = np.where(norms > 1e-100, gradients / np.maximum(norms, 1e-100), [0.0, 0.0, 1.0])
        return norms.sum(axis=(1, 2)) - np.einsum("nri,ri->n", dual, self._template.c[0]), directions
