"""`optimize_filter` against the normal form and against other filters."""

import numpy as np
import pytest
from scipy.stats import unitary_group

import eprsteer
from eprsteer import make_state
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_states


def filter_alice(rho, operator):
    full = np.kron(operator, np.eye(2))
    filtered = full @ rho @ full.conj().T
    return filtered / filtered.trace(), filtered.trace().real


@pytest.mark.parametrize("steerer", ["alice", "bob"])
def test_a_bowles_state_is_filtered_to_a_werner_state(steerer):
    """In any local frame. That Werner state has R = 0.5/0.6, and the filter succeeds with probability 2 sin²θ."""
    rotation = np.kron(*unitary_group.rvs(2, 2, np.random.default_rng(0)))
    rho = rotation @ make_state("bowles", p=0.6, theta=0.25) @ rotation.conj().T
    orient = swap_qubits if steerer == "bob" else np.asarray
    result = eprsteer.optimize_filter(orient(rho), steerer=steerer)
    filtered, probability = filter_alice(rho, result["filter"].values[0] @ [1, 1j])
    assert result.verdict.item() == "steerable" and eprsteer.verify(result).all()
    assert np.allclose(orient(result.rho.values[0] @ [1, 1j]), filtered)
    assert result.success_probability.item() == pytest.approx(probability)
    assert probability == pytest.approx(2 * np.sin(0.25) ** 2, rel=0.02)
    assert np.allclose(np.linalg.eigvalsh(filtered), [0.1, 0.1, 0.1, 0.7], atol=1e-3)


def test_steering_is_found_close_to_the_boundary():
    assert eprsteer.optimize_filter(make_state("bowles", p=0.503, theta=0.2)).verdict.item() == "steerable"


def test_no_random_filter_that_succeeds_often_enough_does_better():
    rng = np.random.default_rng(2)
    rho = 0.7 * draw_states("rank1", 1, rng)[0] + 0.3 * draw_states("rank2", 1, rng)[0]
    rho = filter_alice(rho, np.diag([1, 0.4]))[0]
    result = eprsteer.optimize_filter(rho, 0.5)
    assert result.success_probability.item() >= 0.5
    operators = rng.normal(size=(300, 2, 2, 2)) @ [1, 1j]
    others = [filter_alice(rho, operator / np.linalg.norm(operator, 2)) for operator in operators]
    others = [state for state, probability in others if probability >= 0.5]
    visibility = eprsteer.best_measurements([result.rho.values[0] @ [1, 1j], *others], 6).visibility.values
    assert len(others) > 50 and visibility[0] < min(1, visibility[1:].min() + 2e-3)


def test_states_without_hidden_steering_stay_unsteerable():
    separable = make_state("avn", p=0.5, theta=0.3)
    result = eprsteer.optimize_filter([make_state("werner", p=0.45), separable, np.diag([1, 0, 0, 0])], 1e-6)
    assert (result.verdict == "unsteerable").all() and eprsteer.verify(result).all()


def test_certain_success_leaves_the_state_unfiltered():
    result = eprsteer.optimize_filter(make_state("bowles", p=0.6, theta=0.25), 1)
    assert (
        np.allclose(result["filter"].values @ [1, 1j], np.eye(2)) and result.verdict.item() == "unsteerable"
    )
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize("min_probability", [0, 1.5, "high", [0.1, 0.2]])
def test_a_bad_probability_is_refused(min_probability):
    with pytest.raises(eprsteer.InputError, match="min_probability must be"):
        eprsteer.optimize_filter(np.eye(4) / 4, min_probability)
