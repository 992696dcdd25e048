"""`best_measurements` and `classify` with `dims`."""

import numpy as np
import pytest

import eprsteer
from eprsteer import best_measurements, classify, make_state
from eprsteer.states.local_decomposition import apply_family_maps, list_family_coefficients

pytestmark = pytest.mark.xdist_group("qudits")


def make_isotropic_state(p, d=3):
    return make_state("isotropic", p=p, d=d)


def make_werner_state(eta, d=3):
    """In the parametrization of Wiseman, Jones and Doherty: steerable above 1 − 1/d, and entangled above 1/(d + 1)."""
    swap = np.eye(d * d).reshape(d, d, -1).swapaxes(0, 1).reshape(d * d, -1)
    return (d - 1 + eta) / (d - 1) * np.eye(d * d) / d**2 - eta / (d - 1) * swap / d


def apply_local_operators(rho, alice, bob):
    transformed = np.kron(alice, bob) @ rho @ np.kron(alice, bob).conj().T
    return transformed / np.trace(transformed).real


def assert_verdicts(result, expected):
    assert result.verdict.values.tolist() == expected
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize(("m", "unbiased"), [(2, 0.683013), (3, 0.568579), (4, 0.481763)])
def test_the_search_does_as_well_as_unbiased_bases(reference, m, unbiased):
    rho = reference.draw_state(np.random.default_rng(m), 9, 1)
    rho = 0.9 * rho + 0.1 * np.kron(np.eye(3) / 3, np.einsum("aiaj->ij", rho.reshape(3, 3, 3, 3)))
    result = best_measurements(rho, m, dims=(3, 3))
    assert 0.9 * result.visibility.item() <= unbiased + 1e-6
    assert eprsteer.verify(result).all()
    assert "directions" not in result
    np.testing.assert_allclose(eprsteer.visibility(rho, result.effects).upper, result.visibility, atol=1e-6)


def test_the_search_finds_the_pair_that_beats_unbiased_bases():
    """Two unbiased qubit bases with a shared third ket (Designolle, Farkas and Kaniewski, New J. Phys. 21, 113053)."""
    expected = (1 + 2**0.5 / (3 + 2**0.5)) / 2
    assert best_measurements(make_isotropic_state(1), 2).visibility.item() == pytest.approx(
        expected, abs=1e-6
    )


def test_the_search_beats_random_bases(reference):
    rng = np.random.default_rng(0)
    rho = reference.draw_state(rng, 9, 3)
    sampled = eprsteer.visibility([rho] * 500, [reference.draw_povms(rng, 2, 3) for _ in range(500)], 0.9)
    assert best_measurements(rho, 2, 0.9, dims=(3, 3)).visibility.item() < sampled.lower.min() - 1e-3


@pytest.mark.parametrize("steerer", ["alice", "bob"])
def test_embedded_qubits_have_the_optimum_of_qubits(reference, steerer):
    rho, isometry = reference.draw_state(np.random.default_rng(1), 4, 2), np.eye(3, 2)
    factors, dims = ((np.eye(2), isometry), (2, 3)) if steerer == "alice" else ((isometry, np.eye(2)), (3, 2))
    result = best_measurements(apply_local_operators(rho, *factors), 3, dims=dims, steerer=steerer)
    np.testing.assert_allclose(
        result.visibility, best_measurements(rho, 3, steerer=steerer).visibility, atol=2e-5
    )
    np.testing.assert_allclose(
        eprsteer.visibility(rho, result.directions, steerer=steerer).upper, result.visibility, atol=1e-6
    )
    assert eprsteer.verify(result).all()


def test_isotropic_states():
    result = classify(
        [make_isotropic_state(p) for p in (0, 0.24, 0.26, 5 / 12, 0.42, 0.5, 0.6, 1)], 0, dims=(3, 3)
    )
    assert_verdicts(result, 4 * ["unsteerable"] + ["undecided"] + 3 * ["steerable"])
    assert result.all_povms.values.tolist() == 2 * [True] + 6 * [False]
    assert result.settings.values.tolist() == [0, 0, 0, 0, 0, 4, 3, 2]
    assert "no local model was found" in result.reason.values[4]


@pytest.mark.parametrize("d", [3, 4])
def test_the_local_families_hold_the_published_states(d):
    coefficients, entangled = list_family_coefficients(d), make_isotropic_state(1, d)
    operators = apply_family_maps(np.array([entangled] * 4), (d, d), coefficients)
    harmonic_number = sum(1 / k for k in range(1, d + 1))
    np.testing.assert_allclose(
        operators[0], make_isotropic_state((harmonic_number - 1) / (d - 1), d), atol=1e-15
    )
    np.testing.assert_allclose(operators[3], make_werner_state(1 - 1 / d, d), atol=1e-15)


def test_werner_states_are_unsteerable_exactly_up_to_their_threshold():
    result = classify([make_werner_state(eta) for eta in (0.2, 0.5, 2 / 3, 0.6667)], 0)
    assert_verdicts(result, 3 * ["unsteerable"] + ["undecided"])


def test_a_filter_of_bobs_changes_no_verdict(reference):
    rng = np.random.default_rng(2)
    unitary, bob = (
        np.linalg.qr(reference.draw_state(rng, 3))[0],
        reference.draw_state(rng, 3) + 0.1 * np.eye(3),
    )
    states = [apply_local_operators(make_isotropic_state(p), unitary, bob) for p in (0.41, 0.7)]
    assert_verdicts(classify(states), ["unsteerable", "steerable"])


def test_a_mixture_of_local_states_needs_a_fit(reference):
    rng = np.random.default_rng(3)
    product = np.kron(reference.draw_state(rng, 3, 1), reference.draw_state(rng, 3, 1))
    result = classify(0.8 * make_isotropic_state(0.4) + 0.2 * product)
    assert_verdicts(result, ["unsteerable"])
    assert result.evidence.item() == "local decomposition"


@pytest.mark.parametrize("dims", [(2, 3), (3, 3), (4, 2)])
def test_separable_states(reference, dims):
    rng = np.random.default_rng(4)

    def draw_product(*ranks):
        return np.kron(
            *(reference.draw_state(rng, size, rank) for size, rank in zip(dims, ranks, strict=True))
        )

    basis = reference.draw_povms(rng, 1, dims[0])[0]
    classical = np.mean([np.kron(each, reference.draw_state(rng, dims[1], 1)) for each in basis], axis=0)
    states = [
        draw_product(1, 1),
        draw_product(2, 2),
        classical,
        np.mean([draw_product(1, 1) for _ in range(30)], axis=0),
    ]
    for steerer in ("alice", "bob"):
        result = classify(states, dims=dims, steerer=steerer)
        assert_verdicts(result, 4 * ["unsteerable"])
        assert result.all_povms.all()


def test_a_weakly_entangled_pure_state_is_never_unsteerable():
    kets = [np.diag([1, size, 0]).ravel() / np.hypot(1, size) for size in (0.1, 1e-3, 1e-7, 1e-12)]
    assert_verdicts(classify(kets, 0), 2 * ["steerable"] + 2 * ["undecided"])


def test_a_bound_entangled_state_is_not_separable():
    """The state of the Tiles unextendible product basis (Bennett et al., PRL 82, 5385), with little noise."""
    zero, one, two = np.eye(3)
    pairs = [
        (zero, zero - one),
        (two, one - two),
        (zero - one, two),
        (one - two, zero),
        (zero + one + two,) * 2,
    ]
    kets = [np.kron(*pair) / np.linalg.norm(np.kron(*pair)) for pair in pairs]
    rho = (np.eye(9) - sum(np.outer(ket, ket) for ket in kets)) / 4
    assert not classify(0.95 * rho + 0.05 * np.eye(9) / 9).all_povms.item()


def test_a_verdict_holds_within_the_errors():
    states = [make_isotropic_state(p) for p in (0.3, 0.9)]
    errors = classify(states, 1e-5).tolerated_error.values
    assert_verdicts(classify(states[1], 0.9 * errors[1]), ["steerable"])
    result = classify(states, [0.02, 0.2])
    assert_verdicts(result, ["undecided"] * 2)
    assert all("the stated uncertainty" in reason for reason in result.reason.values)
    assert not eprsteer.verify(result.assign(verdict=("state", ["unsteerable", "steerable"]))).any()


def test_rounded_entries_count_as_errors():
    rounded = make_isotropic_state(0.3).round(2)
    assert "rounding inferred" in classify(rounded).reason.item()
    assert_verdicts(classify(np.eye(6)[0], dims=(2, 3)), ["unsteerable"])


def test_loss_needs_more_settings():
    result = classify(make_isotropic_state(1), efficiency=0.45)
    assert_verdicts(result, ["steerable"])
    assert result.settings.item() == 3


def test_a_large_state():
    assert_verdicts(
        classify([make_isotropic_state(p, 5) for p in (0.3, 0.7)], 0), ["unsteerable", "steerable"]
    )


@pytest.mark.parametrize(
    ("size", "dims", "message"),
    [
        (6, None, r"6×6 matrix are ambiguous.*\(2, 3\) or \(3, 2\)"),
        (16, None, r"16×16 matrix are ambiguous.*\(4, 4\)"),
        (7, None, "no state of two parties"),
        (9, (2, 4), "size 8, but rho has size 9"),
        (18, (2, 9), "Bob has dimension 9"),
        (9, 3, "two integers"),
        (9, (2, 2), r"\(\.\.\., 4, 4\)"),
    ],
)
def test_dimensions_are_refused_by_name(size, dims, message):
    for call in (classify, lambda rho, dims: best_measurements(rho, 2, dims=dims)):
        with pytest.raises(eprsteer.InputError, match=message):
            call(np.eye(size) / size, dims=dims)


def test_a_search_beyond_the_limit_is_refused():
    with pytest.raises(eprsteer.InputError, match="19683 strategies"):
        best_measurements(np.eye(9) / 9, 9)
