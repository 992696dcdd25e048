import numpy as np
import pytest

import eprsteer
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.program import StoppingCriteria
from eprsteer.conic.reference import compute_g_with_clarabel, compute_g_with_scs
from eprsteer.conic.solver import solve_once, solve_programs
from eprsteer.states.batch import swap_qubits
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import build_diagonal_states, from_theta
from eprsteer.verdicts.convergence import ConvergenceWarning

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2


def make_product_states(a, b):
    return from_theta(np.insert(a, 0, 1, axis=1)[:, :, None] * np.insert(b, 0, 1, axis=1)[:, None])


def filter_bob(rho, weight):
    """Filter Bob's side so that his marginal is nearly pure."""
    local = np.kron(np.eye(2), np.array([[0.6, 0.8j], [0.8j, 0.6]]) @ np.diag([1, np.sqrt(weight)]))
    rho = local @ rho @ local.conj().T
    return rho / np.einsum("nii->n", rho)[:, None, None]


def draw_degenerate_states(count, rng):
    unit = draw_directions((2, count), rng)
    ensembles = [draw_states(name, count, rng) for name in ("ginibre", "rank1", "rank2")]
    return np.concatenate(
        [
            *ensembles,
            make_product_states(*unit),
            make_product_states(*0.7 * unit),
            filter_bob(ensembles[0], 1e-5),
        ]
    )


def draw_degenerate_directions(kind, shape, rng):
    directions = draw_directions(shape, rng)
    if kind == "repeated":
        directions[:, -1] = directions[:, 0]
    if kind == "opposite":
        directions[:, -1] = -directions[:, 0]
    if kind == "coplanar":
        directions[..., 2] = 0
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


@pytest.mark.parametrize("kind", ["random", "repeated", "opposite", "coplanar"])
@pytest.mark.parametrize("m", [1, 2, 3, 5, 8])
def test_bracket_is_narrow_and_holds_the_cvxpy_value(m, kind):
    rng = np.random.default_rng(m)
    rho = draw_degenerate_states(100, rng)
    directions = draw_degenerate_directions(kind, (len(rho), m), rng)
    result = eprsteer.visibility(rho, directions)
    low, high = 1 / result.upper.values, 1 / result.lower.values
    assert np.all((high - low >= 0) & (high - low <= 1e-6))
    for row in range(0, len(rho), 50):
        assert low[row] - 2e-7 <= compute_g_with_clarabel(rho[row], directions[row]) <= high[row] + 2e-7


def test_agrees_with_the_witness_sdp():
    rng = np.random.default_rng(1)
    rho, directions = draw_degenerate_states(2, rng), draw_directions((3,), rng)
    expected = [compute_g_with_scs(state, directions, eps=1e-8) for state in rho]
    np.testing.assert_allclose(1 / eprsteer.visibility(rho, directions).upper, expected, atol=2e-6)


def test_icosahedron():
    golden = (1 + 5**0.5) / 2
    axes = [np.roll([0, sign, golden], shift) for sign in (1, -1) for shift in range(3)]
    assert eprsteer.visibility(SINGLET, axes).upper.item() == pytest.approx(0.539345, abs=1e-6)


def test_sixteen_settings_in_a_plane():
    angles = np.arange(16) * np.pi / 16
    result = eprsteer.visibility(SINGLET, np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
    assert (
        result.lower.item()
        <= 1 / (16 * np.sin(np.pi / 32))
        <= result.upper.item()
        < result.lower.item() + 1e-6
    )


@pytest.mark.filterwarnings("ignore::eprsteer.verdicts.convergence.ConvergenceWarning")
@pytest.mark.parametrize("weight", [1e-6, 1e-9, 1e-12])
def test_bracket_survives_a_nearly_pure_marginal(weight):
    rng = np.random.default_rng(2)
    rho, directions = draw_states("ginibre", 500, rng), draw_directions((4,), rng)
    plain, filtered = (
        eprsteer.visibility(rho, directions),
        eprsteer.visibility(filter_bob(rho, weight), directions),
    )
    assert np.all((filtered.lower <= plain.upper) & (plain.lower <= filtered.upper))


def test_boundary_and_noise_are_not_steerable():
    rng = np.random.default_rng(3)
    a, b = draw_directions((2, 200), rng)
    directions = np.concatenate([a[:, None], draw_directions((200, 2), rng)], axis=1)
    assert np.all(eprsteer.visibility(make_product_states(a, b), directions).upper >= 1)
    assert eprsteer.visibility(np.eye(4) / 4, np.eye(3)).upper.item() == np.inf


def test_an_interrupted_solve_is_finished_by_a_retry():
    rng = np.random.default_rng(4)
    correlations, directions = (
        compute_canonical_form(draw_states("rank2", 20, rng)).correlations,
        draw_directions((20, 4), rng),
    )
    programs, criteria = (
        ProjectiveFormulation(4).build_programs(correlations, directions),
        StoppingCriteria(5e-7, max_steps=2),
    )
    exact, truncated, finished = (
        solve_programs(*programs, StoppingCriteria(5e-7)),
        solve_once(*programs, criteria),
        solve_programs(*programs, criteria),
    )
    assert np.all(
        (truncated.g_lower <= exact.g_lower)
        & (exact.g_upper <= truncated.g_upper)
        & (truncated.g_upper - truncated.g_lower > 1e-4)
    )
    np.testing.assert_allclose([finished.g_lower, finished.g_upper], [exact.g_lower] * 2, atol=1e-6)


def test_a_breakdown_keeps_a_valid_bracket_and_does_not_affect_later_programs():
    rng = np.random.default_rng(5)
    correlations, directions = (
        compute_canonical_form(draw_states("rank1", 64, rng)).correlations,
        draw_directions((64, 5), rng),
    )
    programs = ProjectiveFormulation(5).build_programs(correlations, directions)
    exact, broken = (
        solve_programs(*programs, StoppingCriteria(5e-7)),
        solve_once(*programs, StoppingCriteria(-1.0, max_steps=500)),
    )
    assert np.all((broken.g_lower <= exact.g_upper) & (exact.g_lower <= broken.g_upper))
    assert np.all(broken.g_upper - broken.g_lower < 1e-6)


def test_result_is_independent_of_the_batch_and_bob_swaps():
    rng = np.random.default_rng(6)
    rho, directions = draw_states("ginibre", 5000, rng), draw_directions((5000, 3), rng)
    whole = eprsteer.visibility(rho, directions)
    part = eprsteer.visibility(swap_qubits(rho[4090:4101]), directions[4090:4101], steerer="bob")
    np.testing.assert_allclose(whole.upper[4090:4101], part.upper, rtol=1e-9)


@pytest.mark.parametrize(
    ("rho", "directions", "message"),
    [
        (np.full((4, 4), np.nan), np.eye(3), "NaN"),
        (np.eye(3), np.eye(3), "shape"),
        (np.empty((0, 4, 4)), np.eye(3), "empty"),
        ("state", np.eye(3), "numbers"),
        (np.eye(4) / 4 + np.eye(4, k=1) / 10, np.eye(3), "Hermitian"),
        (np.eye(4), np.eye(3), "trace"),
        ([SINGLET, build_diagonal_states(0, np.ones((1, 3)))[0]], np.eye(3), "state 1 is not positive"),
        (SINGLET, [[1, 0, 0], [0, 0, 0]], r"directions\[1\] is zero"),
        (SINGLET, [[1, 0, np.nan]], "not finite"),
        (SINGLET, [[1, 0, 1j]], "real"),
        (SINGLET, np.ones((301, 3)), "at most 300"),
        (SINGLET, np.ones((2, 2, 3)), "shape"),
    ],
)
def test_bad_input_is_named(rho, directions, message):
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.visibility(rho, directions)


@pytest.mark.parametrize("m", [1, 3, 8])
def test_both_bounds_are_certified_and_a_narrower_claim_is_not(m):
    rng = np.random.default_rng(m)
    rho = draw_degenerate_states(20, rng)
    result = eprsteer.visibility(rho, draw_directions((len(rho), m), rng))
    assert result.converged.all() and eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(lower=result.upper * 1.0001)).any()
    assert not eprsteer.verify(result.assign(upper=result.lower * 0.9999)).any()
    entangled = result.isel(state=slice(20, 40))
    assert not eprsteer.verify(entangled.assign(answers=1 - entangled.answers)).any()


def test_models_too_large_to_store_are_recomputed_for_verify(monkeypatch):
    monkeypatch.setattr("eprsteer.verdicts.quantify.MAX_HIDDEN_STATES", 100)
    result = eprsteer.visibility(draw_states("rank2", 20, np.random.default_rng(0)), np.eye(3))
    assert "hidden_states" not in result
    monkeypatch.undo()
    assert eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(lower=result.upper * 1.0001)).any()


def test_a_solve_that_did_not_converge_warns_and_still_holds(monkeypatch):
    def solve_two_steps(shape, batch, criteria, *arguments):
        return solve_once(shape, batch, criteria._replace(max_steps=2), *arguments)

    monkeypatch.setattr("eprsteer.verdicts.brackets.solve_programs", solve_two_steps)
    with pytest.warns(ConvergenceWarning, match="visibility did not converge to 1e-06 for 1 of 1 states"):
        result = eprsteer.visibility(SINGLET, np.eye(3))
    assert not result.converged.item() and result.lower.item() < 3**-0.5 < result.upper.item()
    assert (
        eprsteer.verify(result).all()
        and not eprsteer.verify(result.assign(converged=~result.converged)).any()
    )
