from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

from eprsteer.certificates import ensemble
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.states.ensembles import draw_directions

SINGLET = np.diag([1.0, -1, -1, -1])


def verify_ensemble(theta, weights, bloch, radius, clouds=False):
    return ensemble.verify_ensembles(
        theta[None], weights[None], bloch[None], np.array([radius]), clouds
    ).item()


def draw_ensemble_with_radius(seed):
    """An ensemble of points is weakest on a plane through three of them."""
    rng = np.random.default_rng(seed)
    weights, bloch = rng.dirichlet(np.ones(20)), draw_directions((20,), rng)
    points = np.insert(bloch, 0, 1, axis=1)
    theta = np.vstack([weights @ points, rng.uniform(-0.3, 0.3, (3, 4))])
    planes = np.linalg.svd(points[list(combinations(range(20), 3))])[2][:, 3]
    exact = (np.abs(planes @ points.T) @ weights / np.linalg.norm(planes @ theta[1:].T, axis=1)).min()
    return theta, weights, bloch, exact


@pytest.mark.parametrize("clouds", [False, True])
def test_the_boxes_agree_with_the_planes_through_three_points(clouds):
    theta, weights, bloch, exact = map(np.array, zip(*map(draw_ensemble_with_radius, range(40)), strict=True))
    for holds in (np.arange(40) % 2 == 0, np.arange(40) % 2 == 1):
        radius = exact * np.where(holds, 1 - 1e-6, 1 + 1e-6)
        assert ensemble.verify_ensembles(theta, weights, bloch, radius, clouds).tolist() == holds.tolist()


@pytest.mark.parametrize("clouds", [False, True])
@pytest.mark.parametrize("corrupt_value", [np.nan, np.inf, -np.inf, 1e308])
@pytest.mark.parametrize("part", range(4))
def test_a_corrupt_ensemble_fails_alone(part, corrupt_value, clouds):
    parts = [np.array(each) for each in zip(*map(draw_ensemble_with_radius, range(3)), strict=True)]
    parts[3] *= 0.99
    parts[part][1] = corrupt_value
    assert ensemble.verify_ensembles(*parts, clouds).tolist() == [True, False, True]


@pytest.mark.parametrize("axes", [1, 2])
def test_a_degenerate_ensemble_proves_nothing(axes):
    bloch = np.vstack([np.eye(3)[:axes], -np.eye(3)[:axes]])
    assert not verify_ensemble(SINGLET, np.full(2 * axes, 0.5 / axes), bloch, 0.01)


def test_hidden_states_must_be_states_that_average_to_the_marginal():
    weights, octahedron = np.full(6, 1 / 6), np.vstack([np.eye(3), -np.eye(3)])
    assert verify_ensemble(SINGLET, weights, octahedron, 0.3)
    assert not verify_ensemble(SINGLET, weights, 2 * octahedron, 0.3)
    assert not verify_ensemble(SINGLET, 2 * weights, octahedron, 0.3)


def test_one_cloud_at_the_center_is_werners_model():
    assert verify_ensemble(SINGLET, np.ones(1), np.zeros((1, 3)), 0.499, clouds=True)
    assert not verify_ensemble(SINGLET, np.ones(1), np.zeros((1, 3)), 0.5 + 1e-6, clouds=True)
    assert not verify_ensemble(SINGLET, np.ones(1), np.zeros((1, 3)), 0.01)


@pytest.mark.parametrize("seed", range(4))
def test_clouds_prove_what_their_pure_states_do(seed):
    """A cloud with the Bloch vector b has the density (1 − b·u)⁻³. The worst plane comes from a local search."""
    rng = np.random.default_rng(seed)
    weights, bloch = rng.dirichlet(np.ones(4)), draw_directions((4,), rng) * rng.uniform(0, 0.85, (4, 1))
    theta = np.vstack([weights @ np.insert(bloch, 0, 1, axis=1), rng.uniform(-0.3, 0.3, (3, 4))])
    points = np.insert(make_fibonacci_sphere(4000), 0, 1, axis=1)
    densities = (1 - points[:, 1:] @ bloch.T) ** -3
    pure = points * (densities / densities.sum(axis=0) @ weights)[:, None]
    assert np.allclose(pure.sum(axis=0), theta[0], atol=1e-4)

    def compute_ratio(planes):
        return np.abs(planes @ pure.T).sum(axis=-1) / np.linalg.norm(planes @ theta[1:].T, axis=-1)

    planes = rng.standard_normal((1000, 4))
    exact = min(
        minimize(compute_ratio, c, method="Nelder-Mead").fun
        for c in planes[np.argsort(compute_ratio(planes))[:4]]
    )
    assert verify_ensemble(theta, weights, bloch, exact * (1 - 1e-3), clouds=True)
    assert not verify_ensemble(theta, weights, bloch, exact * (1 + 1e-3), clouds=True)
