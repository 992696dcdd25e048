"""The steering parameter, its bound and the confidence bounds, against closed forms and models on the boundary."""

from itertools import product
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
from scipy.optimize import linprog

import eprsteer
from eprsteer.experiment.cells import Cells
from eprsteer.experiment.checker.assemblage_bound import compute_assemblage_bound
from eprsteer.states.solids import PLATONIC

BOUNDARY = run_path(str(Path(__file__).with_name("boundary_models.py")))
MODELS, make_model = BOUNDARY["make_models"](), BOUNDARY["make_model"]
AXES, IDEAL = np.eye(3), {"misalignment": 0, "detector_ratio": 1}


@pytest.mark.parametrize(
    ("n", "efficiency", "expected"),
    [
        *(
            (n, 1, value)
            for n, value in {2: 2**-0.5, 3: 3**-0.5, 4: 3**-0.5, 6: 0.539345, 10: 0.523607}.items()
        ),
        *((6, e, value) for e, value in {0.1: 1, 1 / 3: 0.850651, 1 / 2: 0.794654, 2 / 3: 0.688191}.items()),
    ],
)
def test_published_bounds(n, efficiency, expected):
    assert eprsteer.compute_steering_bound(PLATONIC[n], efficiency) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("n", [1, 2, 5, 7])
def test_the_bound_is_that_of_the_linear_program_over_all_strategies(n):
    rng = np.random.default_rng(n)
    axes, efficiencies = rng.normal(size=(n, 3)), rng.uniform(0.3, 1.1, n).clip(max=1)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    strategies = np.array(list(product((-1, 0, 1), repeat=n)))
    values = np.linalg.norm(strategies / efficiencies @ axes, axis=1) / n
    rows = np.vstack([np.abs(strategies.T), np.ones(len(strategies))])
    expected = -linprog(-values, A_eq=rows, b_eq=[*efficiencies, 1]).fun
    assert eprsteer.compute_steering_bound(axes, efficiencies) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(([0, 0, 1],), "shape"), ((AXES, 62), "efficiency"), ((0 * AXES,), "zero"), (("XYZ",), "real")],
)
def test_bad_axes_are_refused(arguments, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.compute_steering_bound(*arguments)


def test_the_steering_parameter_with_either_sign_and_exchanged_detectors(lab):
    setting, bob = np.tile(np.arange(3), 2), np.vstack([AXES, -AXES])
    alice = (AXES * [[1], [-1], [1]])[setting]
    counts = np.rint(1e6 * lab.compute_probabilities(lab.make_werner_state(0.9), alice, bob, 0.6))
    result = eprsteer.steering_test(lab.build_table(setting, bob, counts), **IDEAL)
    assert result.steering_parameter == pytest.approx(0.9) and abs(result.correlation.sum()) == pytest.approx(
        0.9
    )
    assert result.steering_parameter_error == pytest.approx(np.sqrt(0.19 / 3.6e6), rel=1e-3)
    assert result.steering_bound == pytest.approx(eprsteer.compute_steering_bound(AXES, 0.6), abs=1e-6)
    assert eprsteer.plot_steering_parameter(result).get_lines()[0].get_ydata()[-1] == pytest.approx(3**-0.5)


def test_a_setting_with_two_axes_has_no_steering_parameter(lab):
    result = eprsteer.steering_test(lab.build_table([0, 0, 1], AXES, np.full((3, 2, 2), 50)))
    assert (
        np.isnan(result.steering_parameter)
        and np.isnan(result.steering_bound)
        and eprsteer.verify(result).all()
    )
    with pytest.raises(eprsteer.InputError, match="no steering parameter"):
        eprsteer.plot_steering_parameter(result)


def test_no_local_model_exceeds_the_bound_but_some_exceed_the_ideal_one(lab):
    # Alice always answers +1, and the hidden state lies between the axes.
    biased = np.zeros((3, 2, 2))
    biased[:, 0] = (1 + np.cos(np.arccos(3**-0.5) - np.radians(2)) * np.array([1, -1])) / 2
    models = [lab.apply_ratios(biased, np.full(3, 1.5)), MODELS["local"][1], MODELS["local, with loss"][1]]
    for probabilities in models:
        result = eprsteer.steering_test(lab.build_table(range(3), AXES, np.rint(1e9 * probabilities)))
        ideal = eprsteer.compute_steering_bound(AXES, result.heralding_efficiency)
        assert (
            ideal + 0.015 < result.steering_parameter == pytest.approx(result.steering_bound.item(), abs=1e-5)
        )


@pytest.mark.parametrize(("p", "efficiency", "guess"), [(0.8, 1, 0.9), (0.9, 1, 0.76794), (1, 0.8, 0.7)])
def test_the_confidence_bounds_approach_the_true_values(lab, p, efficiency, guess):
    rho, axes = lab.make_werner_state(p), AXES[[2, 0]]
    counts = np.rint(1e8 * lab.compute_probabilities(rho, axes, axes, efficiency))
    result = eprsteer.steering_test(lab.build_table(range(2), axes, counts), **IDEAL)
    for measure in ("weight", "robustness"):
        truth = eprsteer.quantify(eprsteer.assemblage(rho, axes, efficiency), measure).upper.item()
        assert 0.99 * truth < result[f"{measure}_lower"] < truth
    assert guess < 2**-result.min_entropy_lower < guess + 0.003


@pytest.mark.parametrize("name", MODELS)
def test_the_confidence_bounds_cover_models_on_the_boundary(name):
    model, rng = MODELS[name], np.random.default_rng(1)
    for event_count in (3000, 10**8):
        result = eprsteer.steering_test(model.draw_table(event_count, rng), confidence=0.9)
        assert all(result[bound] <= limit for bound, limit in model.limits.items())
    assert all(result[bound] >= 0.8 * limit for bound, limit in model.limits.items())


@pytest.mark.parametrize("name", ["30% singlet", "Eve holds a label"])
def test_these_models_break_the_bounds_if_the_misalignment_is_understated(name):
    result = eprsteer.steering_test(MODELS[name].draw_table(10**8, np.random.default_rng(1)), misalignment=0)
    assert all(result[bound] > limit for bound, limit in MODELS[name].limits.items())


def test_no_misaligned_assemblage_exceeds_its_bound(lab):
    rng, setting = np.random.default_rng(2), np.repeat([0, 1], 2)
    for _ in range(20):
        bob, weighted, tilts = (
            rng.normal(size=(4, 3)),
            rng.normal(size=(4, 2, 2)),
            rng.normal(size=(4000, 2, 3)),
        )
        bob /= np.linalg.norm(bob, axis=1, keepdims=True)
        bound = compute_assemblage_bound(Cells(setting, bob), weighted, np.zeros((2, 3)), 5)
        # Without a shift, each setting may have its own state.
        states = tilts[:, setting] / np.linalg.norm(tilts[:, setting], axis=2, keepdims=True)
        angles = np.arccos((states * bob).sum(axis=2))[..., None] + np.radians([-5, 5])
        means = (
            np.cos(angles.clip(0, np.pi))[..., None] * (weighted @ [0.5, -0.5])[:, None]
            + weighted.mean(axis=2)[:, None]
        )
        best = means.max(axis=2).reshape(-1, 2, 2, 2).sum(axis=2).max(axis=(0, 2)).sum()
        assert best <= bound < best + 0.05


def test_a_higher_confidence_gives_lower_bounds_and_a_bad_one_is_refused():
    table = MODELS["30% singlet"].draw_table(10**4, np.random.default_rng(3))
    low, high = (eprsteer.steering_test(table, confidence=each) for each in (0.9, 0.999999))
    assert 0 < high.weight_lower < low.weight_lower and high.p_value == low.p_value
    with pytest.raises(eprsteer.InputError, match=r"confidence must be .* got 95"):
        eprsteer.steering_test(table, confidence=95)


def draw_trials(names, trial_count, seed):
    models = [MODELS[name] for name in names]
    return BOUNDARY["draw_trials_with_memory"](models, trial_count, np.random.default_rng(seed))


def test_a_local_model_with_memory_gains_nothing_from_optional_stopping():
    trials = draw_trials(["local, with loss", "local"], 30_000, 4)
    results = [
        eprsteer.steering_test(trials[:n], setting_probabilities=[0.5, 0.25, 0.25])
        for n in (300, 3000, 30_000)
    ]
    assert all(
        result.allows_memory and result.p_value > 0.1 and result.weight_lower == 0 for result in results
    )


def test_a_blocks_scores_do_not_depend_on_its_trials_or_on_later_ones():
    trials = draw_trials(["30% singlet"], 4000, 5)
    changed = trials[:2000].assign(outcome=lambda t: t.outcome.where(t.index < 1350, -t.outcome))
    whole, other = (
        eprsteer.steering_test(each, setting_probabilities="1/2,1/4,1/4") for each in (trials, changed)
    )
    assert whole.verdict == "steerable" and other.verdict == "undecided" and eprsteer.verify(whole).all()
    assert whole.node_score.equals(other.node_score) and whole.guess_score.equals(other.guess_score)
    assert 0 < whole.weight_lower < 0.3 and not eprsteer.steering_test(trials).allows_memory


@pytest.mark.parametrize(
    ("change", "probabilities", "cause"),
    [
        (
            lambda t: t,
            [0.1, 0.1, 0.8],
            "setting 1 with .* of the trials, and setting_probabilities gives it 10.0%",
        ),
        (lambda t: t, [0.5, 0.5], "one number for each of the settings 1, 2, 3"),
        (lambda t: t, [0.5, 0.5, 0.5], "sum to 1"),
        (lambda t: t, "half", "numbers or 'uniform'"),
        (lambda t: t, {"X": 1}, "keys 1, 2, 3"),
        (lambda t: t.sort_values("setting"), {1: 0.5, 2: 0.25, 3: 0.25}, "order of the experiment"),
        (lambda t: t.value_counts().reset_index(), "uniform", "one row for each trial"),
    ],
)
def test_setting_probabilities_that_cannot_hold_are_refused(change, probabilities, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.steering_test(
            change(draw_trials(["30% singlet"], 3000, 6)), setting_probabilities=probabilities
        )


def test_trials_with_a_recipe_and_exchanged_detectors(planned):
    counts = eprsteer.simulated_counts(planned, 3000, seed=0)
    keys = ["setting", "outcome", "bx", "by", "bz"]
    table = counts.melt(keys, ["plus", "minus"], "bob_outcome").replace({"plus": 1, "minus": -1})
    trials = table.loc[table.index.repeat(table.pop("value"))].sample(frac=1, random_state=0)
    assert eprsteer.steering_test(trials, planned).p_value == eprsteer.steering_test(counts, planned).p_value
    result = eprsteer.steering_test(trials, planned, setting_probabilities="uniform")
    assert result.verdict == "steerable" and result.weight_lower > 0 and eprsteer.verify(result).all()
    assert (result.node_score == result.node_score[0]).all()


def test_a_flipped_component_is_named():
    planned = eprsteer.plan([0, 0.5**0.5, -(0.5**0.5), 0], directions=PLATONIC[6][:3] + 0.1)
    counts = eprsteer.simulated_counts(planned, 300, seed=0)
    with pytest.raises(eprsteer.InputError, match="the sign of every y component flipped"):
        eprsteer.steering_test(counts.assign(by=-counts.by), planned)


def test_swapped_ports_are_named(lab, planned):
    counts = eprsteer.simulated_counts(planned, 3000, seed=0)
    assert eprsteer.steering_test(counts, planned).attrs["diagnosis"] == ""
    rows = counts.setting == 2
    swapped = counts.assign(
        plus=counts.minus.where(rows, counts.plus), minus=counts.plus.where(rows, counts.minus)
    )
    diagnosis = eprsteer.steering_test(swapped, planned).attrs["diagnosis"]
    assert (
        "Bob's two ports or Alice's outcomes +1 and -1 in setting 2" in diagnosis
        and "setting 1" not in diagnosis
        and "setting 3" not in diagnosis
    )
    # Without a recipe, the other directions of the same setting show it.
    setting, bob = np.repeat(np.arange(2), 6), np.tile(PLATONIC[6], (2, 1))
    counts = np.rint(
        1e4 * lab.compute_probabilities(lab.make_werner_state(0.9), AXES[setting], bob, 1)[:, :2]
    )
    counts[4] = counts[4, :, ::-1]
    diagnosis = eprsteer.steering_test(lab.build_table(setting, bob, counts)).attrs["diagnosis"]
    assert (
        "Bob's two ports or Alice's outcomes +1 and -1 in setting 1 along (0.8507, 0.0000, -0.5257)"
        in diagnosis
    )
