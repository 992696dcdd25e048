import subprocess
import sys

import numpy as np
import pytest

import eprsteer
from eprsteer.learn import families
from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.learn.predictor.infer import estimate_visibility
from eprsteer.learn.predictor.physics import LOWER_TWO, ONE_SETTING, UPPER, compute_inputs_and_bounds
from eprsteer.learn.predictor.train import fit_predictor
from eprsteer.states.batch import swap_qubits
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import ENSEMBLES, draw_states
from eprsteer.states.settings import FEW_SETTINGS


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(11)
    rho = np.concatenate([draw_states(name, 40, rng) for name in ENSEMBLES])
    return rho, compute_best_visibilities(rho, [1, *FEW_SETTINGS], 2, 2).visibility.values


def test_closed_forms_hold(labelled):
    rho, visibility = labelled
    form = compute_canonical_form(rho)
    bounds = compute_inputs_and_bounds(form.a, form.t)[1]
    np.testing.assert_allclose(bounds[:, ONE_SETTING], 1 / visibility[:, 0], atol=1e-8)
    assert np.all(bounds[:, LOWER_TWO] < 1 / visibility[:, 1] + 5e-5) and np.all(
        1 / visibility[:, -1] < bounds[:, UPPER] + 1e-9
    )


def test_shipped_weights_are_accurate_and_ordered(labelled):
    rho, visibility = labelled
    result = eprsteer.predict(rho)
    assert np.abs(result.visibility - visibility[:, 1:]).values[visibility[:, 1:] < 1.5].mean() < 5e-4
    assert np.all(result.visibility.diff("m") <= 0) and "not a proof" in result.note


def test_training_learns(labelled):
    rho, visibility = labelled
    errors = []
    for epochs in (1, 200):
        settings = {"hidden": [32, 32], "epochs": epochs, "batch_size": 64, "learning_rate": 0.01}
        weights = fit_predictor(rho[::2], visibility[::2, 1:], settings, np.random.default_rng(0))
        errors.append(np.median(np.abs(estimate_visibility(weights, rho[1::2])[0] - visibility[1::2, 1:])))
    assert errors[1] < min(0.01, errors[0] / 3)


def test_equivalent_states_get_the_same_prediction():
    rng = np.random.default_rng(1)
    rho = draw_states("ginibre", 200, rng)
    local = np.kron(
        np.linalg.qr(rng.normal(size=(2, 4)).view(complex))[0], rng.normal(size=(2, 4)).view(complex)
    )
    transformed = local @ rho.conj() @ local.conj().T
    transformed = swap_qubits(transformed / np.einsum("nii->n", transformed)[:, None, None])
    np.testing.assert_allclose(
        eprsteer.predict(transformed, steerer="bob").visibility, eprsteer.predict(rho).visibility, rtol=1e-5
    )


@pytest.mark.parametrize("name", ["avn", "t_diagonal"])
def test_closed_forms_answer_their_families(name):
    rho, truths = getattr(families, f"make_{name}_family")(1000, np.random.default_rng(2))
    steerable = eprsteer.predict(rho).steerable
    for (_, m), truth in truths.items():
        np.testing.assert_array_equal(steerable.sel(m=m)[~np.isnan(truth)], truth[~np.isnan(truth)])


def test_product_states_are_not_steerable_and_torch_is_not_loaded():
    result = eprsteer.predict([np.eye(4) / 4, np.diag([1.0, 0, 0, 0]), np.diag([0.5, 0.5, 0, 0])])
    assert not result.steerable.any() and not result.visibility.isnull().any()
    code = "import eprsteer, numpy, sys; eprsteer.predict(numpy.eye(4) / 4)\n"
    code += "sys.exit('torch' in sys.modules or 'sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
