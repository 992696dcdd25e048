"""Witnesses at an efficiency ε < 1, which bound g = 1/R from below. Everything is in the canonical frame."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.pricing import price_strategies
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.loss.weights import Iterate
from eprsteer.search.radius.lbfgs import minimize_loss
from eprsteer.search.radius.lossy_witness_loss import create_lossy_witness_loss

_MIN_AXIS_WEIGHT = 1e-3  # relative to the largest: a lighter axis is left out of the witness
_SMALL_SCORE = 10
_STAGES = ((0.5, 50), (1.0, 50), (3.0, 60), (8.0, 60))  # sharpness, in units of 4m, and steps
_MIN_SHARPNESS, _MIN_POINTS, _POINTS_PER_SETTING, _MAX_POINTS = 256, 2048, 20, 16384
_CONE_SLACK = 3e-5  # relative to the local bound; it saves the checker its finest subdivision


class CanonicalWitness(NamedTuple):
    """offset + Σ_x F_λ(x)|x lies in the cone for every strategy λ, where the term of no click is zero."""

    terms: Floats  # (m, 2, 4), F_±|x
    offset: Floats  # (4,)

    def compute_gradients(self, correlations: Floats) -> Floats:
        """Vectors (m, 3) along the best directions."""
        return np.asarray((self.terms[:, 1] - self.terms[:, 0]) @ correlations.T)

    def compute_g(self, correlations: Floats, efficiency: float) -> float:
        violation = np.linalg.norm(self.compute_gradients(correlations), axis=1).sum()
        return float(violation / (2 * self.offset[0] / efficiency + self.terms[:, :, 0].sum()))


def convert_dual(dual: Floats, efficiency: float) -> CanonicalWitness:
    """The witness of a dual point (2m + 1, 4) of `ProjectiveFormulation` with loss."""
    probabilities = np.array([[[efficiency / 2, efficiency / 2, 1 - efficiency]]])
    terms = ProjectiveFormulation(len(dual) // 2, efficiency).shape.convert_to_terms(
        dual[None], probabilities
    )[0]
    return CanonicalWitness(terms[:, :2] - terms[:, 2:], dual[0] + terms[:, 2].sum(axis=0))


def extract_witness(iterate: Iterate) -> CanonicalWitness:
    """The scores, weighted by their axes' weights. The offset's first component is left for `optimize_witness`."""
    (points, weights, _, inverse_temperature), responses, _, axis_weights = iterate
    factors = axis_weights / (inverse_temperature * responses.visibility.clip(0.01))
    # Scores that stay small as the temperature falls belong to outcomes that do not limit the visibility.
    squares = np.vecdot(responses.scores[:, :, 1:], responses.scores[:, :, 1:])[..., None]
    rows = (responses.scores * factors[:, None, None] * squares / (squares + _SMALL_SCORE**2))[
        axis_weights > _MIN_AXIS_WEIGHT * axis_weights.max()
    ]
    payoffs = (rows @ points.T).max(axis=1).clip(0).sum(axis=0)
    return CanonicalWitness(
        -rows, np.linalg.solve((points.T * weights) @ points, (points.T * weights) @ payoffs)
    )


def merge_settings(witness: CanonicalWitness, correlations: Floats, m: int) -> CanonicalWitness:
    """A start with at most m settings: each is added to the nearest of m evenly spread axes, at its cap's size."""
    overlaps = witness.compute_gradients(correlations) @ make_fibonacci_sphere(m, hemisphere=True).T
    nearest = np.abs(overlaps).argmax(axis=1)
    is_reversed = np.take_along_axis(overlaps, nearest[:, None], axis=1)[..., None] < 0
    terms, groups = (
        np.where(is_reversed, witness.terms[:, ::-1], witness.terms),
        np.unique(nearest)[:, None] == nearest,
    )
    merged, lengths = np.tensordot(groups, terms, 1), groups @ np.linalg.norm(terms[:, :, 1:], axis=2)
    merged[:, :, 1:] *= (lengths / np.linalg.norm(merged[:, :, 1:], axis=2).clip(1e-300))[..., None]
    return CanonicalWitness(merged, witness.offset)


def optimize_witness(start: CanonicalWitness, correlations: Floats, efficiency: float) -> CanonicalWitness:
    """Improve the terms, each with its best direction, by L-BFGS. Then set the offset so that the witness is valid."""
    m, x = len(start.terms), np.vstack([-start.terms.reshape(-1, 4), start.offset * [0, 1, 1, 1]])
    lengths = np.linalg.norm(x[:-1, 1:], axis=1)
    x[:-1, 0] += lengths
    # Few small caps make sharp maxima, which need a finer grid.
    overlap = float(efficiency * lengths.sum() ** 2 / (2 * lengths @ lengths))
    points = min(max(_MIN_POINTS, _POINTS_PER_SETTING * m, 4 * _MIN_POINTS / overlap), _MAX_POINTS)
    loss = create_lossy_witness_loss(correlations, efficiency, m, 1 << int(np.ceil(np.log2(points))))
    for sharpness, steps in _STAGES:
        # A row may move in proportion to its length, and its maximum in proportion to its cap's size.
        lengths = np.linalg.norm(x[:-1, 1:], axis=1)
        scales = np.outer(lengths / lengths.mean() + 0.005, [0.4 * efficiency, 1, 1, 1])
        preconditioner = np.sqrt(np.vstack([scales, np.full(4, m / 10 * efficiency**2)])).reshape(1, -1)
        x = minimize_loss(
            loss._replace(sharpness=sharpness * max(4 * m, _MIN_SHARPNESS)), x, preconditioner, steps
        )
    x[:-1, 0] -= np.linalg.norm(x[:-1, 1:], axis=1)
    terms, offset = -x[:-1].reshape(m, 2, 4), x[-1]
    offset[0] = -price_strategies(offset, np.insert(terms, 2, 0, axis=1))[0].min()
    offset[0] += _CONE_SLACK * abs(offset[0] + efficiency / 2 * terms[:, :, 0].sum())
    return CanonicalWitness(terms, offset)
