"""`best_measurements` for the weight, the robustness and POVMs."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize

import eprsteer
from eprsteer import make_state
from eprsteer.search.effects import _update_povms, normalize_povms
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import PAULI

RNG = np.random.default_rng(3)
GENERIC = 0.8 * draw_states("rank1", 1, RNG)[0] + 0.2 * draw_states("ginibre", 1, RNG)[0]


@pytest.mark.parametrize("m", [2, 3])
def test_werner_states_have_the_closed_forms(m):
    p, threshold = np.array([0.4, 0.8, 0.95]), m**-0.5
    weight, robustness = (
        eprsteer.best_measurements(make_state("werner", p=p), m, measure=name)
        for name in ("weight", "robustness")
    )
    assert np.allclose(weight.weight, (p - threshold).clip(0) / (1 - threshold), atol=2e-6)
    assert np.allclose(robustness.robustness, (p - threshold).clip(0) / (1 + threshold), atol=2e-6)
    assert eprsteer.verify(weight).all() and eprsteer.verify(robustness).all()


@pytest.mark.parametrize(("measure", "efficiency"), [("weight", 1), ("robustness", 0.9)])
def test_a_derivative_free_search_does_no_better(measure, efficiency):
    def compute_value(directions):
        units = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
        states = np.broadcast_to(GENERIC, (len(units), 4, 4))
        return eprsteer.quantify(eprsteer.assemblage(states, units, efficiency), measure).lower.values

    result = eprsteer.best_measurements(swap_qubits(GENERIC), 2, efficiency, measure=measure, steerer="bob")
    assert result[measure].item() == pytest.approx(compute_value(result.directions.values).item(), abs=1e-6)
    samples = draw_directions((2000, 2), np.random.default_rng(0))
    start = samples[compute_value(samples).argmax()].ravel()
    other = minimize(
        lambda x: -compute_value(x.reshape(1, 2, 3)).item(),
        start,
        method="Nelder-Mead",
        options={"maxfev": 200},
    )
    assert 0 < -other.fun <= result[measure].item() + 2e-5 and eprsteer.verify(result).all()


@pytest.mark.parametrize("measure", ["visibility", "robustness"])
def test_povms_are_valid_and_never_worse_than_projective_settings(measure):
    projective, general = (
        eprsteer.best_measurements(GENERIC, 2, measure=measure, outcomes=k) for k in (2, 3)
    )
    effects = np.tensordot(general.effects.values[0], PAULI, 1)
    assert effects.shape == (2, 3, 2, 2) and np.allclose(effects.sum(axis=1), np.eye(2))
    assert np.linalg.eigvalsh(effects).min() > -1e-12 and eprsteer.verify(general).all()
    assert (general[measure] - projective[measure]).item() * (-1 if measure == "visibility" else 1) > -2e-6


def test_the_povm_step_converges_to_the_optimum():
    rng = np.random.default_rng(0)
    costs = np.insert(
        eprsteer.make_measurements("tetrahedron") + 0.1 * rng.normal(size=(4, 3)),
        0,
        0.05 * rng.normal(size=4),
        1,
    )
    effects, variable = (
        normalize_povms(np.insert(draw_directions((4,), rng), 0, 1, axis=1)),
        cp.Variable((4, 4)),
    )
    for _ in range(30):
        effects = _update_povms(effects, costs)
    constraints = [
        cp.sum(variable, axis=0) == np.eye(4)[0],
        cp.norm(variable[:, 1:], axis=1) <= variable[:, 0],
    ]
    expected = cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, variable))), constraints).solve(cp.CLARABEL)
    assert (costs * effects).sum() == pytest.approx(expected, abs=1e-6) and (effects[:, 0] > 0.05).sum() > 2


def test_pure_states_have_the_weight_one_or_zero():
    result = eprsteer.best_measurements([[0.6, 0, 0, 0.8], [1, 0, 0, 0]], 2, measure="weight")
    assert np.allclose(result.weight, [1, 0], atol=1e-5) and eprsteer.verify(result).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "entropy"}, "measure must be one of visibility, weight, robustness"),
        ({"outcomes": 5}, "outcomes must be an integer from 2 to 4"),
        ({"measure": "weight", "prove": 0.01}, "prove needs"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.best_measurements(GENERIC, 2, **options)
