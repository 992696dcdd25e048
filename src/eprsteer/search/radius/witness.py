"""Witnesses with many settings, which bound g = 1/R from below. Everything is in the canonical frame.

The best witness has a continuum of rows, a smooth odd function on a sphere. A good one with m rows takes that function
at m evenly spread points, as a quadrature would. L-BFGS preserves that arrangement but could not find it.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.pricing import price_strategies
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.radius.lbfgs import minimize_loss
from eprsteer.search.radius.witness_loss import create_witness_loss

# The numbers of settings, each with the degree of the polynomial that resamples the previous witness.
_DEGREES = {
    12: 1,
    16: 1,
    24: 3,
    32: 3,
    48: 3,
    64: 3,
    96: 5,
    128: 5,
    192: 7,
    256: 7,
    384: 9,
    512: 9,
    768: 11,
    1024: 11,
}
MAX_WITNESS_SETTINGS = max(_DEGREES)
_STAGES = ((3.0, 40), (12.0, 40))  # sharpness, in units of 1/resolution, and steps
_LONG_STAGES = ((1.0, 200), (3.0, 100), (12.0, 40))  # for a witness whose shape is still wrong
# In units of the resolution: what more settings may gain on the current witness, and how far below g they stay.
_MAX_GAIN, _MIN_ERROR = 1.5, 0.7
_MIN_SIZE_TO_SKIP = 48  # fewer settings are still finding the witness's shape
_MAX_GROWTH = 3  # a larger factor gives a worse witness
_POINTS, _MIN_POINTS = 100, 768  # on the sphere: times m^⅔, and in all
_GRID_ERROR = 0.15  # of the resolution: how far the true maxima exceed those on the grid


def _estimate_resolution(m: int) -> float:
    """The expected relative error of m settings."""
    return float(0.4 * m**-1.05)


@cache
def _build_resampling_matrix(old: int, new: int) -> Floats:
    """The matrix that fits an odd polynomial to rows on one spiral, and takes its values on another."""
    degree = _DEGREES[new]
    powers = [(i, j, degree - i - j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    at_old, at_new = (
        (make_fibonacci_sphere(m, hemisphere=True)[:, None] ** powers).prod(axis=2) for m in (old, new)
    )
    return np.asarray(at_new @ np.linalg.pinv(at_old) * old / new)


def optimize_witness(
    correlations: Floats,
    dual: Floats,
    stages: Sequence[tuple[float, int]],
    points: int,
    directions: Floats | None = None,
) -> Floats:
    """Improve a dual point (m + 1, 4), for given `directions` or the best ones. The result is nearly feasible."""
    m, x = len(dual) - 1, np.roll(dual, -1, axis=0)
    x[-1, 0] = 0
    loss = create_witness_loss(correlations, m, points, 0.0, directions)
    for sharpness, steps in stages:
        # A row may move in proportion to its length, but a short one must be able to grow. y balances them all.
        lengths = np.linalg.norm(x[:-1], axis=1)
        preconditioner = np.vstack(
            [np.outer(lengths / lengths.mean() + 0.05, [0.4, 1, 1, 1]), np.full(4, m / 10)]
        )
        preconditioner = np.sqrt(preconditioner).reshape(1, -1)
        x = minimize_loss(
            loss._replace(sharpness=sharpness / _estimate_resolution(m)), x, preconditioner, steps
        )
    minimize_loss(loss._replace(sharpness=1.0), x, preconditioner, 1)  # the last trial may have been rejected
    x /= loss.values[:, 0].max() * (1 + _GRID_ERROR * _estimate_resolution(m))
    x[-1, 0] = 1
    return np.roll(x, 1, axis=0)


def scale_to_feasibility(dual: Floats, margin: float = 0) -> Floats:
    """Scale y and the rows so that every strategy is feasible, with this margin."""
    y = dual[0] * [0, 1, 1, 1]
    margins, _ = price_strategies(y, np.stack([dual[1:], -dual[1:]], axis=1))
    scaled = dual * (1 - margin) / -margins.min()
    scaled[0, 0] = 1
    return np.asarray(scaled)


class WitnessSearch:
    """A sequence of growing witnesses for one state's [a | diag(t)], which must not be zero.

    The best `dual` (m + 1, 4) so far holds (1, y) and the rows w. It is nearly feasible, so its g is an `estimate`.
    """

    def __init__(self, correlations: Floats) -> None:
        self._correlations, self.estimate, self.size = correlations, 0.0, 0
        # At a = 0 the best witness measures uniformly.
        self.dual = self._latest = np.vstack(
            [np.eye(1, 4), np.insert(make_fibonacci_sphere(8, hemisphere=True), 0, 0, axis=1) / 4]
        )

    @property
    def resolution(self) -> float:
        return _estimate_resolution(len(self._latest) - 1)

    @property
    def is_finished(self) -> bool:
        return self.size == MAX_WITNESS_SETTINGS

    def may_reach(self, target: float, upper_bound: float, size: int = MAX_WITNESS_SETTINGS) -> bool:
        """Whether so many settings may prove g > target, if g is at most `upper_bound`."""
        extrapolated = self.estimate * (1 + _MAX_GAIN * (self.resolution - _estimate_resolution(size)))
        return min(extrapolated, upper_bound * (1 - _MIN_ERROR * _estimate_resolution(size))) > target

    def improve(self, target: float, upper_bound: float, long_schedule: bool) -> None:
        """Optimize at the next size, skipping a few that `may_reach` rules out. `long_schedule` runs more steps."""
        sizes = [size for size in _DEGREES if size > self.size]
        while self.size >= _MIN_SIZE_TO_SKIP and sizes[1:] and sizes[1] <= _MAX_GROWTH * self.size:
            if self.may_reach(target, upper_bound, sizes[0]):
                break
            del sizes[0]
        self.size = sizes[0]
        rows = _build_resampling_matrix(len(self._latest) - 1, self.size) @ self._latest[1:]
        start = np.vstack([self._latest[:1], rows])
        points = max(round(_POINTS * self.size ** (2 / 3)), _MIN_POINTS)
        self._latest = optimize_witness(
            self._correlations, start, _LONG_STAGES if long_schedule else _STAGES, points
        )
        estimate = float(np.linalg.norm(self._latest[1:] @ self._correlations.T, axis=1).sum())
        if estimate > self.estimate:
            self.dual, self.estimate = self._latest, estimate
