from itertools import product

import numpy as np
import pytest

import eprsteer
from eprsteer.experiment.assemblage_fit import fit_maximum_likelihood
from eprsteer.experiment.checker.e_value import FIVE_SIGMA
from eprsteer.experiment.checker.plan import load_plan
from eprsteer.lab.read_experiment import read_recorded
from eprsteer.states.pauli import PAULI
from eprsteer.states.solids import PLATONIC

AXES, THREE, THIRDS = np.eye(3), np.arange(3), np.full(3, 1 / 3)
IDEAL = {"misalignment": 0, "detector_ratio": 1}


@pytest.mark.parametrize("with_recipe", [True, False])
@pytest.mark.parametrize("is_exchanged", [True, False])
def test_local_models_give_no_discovery(lab, planned, with_recipe, is_exchanged):
    plan, rng, p_values = load_plan(planned.isel(state=0)), np.random.default_rng(3), []
    kept = slice(None, None, 1 if is_exchanged else 2)
    cells, shares = [each[kept] for each in plan.cells], plan.shares[kept]
    for probabilities, events in product(lab.make_local_models(plan).values(), [100, 10**6]):
        table = lab.build_table(*cells, lab.draw_counts(probabilities[kept], shares, events, rng))
        p_values.append(eprsteer.steering_test(table, planned if with_recipe else None).p_value.item())
    assert np.mean(np.less_equal(p_values, 0.1)) <= 0.1 and min(p_values) > 0.003


@pytest.mark.parametrize(
    ("model", "assumption"),
    [
        ("a singlet at efficiency 1/3, ratio 1.5", {"detector_ratio": 1}),
        ("a singlet at efficiency 1/3, alternating ratios", {"detector_ratio": 1.2}),
        ("eight hidden states, 2° off", {"misalignment": 1}),
        ("a source that rotates between blocks, ratio 1.5", IDEAL),
    ],
)
def test_these_models_fake_steering_if_the_imperfection_is_understated(lab, planned, model, assumption):
    plan = load_plan(planned.isel(state=0))
    counts = lab.draw_counts(lab.make_local_models(plan)[model][::2], THIRDS, 10**6, np.random.default_rng(4))
    table = lab.build_table(*(each[::2] for each in plan.cells), counts)
    assert eprsteer.steering_test(table, **assumption).verdict == "steerable"


def test_rows_with_exchanged_detectors_strengthen_a_test(lab):
    setting, bob, rng = np.tile(THREE, 2), np.vstack([AXES, -AXES]), np.random.default_rng(8)
    probabilities = lab.apply_ratios(
        lab.compute_probabilities(lab.make_werner_state(0.95), AXES[setting], bob, 0.62), np.full(6, 1.3)
    )
    table = lab.build_table(setting, bob, lab.draw_counts(probabilities, np.ones(6), 40_000, rng))
    half, whole = eprsteer.steering_test(table[:9]), eprsteer.steering_test(table)
    assert whole.log10_p < 1.9 * half.log10_p < -100 and whole.systematic_error == 0
    assert (1 + whole.fit_imbalance.values) / (1 - whole.fit_imbalance.values) == pytest.approx(1.3, abs=0.06)
    assert eprsteer.steering_test(table, detector_ratio=1.1).systematic_error > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"detector_ratio": 0.9}, "detector_ratio must be a number from 1 to 10, got 0.9"),
        ({"detector_ratio": np.nan}, "detector_ratio"),
        ({"misalignment": -1}, "misalignment must be a number from 0 to 30 degrees, got -1"),
        ({"misalignment": True}, "misalignment"),
    ],
)
def test_bad_assumptions_are_refused_by_name(lab, arguments, message):
    for call, argument in ((eprsteer.steering_test, "counts.csv"), (eprsteer.plan, lab.make_werner_state(1))):
        with pytest.raises(eprsteer.InputError, match=message):
            call(argument, **arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("events", "verdict"), [(1, "undecided"), (3, "undecided"), (10**9, "steerable")])
def test_a_perfect_singlet_has_no_misfit_at_any_size(lab, events, verdict):
    setting, bob = np.repeat(THREE, 3), np.tile(AXES, (3, 1))
    counts = lab.draw_counts(
        lab.compute_probabilities(lab.make_werner_state(1), AXES[setting], bob, 1),
        np.ones(9),
        events,
        np.random.default_rng(0),
    )
    result = eprsteer.steering_test(lab.build_table(setting, bob, counts))
    assert result.verdict == verdict and result.systematic_error == 0


def test_a_misaligned_bob_fakes_steering_unless_the_angle_is_stated(lab, ideal_planned):
    plan, rng = load_plan(ideal_planned.isel(state=0)), np.random.default_rng(4)
    # Hidden states on a cube's corners, each with Bob's directions leaning its way, look like a Werner state.
    seen = np.cos(np.arccos(3**-0.5) - np.radians(3))
    probabilities = lab.compute_probabilities(
        lab.make_werner_state(seen), plan.directions[plan.cells.setting], plan.cells.directions, 1
    )
    table = lab.build_table(*plan.cells, lab.draw_counts(probabilities, plan.shares, 10**6, rng))
    verdicts = [eprsteer.steering_test(table, None, degrees).verdict.item() for degrees in (0, 2, 3)]
    assert verdicts == ["steerable", "steerable", "undecided"]


def test_signalling_is_reported_and_charged(lab):
    """Bob's state is |0⟩ or |+⟩, as Alice's setting says, and her outcomes are random."""
    setting, bob = np.repeat([0, 1], 2), AXES[[0, 2, 0, 2]]
    counts = np.array([[[2500, 2500]] * 2, [[5000, 0]] * 2, [[5000, 0]] * 2, [[2500, 2500]] * 2])
    assert eprsteer.steering_test(lab.build_table(setting, bob, counts)).systematic_error > 0.3
    result = eprsteer.steering_test(lab.build_table(setting, bob, counts), **IDEAL)
    assert result.verdict == "undecided" and result.systematic_error > 0.3
    assert result.signalling_dof == 2 and result.signalling_shift == pytest.approx(0.25)
    assert result.back_signalling_chi2 == 0


def test_misfit_is_not_taken_for_steering(lab):
    """A local model on the boundary, with random errors in Bob's directions. Half of them fake a violation."""
    setting, bob, rng, faked = np.repeat(THREE, 6), np.tile(PLATONIC[6], (3, 1)), np.random.default_rng(7), 0
    for _ in range(10):
        true = bob + 0.02 * rng.normal(size=bob.shape)
        true /= np.linalg.norm(true, axis=1, keepdims=True)
        counts = np.rint(
            1e8 * lab.compute_probabilities(lab.make_werner_state(3**-0.5), AXES[setting], true, 1)[:, :2]
        )
        result = eprsteer.steering_test(lab.build_table(setting, bob, counts), **IDEAL)
        faked += result.mean_score > 1 + 10 * result.score_error
        assert result.verdict == "undecided"
    assert faked > 2


@pytest.mark.parametrize(
    ("p", "efficiency", "assumptions", "limit"),
    [
        (0.75, 1, IDEAL, 1.1 * 596),
        (0.95, 0.62, IDEAL, 1.1 * 346),
        (0.99, 0.62, IDEAL, 1.1 * 209),
        (0.95, 0.62, {}, 1.3 * 354),
    ],
)
def test_power(lab, p, efficiency, assumptions, limit):
    planned, rng = (
        eprsteer.plan(lab.make_werner_state(p), efficiency, 3, **assumptions),
        np.random.default_rng(5),
    )
    plan, detections = load_plan(planned.isel(state=0)), planned.detections.item()
    probabilities = lab.compute_probabilities(
        lab.make_werner_state(p), plan.directions[plan.cells.setting], plan.cells.directions, efficiency
    )

    def compute_success_rate(events, recipe, run_count):
        draws = (lab.draw_counts(probabilities, plan.shares, int(events), rng) for _ in range(run_count))
        results = (
            eprsteer.steering_test(lab.build_table(*plan.cells, each), recipe, **assumptions)
            for each in draws
        )
        return np.mean([result.p_value <= FIVE_SIGMA for result in results])

    assert detections < limit
    assert (
        compute_success_rate(detections / 1.25, planned, 40)
        < 0.5
        < compute_success_rate(detections * 1.25, planned, 40)
    )
    assert compute_success_rate(4 * detections, None, 9) > 0.5


def test_a_state_that_is_worse_than_planned_is_still_found(lab, planned):
    plan = load_plan(planned.isel(state=0))
    probabilities = lab.compute_probabilities(
        lab.make_werner_state(0.8), plan.directions[plan.cells.setting], plan.cells.directions, 0.62
    )
    table = lab.build_table(
        *plan.cells, lab.draw_counts(probabilities, plan.shares, 10**5, np.random.default_rng(6))
    )
    assert eprsteer.steering_test(table, planned).verdict == "steerable"


@pytest.mark.parametrize(
    "p, visibility, degrees, verdict",
    [
        (0.465, 1.152, 0, "undecided"),
        (0.505, 1.063, 0, "undecided"),
        (0.551, 0.975, 5, "undecided"),
        (0.742, 0.724, 5, "steerable"),
    ],
)
def test_measured_isotropic_states(outside_data, p, visibility, degrees, verdict):
    path = outside_data / "isotropic" / f"test_{p}.csv"
    result, recorded = eprsteer.steering_test(path, misalignment=degrees), read_recorded(path)
    assert result.verdict == verdict and result.fair_sampling and eprsteer.verify(result).all()
    assert 200 < result.misfit_chi2 / result.misfit_dof < 400
    sigma = np.tensordot(fit_maximum_likelihood(recorded.cells, recorded.counts, 0).sigma, PAULI / 2, 1)
    assert eprsteer.quantify(sigma).upper.item() == pytest.approx(visibility, abs=0.002)
