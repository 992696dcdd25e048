import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import eprsteer
from eprsteer.learn import families
from eprsteer.learn.intervals import add_wilson_intervals
from eprsteer.learn.protocols import call_with_optional
from eprsteer.learn.references import load_reference
from eprsteer.learn.registry import FAMILIES
from eprsteer.learn.scores import compute_accuracy_row, score_dataset
from eprsteer.states.axial import compute_all_measurements_g
from eprsteer.states.entanglement import compute_partial_transpose_minimum


@pytest.mark.parametrize("name", FAMILIES.entries)
def test_truth_agrees_with_the_search(name):
    rho, truths = call_with_optional(
        load_reference(FAMILIES.get_entry(name).reference), (200,), {"rng": np.random.default_rng(0)}
    )
    checked = [(test, m) for test, m in truths if m <= 4 and test != "werner"]
    assert checked
    for test, m in checked:
        rows = np.flatnonzero(~np.isnan(truths[test, m]))
        visibility = eprsteer.best_measurements(rho[rows], m).visibility.values
        is_unambiguous = np.abs(visibility - 1) > (1e-3 if name == "axial" else -1)
        np.testing.assert_array_equal((visibility < 1)[is_unambiguous], truths[test, m][rows][is_unambiguous])


def test_a_perfect_two_setting_classifier_scores_79_percent_on_werner():
    _, truths = families.make_werner_family(5000)
    assert np.mean(truths["werner", 2] == truths["werner_m", 2]) == pytest.approx(0.793, abs=1e-3)


def test_unsteerable_states_are_entangled_and_proved_so_another_way():
    rho, _ = families.make_unsteerable_family(20, np.random.default_rng(1))
    assert np.all(compute_partial_transpose_minimum(rho) < 0)
    assert set(eprsteer.classify(rho).verdict.values) == {"unsteerable"}


def test_all_measurement_curve():
    g = compute_all_measurements_g(np.array([1, 0.3, 0, 1]), np.array([-1, -0.9, 1, 0]))
    np.testing.assert_allclose(g, [2, 1 / 0.91999, 1, np.pi / 2], atol=1e-5)


def test_interval_is_wilsons():
    row = add_wilson_intervals(pd.DataFrame([compute_accuracy_row("random", np.arange(200) < 193)])).iloc[0]
    expected = binomtest(193, 200).proportion_ci(method="wilson")
    np.testing.assert_allclose(
        [row["accuracy"], row["low"], row["high"]], [96.5, *100 * np.array(expected)], rtol=1e-6
    )


def test_each_member_is_scored_on_rows_that_it_did_not_see():
    fold = np.arange(50) // 10
    correct_on_own_fold = fold == np.arange(5)[:, None]
    cv, random = score_dataset(correct_on_own_fold, np.ones(50, bool), fold)
    assert (cv["accuracy"], cv["states"], random["accuracy"], random["states"]) == (100, 40, 100, 10)
