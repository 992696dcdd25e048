import numpy as np
import pytest

import eprsteer
from eprsteer.search.multistart import optimize_active_states, optimize_per_setting_count
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import PAULI, build_diagonal_states


def compute_visibilities(t, m):
    return [
        1 / result.g[0]
        for result in optimize_per_setting_count(
            compute_canonical_form(build_diagonal_states(0, np.array([t]))), m
        )
    ][1:]


def test_singlet_reaches_the_best_known_values():
    best_known = [0.70711, 0.57735, 0.55470, 0.54217, 0.52705, 0.52337, 0.52023, 0.51488, 0.51430]
    np.testing.assert_allclose(compute_visibilities([-1, -1, -1], 10), best_known, atol=1e-4)


def test_axially_symmetric_state_reaches_the_best_known_values():
    best_known = np.array([1.05409, 1.00504, 0.98029, 0.96214, 0.95390, 0.94749, 0.94261])
    assert np.all(compute_visibilities([0.3, 0.3, -0.9], 8) < best_known + 1e-4)


def test_two_settings_match_the_closed_form():
    t = np.random.default_rng(0).uniform(-1 / 3, 1 / 3, (50, 3))
    expected = 1 / np.linalg.norm(np.sort(np.abs(t))[:, 1:], axis=1)
    np.testing.assert_allclose(
        eprsteer.best_measurements(build_diagonal_states(0, t), 2).visibility, expected, rtol=1e-4
    )


def test_directions_and_witness_are_in_the_users_frame():
    rho = draw_states("rank2", 30, np.random.default_rng(1))
    best = eprsteer.best_measurements(rho, 4)
    np.testing.assert_allclose(eprsteer.visibility(rho, best.directions).upper, best.visibility, atol=2e-6)
    alice = np.einsum("nxi,iab->nxab", best.directions, PAULI[1:])
    value = np.einsum("nxab,nxj,jcd,nbdac->n", alice, best.witness, PAULI, rho.reshape(-1, 2, 2, 2, 2))
    value += np.einsum("nj,jcd,nadac->n", best.offset, PAULI, rho.reshape(-1, 2, 2, 2, 2))
    np.testing.assert_allclose(value, 1 - 1 / best.visibility, atol=1e-8)


@pytest.mark.parametrize("m", [0, 33, 2.5, True, "2"])
def test_bad_m_is_named(m):
    with pytest.raises(eprsteer.InputError, match="from 1 to 32"):
        eprsteer.best_measurements(np.eye(4) / 4, m)


@pytest.mark.parametrize("name", ["ginibre", "rank1", "rank2", "x", "shapes"])
def test_one_setting_beats_a_dense_grid_and_is_attained(name):
    rng = np.random.default_rng(2)
    rho = draw_states(name, 300, rng)
    form, grid, best = (
        compute_canonical_form(rho),
        np.abs(draw_directions((3000,), rng)),
        eprsteer.best_measurements(rho, 1),
    )
    on_grid = (form.a @ grid.T + np.sqrt(form.t**2 @ grid.T**2)).max(axis=1)
    assert np.all(1 / best.visibility > on_grid - 1e-9) and best.visibility.min() >= 1
    np.testing.assert_allclose(
        1 / eprsteer.visibility(rho, best.directions).upper, 1 / best.visibility, atol=1e-6
    )


def test_inactive_states_drop_out_and_do_not_change_the_others():
    form, last_m = (
        compute_canonical_form(draw_states("rank2", 3, np.random.default_rng(3))),
        np.array([1, 3, 2]),
    )
    expected = list(optimize_per_setting_count(form, 3))
    results = list(optimize_active_states(form, 8, lambda indices, m: last_m[indices] >= m))
    assert [indices.tolist() for indices, _ in results] == [[0, 1, 2], [1, 2], [1]]
    for (indices, result), full in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result.g, full.g[indices])


def test_an_improvement_by_the_caller_carries_over_to_the_next_setting_count():
    results = optimize_per_setting_count(
        compute_canonical_form(build_diagonal_states(0, -np.ones((1, 3)))), 2
    )
    next(results).g[:] = 7
    assert next(results).g.tolist() == [7]
