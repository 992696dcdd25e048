"""Labels, features and test families of two qutrits, against closed forms and cvxpy."""

import numpy as np
import pytest
from scipy.stats import unitary_group

import eprsteer
from eprsteer.learn.qutrits import families
from eprsteer.learn.qutrits.ensembles import QUTRIT_ENSEMBLES
from eprsteer.learn.qutrits.features import compute_canonical_states
from eprsteer.learn.qutrits.labels import generate_dataset, label_by_best_settings
from eprsteer.study.cross_check import cross_check_labels

STATES = QUTRIT_ENSEMBLES["mixture"](12, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["F2", "F2_spectra"])
def test_features_ignore_bobs_filter_local_unitaries_and_conjugation(name):
    rng = np.random.default_rng(1)
    local = np.kron(unitary_group.rvs(3, random_state=rng), rng.normal(size=(3, 6)).view(complex))
    moved = (local @ STATES @ local.conj().T).conj()
    moved /= np.einsum("nii->n", moved)[:, None, None]
    np.testing.assert_allclose(eprsteer.features(moved, name), eprsteer.features(STATES, name), atol=1e-9)


def test_f2_keeps_56_parameters():
    steps = QUTRIT_ENSEMBLES["ginibre"](200, np.random.default_rng(2)) - STATES[0]
    differences = (
        eprsteer.features(STATES[0] + 1e-7 * steps, "F2").values - eprsteer.features(STATES[0], "F2").values
    )
    assert np.linalg.matrix_rank(differences / 1e-7, tol=1e-3) == 80 - 8 - 8 - 8


def test_the_canonical_state_steers_as_the_original_does():
    original, canonical = (
        label_by_best_settings(rho, 2, 4).visibility
        for rho in (STATES[:4], compute_canonical_states(STATES[:4]))
    )
    np.testing.assert_allclose(canonical, original, rtol=2e-3)


def test_a_product_state_has_finite_features():
    for name in ("F1", "F2", "F2_spectra"):
        assert np.isfinite(eprsteer.features(np.eye(9)[0], name)).all()


def test_generated_labels_are_balanced_and_agree_with_cvxpy():
    dataset = generate_dataset(2, 5, np.random.default_rng(0), "mixture", 0.5, 1)
    assert dataset.steerable.sum() == 5 and dataset.sizes["state"] == 10
    table = cross_check_labels(dataset, 4, 1e-4, np.random.default_rng(0))
    assert (table.steerable == (table.g_scs > 1)).all() and len(table) == 4


def test_the_isotropic_truth_has_the_known_thresholds():
    _, truth = families.make_isotropic_family(1200, [2])
    assert truth["isotropic", 2].mean() == pytest.approx(1 - 5 / 12)
    # Two unbiased bases of a qubit, each with the third level added, beat the qutrit's unbiased bases (0.683).
    embedded_qubit_bases = (1 + np.sqrt(2) / (3 + np.sqrt(2))) / 2
    assert 1 - truth["isotropic_m", 2].mean() == pytest.approx(embedded_qubit_bases, abs=1e-3)


def test_werner_states_that_m_settings_steer_are_steerable():
    _, truth = families.make_werner_family(300, [3])
    assert truth["werner", 3].mean() == pytest.approx(1 / 3)
    assert (truth["werner_m", 3] <= truth["werner", 3]).all()
