"""What must hold for every state, whatever its frame.

The cases come from NumPy's seeds. Hypothesis also draws constants from the loaded modules, so its cases would depend on
the order of the tests.
"""

import numpy as np
import pytest

from eprsteer.lab.classify import classify
from eprsteer.lab.verify import verify
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_states
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.radius import critical_radius

ENSEMBLES = ["ginibre", "uniform", "bures", "rank1", "rank3"]


def draw_unitary(rng):
    return np.linalg.qr(rng.normal(size=(2, 4)).view(complex))[0]


def normalize_trace(rho):
    return rho / np.trace(rho, axis1=-2, axis2=-1).real[..., None, None]


@pytest.mark.parametrize("ensemble", ENSEMBLES)
@pytest.mark.parametrize(("seed", "strength"), [(0, 0.03), (1, 0.1), (2, 0.5), (3, 1)])
def test_local_unitaries_and_bobs_filter_change_nothing(ensemble, seed, strength):
    rho = draw_states(ensemble, 1, rng := np.random.default_rng(seed))[0]
    frame = np.kron(draw_unitary(rng), draw_unitary(rng) @ np.diag([1, strength]) @ draw_unitary(rng))
    pair = np.array([rho, normalize_trace(frame @ rho @ frame.conj().T)])
    result, visibility = classify(pair), best_measurements(pair, 4).visibility.values
    assert result.verdict[0] == result.verdict[1]
    assert min(result.settings[0], 9) == min(result.settings[1], 9)
    assert visibility[0] == pytest.approx(visibility[1], rel=1e-4)
    assert verify(result).all()


@pytest.mark.parametrize("ensemble", ENSEMBLES)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_radius_is_below_every_visibility_and_those_fall_with_m(ensemble, seed):
    rho = draw_states(ensemble, 1, np.random.default_rng(seed))
    values = [best_measurements(rho, m).visibility.item() for m in range(1, 7)]
    assert (np.diff([*values, critical_radius(rho, width=0.01).lower.item()]) <= 0).all()


@pytest.mark.parametrize("terms", range(1, 6))
@pytest.mark.parametrize(("decay", "steerer"), [(0, "alice"), (-1, "bob"), (-5, "alice"), (-12, "bob")])
def test_no_separable_state_is_steerable(terms, decay, steerer):
    rng = np.random.default_rng([terms, -decay])
    kets = [np.kron(draw_unitary(rng)[0], draw_unitary(rng)[0]) for _ in range(terms)]
    rho = normalize_trace(sum(10 ** (decay * k) * np.outer(ket, ket.conj()) for k, ket in enumerate(kets)))
    # A state of low rank with a nearly pure marginal cannot be told from a filtered steerable one.
    marginal = np.einsum("ajak" if steerer == "alice" else "jaka", rho.reshape(2, 2, 2, 2))
    allowed = ["unsteerable"] + ["undecided"] * (terms > 1 and int(np.linalg.eigvalsh(marginal)[0] < 1e-3))
    assert classify(rho, uncertainty=0, steerer=steerer).verdict.item() in allowed
    best = best_measurements(rho, 4, steerer=steerer)
    assert best.visibility.item() >= 1
    assert verify(best).all()


@pytest.mark.parametrize("ensemble", ENSEMBLES)
@pytest.mark.parametrize("seed", [0, 1])
def test_bob_steering_is_alice_steering_with_the_qubits_swapped(ensemble, seed):
    rho = draw_states(ensemble, 1, np.random.default_rng(seed))
    for call, argument in ((classify, 1e-4), (critical_radius, 0.03), (best_measurements, 3)):
        bob, swapped = call(rho, argument, steerer="bob"), call(swap_qubits(rho), argument)
        as_given = ["rho", "measured", "steering_party"]
        assert bob.drop_vars(as_given, errors="ignore").equals(swapped.drop_vars(as_given, errors="ignore"))
        assert np.allclose(bob.rho.values @ [1, 1j], rho)
        assert verify(bob).all()
