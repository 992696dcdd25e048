"""The two losses of L-BFGS against their definitions, and their gradients against finite differences."""

import numpy as np
import pytest

from eprsteer.compiled import get_module, kernel
from eprsteer.conic.simd import pack_lanes
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.radius.ensemble_loss import create_ensemble_loss
from eprsteer.search.radius.witness_loss import create_witness_loss

POWER = 16.0


@kernel
def evaluate_with_gradient(loss, x, gradient):
    return get_module(loss).evaluate_loss(loss, x, gradient)


def assert_matches_definition(loss, definition, x, rng):
    gradient, perturbation = np.zeros_like(x), 1e-6 * rng.standard_normal(x.shape)
    assert evaluate_with_gradient(loss, x, gradient) == pytest.approx(definition(x), rel=1e-4)
    assert np.vdot(gradient, perturbation) == pytest.approx(
        (definition(x + perturbation) - definition(x - perturbation)) / 2, rel=2e-3
    )


@pytest.mark.parametrize("m", [5, 70])
def test_the_witness_loss(m):
    rng = np.random.default_rng(m)
    matrix = rng.uniform(-0.5, 0.5, (3, 4))
    loss = create_witness_loss(matrix, m, 2000, POWER)
    points = loss.tiles.points.mT.reshape(-1, 4)

    def definition(x):
        heights = np.abs(points @ x[:-1].T).sum(axis=1) - points[:, 1:] @ x[-1, 1:]
        return np.linalg.norm(heights, POWER) / np.linalg.norm(x[:-1] @ matrix.T, axis=1).sum()

    assert_matches_definition(
        loss, definition, rng.standard_normal((m + 1, 4)) * [[0.5, 1, 1, 1]] * ([[1]] * m + [[0]]), rng
    )


def test_the_ensemble_loss_is_that_of_the_pure_states_in_the_clouds():
    rng, shares = np.random.default_rng(0), np.full(6, 1 / 6)
    planes = np.column_stack([rng.uniform(-0.7, 0.7, 32), make_fibonacci_sphere(32)])
    loss = create_ensemble_loss(pack_lanes(np.column_stack([planes, 1 - planes[:, 0] ** 2])), shares, POWER)
    sphere = make_fibonacci_sphere(200_000)

    def definition(x):
        means, support, mass = x[:, 1:] - x[:, 1:].mean(axis=0), 0, 0
        for spread, mean in zip(np.abs(x[:, 0]), means, strict=True):
            weight, along = np.sqrt(spread**2 + mean @ mean), sphere @ mean
            boosted = mean + spread * sphere + np.outer(along / (weight + spread), mean)
            support += np.abs(np.column_stack([weight + along, boosted]) @ planes.T).mean(axis=0)
            mass += weight
        return np.linalg.norm(mass / support, POWER)

    assert_matches_definition(loss, definition, rng.standard_normal((6, 4)), rng)
