"""Any measurements: loss, POVMs, many settings, weight and robustness."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import xarray as xr
from scipy.stats import unitary_group

import eprsteer
from eprsteer.conic.reference import compute_measure_with_clarabel
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import PAULI
from eprsteer.states.solids import PLATONIC

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
MEASURES = ("visibility", "weight", "robustness")


def make_werner_state(p):
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def draw_povms(m, k, rng, dimension=2):
    """Effects of rank 1, from the rows of random unitaries."""
    rows = np.array([unitary_group.rvs(k, random_state=rng)[:, :dimension] for _ in range(m)])
    return rows.conj()[..., :, None] * rows[..., None, :]


def filter_bob(rho, weight):
    local = np.kron(np.eye(2), np.array([[0.6, 0.8j], [0.8j, 0.6]]) @ np.diag([1, np.sqrt(weight)]))
    rho = local @ rho @ local.conj().T
    return rho / np.einsum("nii->n", rho)[:, None, None]


def get_bounds(result):
    """The bounds on the quantity that increases with steering."""
    lower, upper = result.lower.values, result.upper.values
    return (
        (1 / upper, 1 / lower)
        if result.attrs.get("measure", "visibility") == "visibility"
        else (lower, upper)
    )


def assert_brackets(result, expected, tolerance=2e-6):
    lower, upper = get_bounds(result)
    assert result.converged.all() and eprsteer.verify(result).all()
    assert np.all(lower - tolerance <= expected) and np.all(expected <= upper + tolerance)
    assert np.all(upper - lower <= 1.001e-6)


@pytest.mark.parametrize("p", [0.5, 0.6, 0.8, 0.99])
def test_weight_of_werner_states(p):
    result = eprsteer.quantify(eprsteer.assemblage(make_werner_state(p), np.eye(3)), "weight")
    assert_brackets(result, max(0, (3**0.5 * p - 1) / (3**0.5 - 1)), 1e-9)


@pytest.mark.parametrize(("m", "expected"), [(2, 3 - 2 * 2**0.5), (3, 2 - 3**0.5)])
def test_robustness_of_the_singlet(m, expected):
    assert_brackets(
        eprsteer.quantify(eprsteer.assemblage(SINGLET, np.eye(3)[:m]), "robustness"), expected, 1e-9
    )


@pytest.mark.parametrize("ket", [[0, 0.5**0.5, -(0.5**0.5), 0], [0.8, 0, 0, 0.6]])
def test_pure_states_have_weight_one(ket):
    assert_brackets(eprsteer.quantify(eprsteer.assemblage(ket, np.eye(3)), "weight"), 1, 1e-9)


def make_dephased_assemblage(coherence, m):
    """Z confines the hidden states to |0⟩ and |1⟩, and (1 − coherence) I/2 fits under the settings in the XY plane."""
    rho = np.diag([0.5, 0, 0, 0.5])
    rho[0, 3] = rho[3, 0] = coherence / 2
    return eprsteer.assemblage(
        rho, [[0, 0, 1], *([np.cos(angle), np.sin(angle), 0] for angle in range(m - 1))]
    )


@pytest.mark.parametrize("coherence", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("m", [2, 6])
def test_weight_of_a_dephased_bell_state_is_its_coherence(m, coherence):
    assert_brackets(eprsteer.quantify(make_dephased_assemblage(coherence, m), "weight"), coherence, 1e-9)


@pytest.mark.filterwarnings("ignore::eprsteer.verdicts.convergence.ConvergenceWarning")
def test_column_generation_finds_the_model_on_a_face():
    result = eprsteer.quantify(make_dephased_assemblage(0.5, 14), "weight")
    assert 0.5 - 3e-5 < result.lower.item() <= 0.5 <= result.upper.item() < 0.5 + 1e-6
    assert eprsteer.verify(result).all()


def solve_weight_on_faces(sigma):
    """The weight by cvxpy, if only the first setting has singular members."""
    members = np.einsum("xajk,ikj->xai", sigma, PAULI).real
    m, k, _ = members.shape
    strategies, hidden = np.array(list(product(range(k), repeat=m))), cp.Variable((k**m, 4))
    constraints = []
    for x, a in product(range(m), range(k)):
        selected, member = hidden[strategies[:, x] == a], members[x, a]
        slack = member - cp.sum(selected, axis=0)
        if np.linalg.norm(member[1:]) > member[0] - 1e-12:
            constraints += [
                selected[:, 1:] == selected[:, :1] @ member[None, 1:] / member[0],
                selected[:, 0] >= 0,
                slack[0] >= 0,
            ]
        else:
            constraints.append(cp.SOC(slack[0], slack[1:]))
            constraints += [cp.SOC(selected[:, 0], selected[:, 1:], axis=1)] * (x == 0)
    return cp.Problem(cp.Minimize(1 - cp.sum(hidden[:, 0])), constraints).solve("CLARABEL")


@pytest.mark.parametrize("efficiency", [1, 0.7])
def test_weight_converges_with_some_singular_members(efficiency):
    rng, bell = np.random.default_rng(0), np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2
    rho = [
        p * bell + (1 - p) * np.diag(noise)
        for p in (0.2, 0.6, 0.9)
        for noise in ([0.5, 0, 0, 0.5], [0, 1, 0, 0])
    ]
    directions = draw_directions((len(rho), 4), rng)
    directions[:, 0] = 0, 0, 1
    sigma = eprsteer.assemblage(rho, directions, efficiency)
    assert_brackets(eprsteer.quantify(sigma, "weight"), [solve_weight_on_faces(each) for each in sigma], 1e-7)


@pytest.mark.filterwarnings("ignore::eprsteer.verdicts.convergence.ConvergenceWarning")
@pytest.mark.parametrize("noise", [1e-8, 1e-6, 1e-5])
def test_weight_of_a_nearly_pure_state_with_loss_has_a_narrow_bracket(noise):
    rng = np.random.default_rng(3)
    rho = (1 - noise) * draw_states("rank1", 6, rng) + noise * np.eye(4) / 4
    result = eprsteer.quantify(eprsteer.assemblage(rho, draw_directions((6, 3), rng), 0.6), "weight")
    assert np.all(result.upper <= 0.4 + 1e-6) and np.all(result.upper - result.lower < 3e-4)
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize("noise", [1e-8, 1e-6, 1e-4])
def test_a_nearly_pure_state_has_no_weight_below_an_efficiency_of_one_over_m(noise):
    rng = np.random.default_rng(20)
    rho = (1 - noise) * draw_states("rank1", 2, rng) + noise * np.eye(4) / 4
    sigma = eprsteer.assemblage(rho, draw_directions((20,), rng), 0.04)
    assert_brackets(eprsteer.quantify(sigma, "weight"), 0, 1e-9)


@pytest.mark.parametrize(("m", "efficiency"), [(4, 0.5), (7, 0.5), (9, 0.12), (12, 0.9), (20, 0.04)])
def test_with_loss_the_weight_of_a_pure_state_has_a_closed_form(m, efficiency):
    rng = np.random.default_rng(3)
    sigma = eprsteer.assemblage(draw_states("rank1", 3, rng), draw_directions((3, m), rng), efficiency)
    result = eprsteer.quantify(sigma, "weight")
    assert result.converged.all() and eprsteer.verify(result).all()
    np.testing.assert_allclose(result.upper, max(0, (m * efficiency - 1) / (m - 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("m", "efficiency", "expected"),
    [
        (6, 1 / 3, 0.850651),
        (6, 1 / 2, 0.794654),
        (6, 2 / 3, 0.688191),
        (3, 2 / 3, 0.707107),
        (3, 0.62, 0.729153),
    ],
)
def test_singlet_with_loss(m, efficiency, expected):
    assert_brackets(eprsteer.visibility(SINGLET, PLATONIC[m], efficiency), 1 / expected)


@pytest.mark.parametrize("m", [2, 5, 12])
def test_pure_states_steer_exactly_above_one_over_m(m):
    rng = np.random.default_rng(m)
    rho, directions = draw_states("rank1", 3, rng), draw_directions((m,), rng)
    assert_brackets(eprsteer.visibility(rho, directions, 0.99 / m), 1, 1e-9)
    assert (eprsteer.visibility(rho, directions, 1.1 / m).upper < 1).all()


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("m", "k", "efficiency"), [(1, 3, 1), (4, 2, 1), (3, 2, [0.9, 0.6, 1]), (3, 4, 1), (2, 3, 0.8)]
)
def test_agrees_with_cvxpy(measure, m, k, efficiency):
    rng = np.random.default_rng(m * k)
    rho = 0.97 * draw_states("rank1", 5, rng) + 0.03 * draw_states("ginibre", 5, rng)
    sigma = eprsteer.assemblage(rho, draw_povms(m, k, rng), efficiency)
    assert_brackets(
        eprsteer.quantify(sigma, measure), [compute_measure_with_clarabel(each, measure) for each in sigma]
    )


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("m", "k", "efficiency"), [(7, 2, 0.7), (5, 4, 1), (13, 2, 1)])
def test_column_generation_agrees_with_all_strategies(measure, m, k, efficiency, monkeypatch):
    rng = np.random.default_rng(m)
    sigma = eprsteer.assemblage(
        0.9 * draw_states("rank1", 3, rng) + 0.025 * np.eye(4), draw_povms(m, k, rng), efficiency
    )
    expected = np.mean(get_bounds(eprsteer.quantify(sigma, measure)), axis=0)
    monkeypatch.setattr("eprsteer.conic.solver._MAX_ENUMERATED", 1)
    assert_brackets(eprsteer.quantify(sigma, measure), expected)


def test_a_state_mixes_with_white_noise_on_alices_side():
    rng = np.random.default_rng(1)
    rho, effects = draw_states("rank2", 4, rng), draw_povms(3, 3, rng)
    probabilities = np.einsum("xaii->xa", effects).real / 2
    expected = [
        compute_measure_with_clarabel(each, "visibility", probabilities)
        for each in eprsteer.assemblage(rho, effects)
    ]
    assert_brackets(eprsteer.visibility(rho, effects), expected)


def test_directions_and_their_effects_agree():
    rng = np.random.default_rng(2)
    rho, directions = draw_states("rank2", 6, rng), draw_directions((4,), rng)
    effects = (np.eye(2) + np.einsum("a,xi,ijk->xajk", [1, -1], directions, PAULI[1:])) / 2
    for steerer in ("alice", "bob"):
        expected = 1 / eprsteer.visibility(rho, directions, steerer=steerer).upper.values
        assert_brackets(eprsteer.visibility(rho, effects, steerer=steerer), expected)


@pytest.mark.parametrize("measure", MEASURES)
def test_alice_may_hold_a_qutrit(measure):
    rng = np.random.default_rng(3)
    ket = unitary_group.rvs(6, random_state=rng)[0]
    rho = (0.95 * np.outer(ket, ket.conj()) + 0.05 * np.eye(6) / 6).reshape(3, 2, 3, 2)
    sigma = np.einsum("xaji,ikjl->xakl", draw_povms(3, 3, rng, dimension=3), rho)
    assert_brackets(eprsteer.quantify(sigma, measure), compute_measure_with_clarabel(sigma, measure))


@pytest.mark.parametrize("measure", MEASURES)
def test_an_outcome_that_never_occurs_changes_nothing(measure):
    sigma = eprsteer.assemblage(make_werner_state(0.8), np.eye(3))[0]
    padded = np.insert(sigma, 1, 0, axis=1)
    assert_brackets(eprsteer.quantify(padded, measure), compute_measure_with_clarabel(sigma, measure))


@pytest.mark.parametrize("measure", MEASURES)
def test_loss_fewer_settings_and_merged_outcomes_never_increase_steering(measure):
    rng = np.random.default_rng(4)
    rho, effects = 0.98 * draw_states("rank1", 20, rng) + 0.005 * np.eye(4), draw_povms(4, 3, rng)
    sigma = eprsteer.assemblage(rho, effects)
    lower, upper = get_bounds(eprsteer.quantify(sigma, measure))
    merged = np.stack([sigma[:, :, 0], sigma[:, :, 1:].sum(axis=2)], axis=2)
    for degraded in (eprsteer.assemblage(rho, effects, 0.8), sigma[:, :3], merged):
        degraded_lower, degraded_upper = get_bounds(eprsteer.quantify(degraded, measure))
        assert np.all(degraded_lower <= upper) and np.any(degraded_upper < lower - 1e-3)


@pytest.mark.parametrize(("m", "efficiency"), [(16, 1), (28, 1), (5, 0.21), (12, 0.09), (12, 0.6)])
def test_hard_cases_converge(m, efficiency):
    rng = np.random.default_rng(m)
    rho = np.concatenate(
        [
            draw_states("rank2", 3, rng),
            draw_states("rank1", 2, rng),
            filter_bob(draw_states("ginibre", 3, rng), 1e-5),
        ]
    )
    directions = draw_directions((8, m), rng)
    directions[::2, -2:] = directions[::2, :1] * [[1], [-1]]
    result = eprsteer.visibility(rho, directions, efficiency)
    assert result.converged.all() and eprsteer.verify(result).all()


def test_a_warm_start_converges_with_150_settings():
    angles = np.arange(150) * np.pi / 150
    result = eprsteer.visibility(SINGLET, np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
    assert result.lower.item() <= 1 / (150 * np.sin(np.pi / 300)) <= result.upper.item()
    assert result.converged.item() and eprsteer.verify(result).all()


def test_many_settings_approach_all_of_them():
    result = eprsteer.visibility(SINGLET, draw_directions((64,), np.random.default_rng(5)))
    assert 0.5 < result.lower.item() <= result.upper.item() < 0.51
    assert result.converged.item() and eprsteer.verify(result).all()


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("m", [3, 10])
def test_verify_checks_both_bounds_of_a_saved_result(measure, m, tmp_path):
    sigma = eprsteer.assemblage(make_werner_state(0.95), PLATONIC[m], 0.8)
    eprsteer.quantify(sigma, measure).to_netcdf(tmp_path / "result.nc")

    result = xr.load_dataset(tmp_path / "result.nc")
    assert eprsteer.verify(result).all()
    other = eprsteer.quantify(eprsteer.assemblage(make_werner_state(0.5), PLATONIC[m], 0.8), measure)
    for forged in (
        result.assign(lower=result.lower + 1e-4, upper=result.upper + 1e-4),
        result.assign(lower=result.lower - 1e-4, upper=result.upper - 1e-4),
        result.assign(hidden_states=result.hidden_states * [1, -1, -1, -1]),
        result.assign(witness=result.witness * [1, -1, -1, -1]),
        result.assign(assemblage=other.assemblage),
    ):
        assert not eprsteer.verify(forged).any()


def test_verify_checks_the_efficiency():
    result = eprsteer.visibility(SINGLET, np.eye(3), 0.7)
    for efficiency in (0.6, 0.8):
        assert not eprsteer.verify(result.assign(efficiency=0 * result.efficiency + efficiency)).any()


def test_a_model_too_large_to_store_is_recomputed(monkeypatch):
    monkeypatch.setattr("eprsteer.verdicts.quantify.MAX_HIDDEN_STATES", 1)
    for result in (
        eprsteer.visibility(SINGLET, np.eye(3), 0.7),
        eprsteer.quantify(eprsteer.assemblage(make_werner_state(0.8), np.eye(3)), "weight"),
    ):
        assert "hidden_states" not in result and eprsteer.verify(result).all()
        assert not eprsteer.verify(result.assign(lower=result.lower + 1e-3, upper=result.upper + 1e-3)).any()
        assert not eprsteer.verify(result.assign(lower=result.lower - 1e-3, upper=result.upper - 1e-3)).any()


Z_EFFECTS = np.array([[np.diag([1.0, 0]), np.diag([0, 1.0])]])


@pytest.mark.parametrize(
    ("measurements", "efficiency", "cause"),
    [
        (0.9 * Z_EFFECTS, 1, "do not sum to the identity"),
        ([[np.diag([1.2, 0]), np.diag([-0.2, 1])]], 1, r"effects\[0, 1\] is not positive"),
        (Z_EFFECTS + np.array([[[0, 0.1], [0, 0]], [[0, -0.1], [0, 0]]]), 1, "not Hermitian"),
        (np.eye(3), 62, "efficiency must be"),
        (np.eye(3), 0, "efficiency must be"),
        (np.eye(3), np.nan, "efficiency must be"),
        (np.eye(3), [0.5, 0.5], "each of 3 settings"),
        (np.ones((301, 3)), 1, "beyond the limit"),
        (np.ones((151, 3)), 0.5, "beyond the limit"),
        (np.tile(np.eye(2) / 17, (1, 17, 1, 1)), 1, "at most 16 outcomes"),
    ],
)
def test_bad_measurements_are_refused_by_name(measurements, efficiency, cause):
    for call in (eprsteer.visibility, eprsteer.assemblage):
        with pytest.raises(eprsteer.InputError, match=cause):
            call(SINGLET, measurements, efficiency)


@pytest.mark.parametrize(
    ("sigma", "measure", "cause"),
    [
        ([Z_EFFECTS[0] / 2, Z_EFFECTS[0] * [[[0.6]], [[0.4]]]], "weight", "signals"),
        (Z_EFFECTS, "weight", "do not sum to 1"),
        ([[np.diag([0.6, -0.1]), np.diag([0, 0.5])]], "weight", "not positive"),
        (np.eye(4), "weight", "must have shape"),
        (Z_EFFECTS / 2, "fraction", "measure must be one of"),
    ],
)
def test_bad_assemblages_are_refused_by_name(sigma, measure, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.quantify(sigma, measure)
