import numpy as np
import pytest

from eprsteer.states.batch import to_matrices
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import ENSEMBLES, draw_states
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.measures import compute_chsh, compute_concurrence
from eprsteer.states.pauli import build_diagonal_states, to_theta

DEGENERATE = build_diagonal_states(
    np.array([[0.1, 0.2, 0.1]] * 6),
    np.array([[0.3, 0.3, -0.3], [0.3, 0.3, 0.1], [0.4, 0.2, -0.2], [0.4, 0, 0], [0, 0, 0], [0.1, 0.4, 0]]),
)


def make_equivalent_state(rho, rng):
    alice, _ = np.linalg.qr(rng.normal(size=(2, 4)).view(complex))
    local = np.kron(alice, rng.normal(size=(2, 4)).view(complex))
    moved = local @ rho.conj() @ local.conj().T
    return moved / np.einsum("nii->n", moved)[:, None, None]


@pytest.mark.parametrize("name", [*ENSEMBLES, "degenerate"])
def test_form_is_a_gauge_fixed_factorisation(name):
    rng = np.random.default_rng(0)
    rho = DEGENERATE if name == "degenerate" else draw_states(name, 300, rng)
    form = compute_canonical_form(rho)
    theta = to_theta(rho) @ form.bob
    np.testing.assert_allclose(theta[:, 0], np.tile([1, 0, 0, 0], (len(rho), 1)), atol=1e-10)
    np.testing.assert_allclose(form.alice.mT @ theta[:, 1:], form.correlations, atol=1e-9)
    assert np.all(form.a >= 0) and np.all(np.diff(np.abs(form.t)) < 1e-9) and np.all(form.t[:, :2] >= -1e-15)
    assert np.linalg.eigvalsh(build_diagonal_states(form.a, form.t)).min() > -1e-9
    other = compute_canonical_form(make_equivalent_state(rho, rng))
    np.testing.assert_allclose([other.a, other.t], [form.a, form.t], atol=1e-7)


def test_pure_marginal_keeps_only_alices_vector():
    form = compute_canonical_form(np.kron(np.diag([0.8, 0.2]), np.diag([1.0, 0.0]))[None].astype(complex))
    np.testing.assert_allclose([form.a[0], form.t[0]], [[0.6, 0, 0], [0, 0, 0]], atol=1e-15)


def test_measures_of_werner_states():
    p = np.array([0.2, 0.5, 1.0])
    rho = build_diagonal_states(0, -p[:, None] * np.ones(3))
    np.testing.assert_allclose(compute_concurrence(rho), np.maximum(0, (3 * p - 1) / 2), atol=1e-7)
    np.testing.assert_allclose(compute_chsh(rho), 8**0.5 * p)
    np.testing.assert_allclose(compute_partial_transpose_minimum(rho), (1 - 3 * p) / 4)


@pytest.mark.parametrize(("name", "separable"), [("ginibre", 8 / 33), ("bures", 25 / 341), ("rank2", 0)])
def test_ensembles_have_their_known_separable_share(name, separable):
    share = np.mean(
        compute_partial_transpose_minimum(draw_states(name, 20000, np.random.default_rng(1))) >= 0
    )
    assert share == pytest.approx(separable, abs=0.01)


def test_objects_like_qutips_and_qiskits_are_read():
    class Qobj:
        def full(self):
            return np.eye(4) / 4

    class DensityMatrix:
        def __array__(self, dtype=None, copy=None):
            return np.eye(4, dtype=dtype) / 4

    for rho in (Qobj(), DensityMatrix(), [Qobj(), DensityMatrix()]):
        np.testing.assert_array_equal(to_matrices(rho)[-1], np.eye(4) / 4)
