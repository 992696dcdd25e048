import numpy as np
import pytest
import scipy.io

from eprsteer.certificates.layout import witness_of
from eprsteer.lab.classify import classify
from eprsteer.lab.verify import verify
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import PAULI, from_theta, to_theta
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.uncertainty import Statistical

BELL = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2


def make_werner_states(*weights):
    return np.array([p * BELL + (1 - p) * np.eye(4) / 4 for p in weights])


def draw_product_states(count, rng):
    halves = rng.normal(size=(count, 2, 4)).view(complex)
    halves /= np.linalg.norm(halves, axis=2, keepdims=True)
    kets = np.einsum("ni,nj->nij", halves[:, 0], halves[:, 1]).reshape(count, 4)
    return kets[:, :, None] * kets[:, None].conj()


def build_witness_operator(directions, rows, offset):
    alice, bob = np.tensordot(directions, PAULI[1:], 1), np.tensordot(rows, PAULI, 1)
    return np.kron(np.eye(2), np.tensordot(offset, PAULI, 1)) + sum(map(np.kron, alice, bob, strict=True))


def classify_and_verify(*arguments, **options):
    result = classify(*arguments, **options)
    assert verify(result).all()
    assert ((result.reason != "") == (result.verdict == "undecided")).all()
    return result


def test_exact_werner_states_need_the_known_numbers_of_settings():
    result = classify_and_verify(
        make_werner_states(0.3, 0.49, 0.71, 0.58, 0.56, 0.55, 0.53, 0.525, 0.522, 0.505), uncertainty=0
    )
    assert result.verdict.values.tolist() == ["unsteerable"] * 2 + ["steerable"] * 8
    assert result.settings.values[:-1].tolist() == [0, 0, 2, 3, 4, 5, 6, 7, 8]
    assert result.settings[-1] > 8


def test_textbook_matrices_get_their_verdicts_by_default():
    partly = [[0.9, 0, 0, 0.3], [0, 0, 0, 0], [0, 0, 0, 0], [0.3, 0, 0, 0.1]]
    steerable = classify_and_verify([*make_werner_states(1, 0.8, 0.6).round(2), partly])
    assert steerable.settings.values.tolist() == [2, 2, 3, 2]
    others = classify_and_verify(
        [*make_werner_states(0, 0.2, 0.4).round(2), np.diag([1, 0, 0, 0]), np.diag([0.5, 0, 0, 0.5])]
    )
    assert (others.verdict == "unsteerable").all()


def test_a_state_on_the_boundary_is_undecided_with_its_bracket():
    result = classify_and_verify(make_werner_states(0.5), uncertainty=0)
    assert result.verdict.item() == "undecided"
    assert 0.997 < result.lower.item() < 1 < result.upper.item() < 1.003


def test_an_undecided_state_says_which_side_its_best_estimate_is_on():
    result = classify_and_verify(make_werner_states(0.485, 0.495, 0.51), uncertainty=0.006)
    assert [reason.split(",")[0] for reason in result.reason.values] == [
        *["the best estimate is unsteerable"] * 2,
        "the best estimate is steerable",
    ]


def test_one_way_steering():
    ket = np.array([np.cos(0.2), 0, 0, np.sin(0.2)])
    rho = 0.68 * np.outer(ket, ket) + 0.32 * np.kron(np.diag(ket[[0, 3]] ** 2), np.eye(2) / 2)
    assert classify_and_verify(rho).verdict.item() == "unsteerable"
    assert classify_and_verify(rho, steerer="bob").settings.item() == 3


def test_random_states_are_decided_with_the_fewest_settings():
    rho = draw_states("ginibre", 120, np.random.default_rng(0))
    result = classify_and_verify(rho)
    assert (result.verdict == "undecided").sum() <= 1
    for m in (2, 3, 5, 8):
        steers = best_measurements(rho, m).visibility < 1
        assert (steers == ((result.settings > 0) & (result.settings <= m))).all()


def test_the_verdict_holds_at_the_edge_of_the_margin():
    rho = draw_states("rank2", 6, np.random.default_rng(1))
    result = classify_and_verify(rho)
    for k in np.flatnonzero(result.verdict == "steerable"):
        witness = build_witness_operator(*witness_of(result, k))
        traceless = witness - np.trace(witness) * np.eye(4) / 4
        worst = rho[k] + result.margin.values[k] * traceless / np.linalg.norm(traceless)
        assert -1e-6 < np.trace(witness @ worst).real <= 0
    assert (result.verdict == "steerable").any()


@pytest.mark.parametrize("decimals", [1, 2, 3, 4])
def test_rounding_is_never_a_discovery(decimals):
    rng = np.random.default_rng(decimals)
    mixtures = (draw_product_states(50, rng) + draw_product_states(50, rng)) / 2
    noise = rng.uniform(0.1, 8, (50, 1, 1)) / 10**decimals
    rho = np.concatenate(
        [draw_product_states(50, rng), mixtures, (1 - noise) * np.diag([1, 0, 0, 0]) + noise * mixtures]
    )
    rho = rho.round(decimals)
    kept = (np.abs(np.trace(rho, axis1=1, axis2=2) - 1) < 0.04) & (np.linalg.eigvalsh(rho)[:, 0] > -0.15)
    assert kept.sum() > 50
    assert not (classify_and_verify(rho[kept]).verdict == "steerable").any()


def test_a_rounded_separable_state_is_steerable_only_if_called_exact():
    rho = [[0.98, 0, 0, 0.01], [0, 0, 0, 0], [0, 0, 0.01, 0], [0.01, 0, 0, 0.01]]
    assert "rounding" in classify_and_verify(rho).reason.item()
    assert classify_and_verify(rho, uncertainty=0).verdict.item() == "steerable"


def test_more_uncertainty_takes_more_settings_and_then_the_verdict():
    sizes = [0, 0.005, 0.1]
    result = classify_and_verify(make_werner_states(0.72, 0.72, 0.72), uncertainty=sizes)
    assert result.settings.values.tolist() == [2, 3, 0]
    assert result.uncertainty.values.tolist() == sizes
    verdicts = classify_and_verify(make_werner_states(0.4, 0.4, 0.4), uncertainty=sizes).verdict
    assert verdicts.values.tolist() == ["unsteerable", "unsteerable", "undecided"]


def test_every_witness_clears_the_rounding_of_the_unrepaired_matrix():
    given = draw_states("rank2", 20, np.random.default_rng(3)).round(2)
    result = classify_and_verify(given)
    steerable = np.flatnonzero(result.verdict == "steerable")
    assert len(steerable) > 10
    assert (result.margin > result.repair)[steerable].all()
    for k in steerable:
        witness = build_witness_operator(*witness_of(result, k))
        assert -np.trace(witness @ given[k]).real > 0.005 * np.abs(witness.view(float)).sum()


def test_a_robust_witness_decides_where_the_most_visible_one_cannot():
    ket = np.array([np.cos(0.15), 0, 0, np.sin(0.15)])
    rho = np.outer(ket, ket)
    best = best_measurements(rho, 2).isel(state=0)
    witness = build_witness_operator(best.directions.values, best.witness.values, best.offset.values)
    size = 1.05 * -np.trace(witness @ rho).real / np.abs(witness.view(float)).sum()
    assert classify_and_verify(rho, uncertainty=size).settings.item() == 2


def test_a_statistical_violation_must_exceed_its_threshold():
    """Three settings violate by 0.8√3 − 1, with the standard error of one correlation."""
    limit = (0.8 * np.sqrt(3) - 1) / 6.14
    covariance = np.multiply.outer(np.square([0.99 * limit, 1.01 * limit, 1]), np.eye(15))
    result = classify_and_verify(make_werner_states(0.8, 0.8, 0.8), Statistical(covariance))
    assert result.settings[0] == 3
    assert result.settings[1] > 3
    assert "statistical" in result.reason.values[2]


@pytest.mark.parametrize("error", [0.4, 0.01])
def test_noisy_estimates_of_product_states_are_undecided_and_not_refused(error):
    rng = np.random.default_rng(5)
    theta = to_theta(draw_product_states(60, rng)) + error * rng.normal(size=(60, 4, 4))
    theta[:, 0, 0] = 1
    assert (
        classify_and_verify(from_theta(theta), Statistical(error**2 * np.eye(15))).verdict == "undecided"
    ).all()


def test_states_with_published_local_models_are_not_steerable(outside_data):
    rho = np.moveaxis(scipy.io.loadmat(outside_data / "critical-radius/examplesPOVM.mat")["rholist"], 2, 0)
    assert not (classify(rho).verdict == "steerable").any()


def test_settings_around_the_contacts_steer_states_of_rank_two_that_others_miss():
    rho = draw_states("rank2", 400, np.random.default_rng(9))[[12, 42, 63]]
    assert (best_measurements(rho, 8).visibility > 1 - 1e-9).all()
    result = classify(rho)
    assert (result.verdict == "steerable").all() and (result.settings <= 48).all() and verify(result).all()


@pytest.mark.parametrize(("p", "verdict"), [(0.4998, "unsteerable"), (0.5006, "steerable")])
def test_werner_states_close_to_one_half(p, verdict):
    singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    result = classify(p * singlet + (1 - p) * np.eye(4) / 4, 0)
    assert result.verdict.item() == verdict and verify(result).all()
    assert result.lower <= 0.5 / p <= result.upper
    assert not verify(result.assign(lower=0 * result.lower + 0.5001 / p)).any()


def test_a_count_above_8_is_the_fewest_that_the_search_finds():
    limits = {m: best_measurements(BELL, m).visibility.item() for m in range(8, 12)}
    weights = [(limits[m - 1] + limits[m]) / 2 for m in range(9, 12)]
    assert classify_and_verify(make_werner_states(*weights), uncertainty=0).settings.values.tolist() == [
        9,
        10,
        11,
    ]
    # The radius search alone offers 16 or 24 settings.
    assert 16 < classify_and_verify(make_werner_states(0.5075), uncertainty=0).settings.item() < 24


def test_the_reason_names_the_remedy_where_inferred_rounding_is_the_obstacle():
    rho = make_werner_states(0.36, 0.44, 0.48, 0.52, 0.56, 0.12)
    undecided = (result := classify_and_verify(rho)).verdict == "undecided"
    assert undecided.any() and "undecided" not in classify_and_verify(rho, uncertainty=0).verdict
    assert all(
        "rounding" in reason and "uncertainty=0" in reason for reason in result.reason[undecided].values
    )
    assert (
        "uncertainty=0" not in classify_and_verify(make_werner_states(0.52), uncertainty=0.01).reason.item()
    )
