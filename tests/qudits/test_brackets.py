"""`assemblage`, `visibility` and `quantify` beyond two qubits."""

import warnings
from itertools import product

import numpy as np
import pytest

import eprsteer
from eprsteer import make_measurements, make_state
from eprsteer.certificates.qudit_conditions import compute_strategy_negativity
from eprsteer.conic.program import select_cone
from eprsteer.states.hermitian import to_operators

MEASURES = ("visibility", "weight", "robustness")
pytestmark = [
    pytest.mark.xdist_group("qudits"),
    pytest.mark.filterwarnings("error::eprsteer.ConvergenceWarning"),
]


def assert_bracket(result, expected, tolerance=2e-7):
    """`expected` is 1/visibility for a visibility."""
    lower, upper = result.lower.item(), result.upper.item()
    if result.attrs["measure"] == "visibility":
        lower, upper = 1 / upper, 1 / lower
    assert lower - tolerance <= expected <= upper + tolerance
    assert upper - lower <= 1e-6
    assert eprsteer.verify(result).all()


def make_isotropic_members(d, m, p=1):
    return eprsteer.assemblage(make_state("isotropic", p=p, d=d), make_measurements("mub", d=d, m=m))


@pytest.mark.parametrize(
    ("d", "m", "expected"),
    [
        *[
            (3, 2, 0.683013),
            (3, 3, 0.568579),
            (3, 4, 0.481763),
            (4, 2, 2 / 3),
            (4, 3, (1 + 8**0.5) / 7),
            (4, 5, 0.430940),
        ],
        *[
            (5, 2, 0.654508),
            (5, 4, 0.461525),
            (5, 5, 0.417869),
            (5, 6, 0.386290),
            (7, 2, 0.637146),
            (7, 3, 0.510077),
        ],
        (8, 2, (1 + 1 / (8**0.5 + 1)) / 2),
    ],
)
def test_visibility_of_unbiased_bases(d, m, expected):
    result = eprsteer.visibility(make_state("isotropic", p=1, d=d), make_measurements("mub", d=d, m=m))
    assert_bracket(result, 1 / expected, 5e-7 / expected**2)


def test_an_unbiased_triple_in_dimension_4_outside_the_complete_sets():
    fourier = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]]) / 2
    hadamard = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [-1, 1, 1, -1], [1, -1, 1, -1]]) / 2
    kets = np.array([np.eye(4), fourier.T, hadamard.T])
    np.testing.assert_allclose(np.abs(kets[1] @ kets[2].T), 0.5)
    assert_bracket(
        eprsteer.visibility(make_state("isotropic", p=1, d=4), kets[..., None] * kets[..., None, :]), 9 / 5
    )


def test_the_two_classes_of_unbiased_triples_in_dimension_5():
    bases = make_measurements("mub", d=5)
    result = eprsteer.visibility([make_state("isotropic", p=1, d=5)] * 2, bases[[[0, 1, 2], [0, 1, 3]]])
    np.testing.assert_allclose(sorted(result.upper.values), [0.5312, 0.539345], atol=5e-5)


@pytest.mark.parametrize(
    ("m", "robustness", "weight"), [(2, 0.267949, 0.36906), (3, 0.403733, 0.536416), (4, 0.527864, 0.614076)]
)
def test_robustness_and_weight_of_unbiased_qutrit_bases(m, robustness, weight):
    assert_bracket(eprsteer.quantify(make_isotropic_members(3, m), "robustness"), robustness, 6e-7)
    assert_bracket(eprsteer.quantify(make_isotropic_members(3, m, 0.8), "weight"), weight, 1e-6)
    assert_bracket(eprsteer.quantify(make_isotropic_members(3, m), "weight"), 1)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("alice", "bob", "m", "k", "efficiency"),
    [(3, 3, 3, 3, 1), (3, 3, 2, 4, 0.9), (2, 4, 3, 2, 0.8), (4, 2, 2, 4, 1), (2, 5, 2, 3, 1)],
)
def test_random_problems_against_cvxpy(reference, measure, alice, bob, m, k, efficiency):
    rng = np.random.default_rng([alice, bob, m, k])
    rho = 0.97 * reference.draw_state(rng, alice * bob, 1) + 0.03 * reference.draw_state(rng, alice * bob)
    effects = reference.draw_povms(rng, m, alice, k)
    sigma = eprsteer.assemblage(rho, effects, efficiency)[0]
    np.testing.assert_allclose(sigma[:, :k], efficiency * reference.compute_members(rho, effects), atol=1e-14)
    # Clarabel's own error reaches 4e-7.
    assert_bracket(eprsteer.quantify(sigma, measure), reference.compute_measure(sigma, measure), 1e-6)
    if measure == "visibility":
        noise = efficiency * np.einsum("xaii->xa", effects).real / alice
        noise = np.column_stack([noise, 1 - noise.sum(axis=1)])
        expected = reference.compute_measure(sigma, measure, noise)
        assert_bracket(eprsteer.visibility(rho, effects, efficiency), expected)


def make_degenerate_members(reference, name):
    rng = np.random.default_rng(1)
    rho, effects = (
        0.9 * make_state("isotropic", p=1, d=3) + 0.1 * reference.draw_state(rng, 9),
        reference.draw_povms(rng, 2, 3),
    )
    match name:
        case "singular marginal":
            isometry = np.kron(np.eye(3), np.linalg.qr(reference.draw_state(rng, 4))[0][:, :3])
            return eprsteer.assemblage(isometry @ rho @ isometry.conj().T, effects)
        case "pure state of a qubit and a qutrit":
            return eprsteer.assemblage(reference.draw_state(rng, 6, 1), np.eye(3), 0.7)
        case "repeated setting":
            return eprsteer.assemblage(rho, effects[[0, 1, 0]])
        case "zero effect":
            return eprsteer.assemblage(rho, np.insert(effects, 1, 0, axis=1))
        case "pure state with loss":
            return eprsteer.assemblage(reference.draw_state(rng, 9, 1), effects, 0.7)
        case "shared eigenvector":
            return eprsteer.assemblage(make_state("isotropic", p=1, d=3), make_block_effects())
        case "classical":
            return eprsteer.assemblage(np.diag(np.eye(3).ravel() / 3), effects)


def make_block_effects():
    effects = np.zeros((2, 3, 3, 3))
    effects[:, 2, 2, 2], effects[:, :2, :2, :2] = (
        1,
        [[[[1, 0], [0, 0]], [[0, 0], [0, 1]]], [[[0.5, 0.5], [0.5, 0.5]], [[0.5, -0.5], [-0.5, 0.5]]]],
    )
    return effects


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    "name",
    [
        *["singular marginal", "pure state of a qubit and a qutrit", "repeated setting", "zero effect"],
        *["pure state with loss", "shared eigenvector", "classical"],
    ],
)
def test_degenerate_problems_against_cvxpy(reference, name, measure):
    sigma = make_degenerate_members(reference, name)[0]
    expected = reference.compute_measure(sigma, measure)
    assert_bracket(eprsteer.quantify(sigma, measure), expected, 1e-6)
    batch = eprsteer.quantify([sigma, sigma], measure)
    assert_bracket(batch.isel(state=[1]), expected, 1e-6)


@pytest.mark.parametrize("efficiency", [1, 0.7])
def test_the_weight_of_a_state_of_rank_2(reference, efficiency):
    """Its members are singular, so rounding errors of 1e-14 leave a bracket of their square root's order."""
    rng = np.random.default_rng(6)
    sigma = eprsteer.assemblage(reference.draw_state(rng, 9, 2), reference.draw_povms(rng, 2, 3), efficiency)[
        0
    ]
    with warnings.catch_warnings(action="ignore", category=eprsteer.ConvergenceWarning):
        result, expected = eprsteer.quantify(sigma, "weight"), reference.compute_measure(sigma, "weight")
    assert result.upper.item() == pytest.approx(expected, abs=2e-7)
    assert expected - 5e-6 < result.lower.item() <= expected + 2e-7
    assert eprsteer.verify(result).all()


def test_the_weight_of_a_pure_state_with_a_small_schmidt_coefficient():
    ket = np.diag([1, 0.5, 0.01]).ravel()
    sigma = eprsteer.assemblage(ket / np.linalg.norm(ket), make_measurements("mub", d=3, m=3), 0.7)
    assert_bracket(eprsteer.quantify(sigma, "weight"), 1 - 3 * 0.3 / 2)


@pytest.mark.parametrize("name", ["qubit", "singular marginal"])
def test_many_settings_that_leave_a_direction_unused(reference, name):
    """Embedding Bob's qubit in a qutrit keeps the visibility. Branch and bound must prune along the third level too."""
    rng = np.random.default_rng(7)
    alice, m = (2, 24) if name == "qubit" else (3, 12)
    rho, effects = reference.draw_state(rng, 2 * alice, 2), reference.draw_povms(rng, m, alice)
    isometry = np.kron(np.eye(alice), np.linalg.qr(reference.draw_state(rng, 3))[0][:, :2])
    expected = 1 / eprsteer.visibility(rho, effects).upper.item()
    assert_bracket(eprsteer.visibility(isometry @ rho @ isometry.conj().T, effects), expected, 1e-6)


def test_a_product_state_has_an_infinite_visibility(reference):
    rng = np.random.default_rng(2)
    rho = np.kron(reference.draw_state(rng, 3), reference.draw_state(rng, 3, 1))
    sigma = eprsteer.assemblage(rho, reference.draw_povms(rng, 2, 3))
    assert eprsteer.quantify(sigma).lower.item() > 1e6
    assert eprsteer.quantify(sigma, "weight").upper.item() < 1e-6


def test_bob_steers_the_exchanged_state(reference):
    rng = np.random.default_rng(3)
    rho, effects = reference.draw_state(rng, 6, 2), reference.draw_povms(rng, 2, 2)
    exchanged = rho.reshape(2, 3, 2, 3).transpose(1, 0, 3, 2).reshape(6, 6)
    result = eprsteer.visibility(exchanged, effects, steerer="bob")
    assert_bracket(result, 1 / eprsteer.visibility(rho, effects).upper.item(), 1e-6)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("d", "m", "k"), [(3, 6, 3), (5, 6, 2)])
def test_column_generation_agrees_with_enumeration(reference, monkeypatch, measure, d, m, k):
    rng = np.random.default_rng(4)
    rho = 0.9 * reference.draw_state(rng, k * d, 1) + 0.1 * np.eye(k * d) / (k * d)
    sigma = eprsteer.assemblage(rho, reference.draw_povms(rng, m, k))
    expected = eprsteer.quantify(sigma, measure).upper.item()
    monkeypatch.setattr("eprsteer.conic.solver._MAX_ENUMERATED", 1)
    monkeypatch.setattr("eprsteer.conic.solver._MAX_DENSE_ENUMERATED", 1)
    monkeypatch.setattr("eprsteer.certificates.qudit_conditions._MAX_ENUMERATED", 1)
    assert_bracket(
        eprsteer.quantify(sigma, measure), 1 / expected if measure == "visibility" else expected, 1e-6
    )


def test_the_weight_of_a_pure_state_with_loss_and_many_bases(reference):
    """A hidden state can click at one setting only, so the local part is m(1 − ε)/(m − 1)."""
    sigma = eprsteer.assemblage(
        make_state("isotropic", p=1, d=3), reference.draw_povms(np.random.default_rng(5), 9, 3), 0.6
    )
    assert_bracket(eprsteer.quantify(sigma, "weight"), 1 - 9 * 0.4 / 8)


@pytest.mark.parametrize(("d", "m", "k"), [(3, 7, 3), (4, 9, 2), (3, 1, 4), (5, 4, 5)])
def test_both_branch_and_bound_searches_find_the_minimum(monkeypatch, d, m, k):
    monkeypatch.setattr("eprsteer.certificates.qudit_conditions._MAX_ENUMERATED", 1)
    rng = np.random.default_rng(m)
    for scales in (np.ones(m), np.arange(m) % 2, rng.exponential(size=m) ** 3):
        offset, terms = rng.normal(size=d * d), scales[:, None, None] * rng.normal(size=(m, k, d * d))
        sums = offset + terms[np.arange(m), np.array(list(product(range(k), repeat=m)))].sum(axis=1)
        offset[0] -= np.linalg.eigvalsh(to_operators(sums)).min() + 0.01
        mean = np.linalg.eigvalsh(to_operators(offset + terms.mean(axis=1).sum(axis=0)))
        # Both search where the mean condition is a multiple of the identity, so they may overestimate.
        limit = 0.01001 * np.abs(mean).max() / np.abs(mean).min()
        assert 0.01 <= compute_strategy_negativity(offset[None], terms[None]) <= limit
        margins, strategies = select_cone(d * d).price_strategies(offset, terms)
        found = np.linalg.eigvalsh(to_operators(offset + terms[np.arange(m), strategies].sum(axis=1)))[:, 0]
        assert ((margins <= found) & (found < 0)).all()
        assert -limit <= margins.min() <= -0.01
        offset[0] += 0.010001
        assert compute_strategy_negativity(offset[None], terms[None]) < 1e-8
        assert not len(select_cone(d * d).price_strategies(offset, terms)[0])


def test_a_result_without_models_is_verified(monkeypatch):
    monkeypatch.setattr("eprsteer.verdicts.quantify.MAX_HIDDEN_STATES", 1)
    result = eprsteer.quantify(make_isotropic_members(3, 3, 0.9))
    assert "hidden_states" not in result
    assert eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(lower=result.upper + 1e-4)).any()


def test_coherence_with_the_kernel_of_the_marginal_prevents_a_model():
    """This state is entangled, so it steers, although its marginal is singular up to 1e-14."""
    ket = np.diag([1, 1e-7, 0]).ravel()
    with pytest.warns(eprsteer.ConvergenceWarning):
        assert eprsteer.visibility(ket, make_measurements("mub", d=3, m=2)).lower.item() < 1


@pytest.mark.parametrize(
    ("rho", "effects", "message"),
    [
        (
            np.eye(9) / 9,
            np.tile(np.eye(3) / 3, (21, 3, 1, 1)),
            r"21 settings of 3 outcomes.*3\^21 strategies",
        ),
        (np.eye(64) / 64, np.tile(np.eye(8) / 40, (2, 40, 1, 1)), "5056 unknowns"),
        (np.eye(81) / 81, np.tile(np.eye(9) / 2, (2, 2, 1, 1)), "dimension 9, beyond the limit"),
        (np.eye(27) / 27, np.tile(np.eye(3) / 2, (2, 2, 1, 1)), "steered party has dimension 9"),
        (np.eye(9) / 9, np.eye(3), "size 9.*dimension 2"),
        (np.eye(9) / 8, np.tile(np.eye(3) / 2, (2, 2, 1, 1)), "trace 1.125"),
        (np.eye(9) / 9, np.tile(np.eye(3) / 3, (2, 2, 1, 1)), "do not sum to the identity"),
        (np.eye(9) / 9, [[np.diag([2, 0, 0]), np.diag([-1, 1, 1])]], r"effects\[0, 1\] is not positive"),
        (np.eye(9) / 9, [[np.triu(np.ones((3, 3))), -np.triu(np.ones((3, 3)), 1)]], "not Hermitian"),
    ],
)
def test_bad_input_is_refused_by_name(rho, effects, message):
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.visibility(rho, effects)
