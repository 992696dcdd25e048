"""The classifiers' statistics, against SciPy, scikit-learn, enumeration and closed forms."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.calibration import calibration_curve

from eprsteer.learn.intervals import add_wilson_intervals
from eprsteer.study.report.comparisons import select_comparisons
from eprsteer.study.score_tables import average_seeds
from eprsteer.study.statistics import classification
from eprsteer.study.statistics.paired import (
    adjust_holm,
    compare_models,
    compute_sign_flip_p_value,
    tabulate_paired_tests,
)
from eprsteer.study.statistics.predictions import Predictions


def make_predictions(class_count=2, row_count=600, seed=0, model="net"):
    """The labels are the same for every seed."""
    labels = np.random.default_rng(99).integers(class_count, size=row_count)
    logits = 2 * np.eye(class_count)[labels] + np.random.default_rng(seed).normal(
        size=(row_count, class_count)
    )
    probability = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    rows = {
        "label": labels,
        "state_index": 10 + np.arange(row_count),
        "state_hash": np.arange(row_count),
        "distance": np.linspace(-0.2, 0.2, row_count),
    }
    test_rows = xr.Dataset(
        {name: ("row", values) for name, values in rows.items()},
        {"class": list("abcde"[:class_count])},
        {"m": 2},
    )
    score = logits[:, 1] - logits[:, 0] if class_count == 2 else None
    return Predictions(model, "F2", 0, test_rows, logits.argmax(axis=1), score, probability)


@pytest.mark.parametrize(("correct", "total"), [(0, 7), (3, 7), (7, 7), (1999, 2000)])
def test_wilson_interval_matches_scipy(correct, total):
    table = add_wilson_intervals(pd.DataFrame({"accuracy": [100 * correct / total], "states": total}))
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    assert table[["low", "high"]].to_numpy()[0] / 100 == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("class_count", [2, 5])
def test_metrics_and_confusion_match_scikit_learn(class_count):
    run = make_predictions(class_count)
    table = classification.tabulate_metrics(run)
    assert list(table["class"]) == (["b"] if class_count == 2 else list("abcde"))
    for index, row in table.iterrows():
        truth, predicted, probability = run.labels == index, run.predicted == index, run.probability[:, index]
        expected = {
            "precision": 100 * metrics.precision_score(truth, predicted),
            "recall": 100 * metrics.recall_score(truth, predicted),
            "f1": 100 * metrics.f1_score(truth, predicted),
            "balanced_accuracy": 100 * metrics.balanced_accuracy_score(run.labels, run.predicted),
            "roc_auc": 100 * metrics.roc_auc_score(truth, probability),
            "average_precision": 100 * metrics.average_precision_score(truth, probability),
            "brier": metrics.brier_score_loss(truth, probability),
        }
        assert row[[*expected]].to_dict() == pytest.approx(expected)
    confusion = classification.tabulate_confusion(run).pivot(
        index="label", columns="predicted", values="states"
    )
    assert (confusion.to_numpy() == metrics.confusion_matrix(run.labels, run.predicted)).all()


def test_curve_points_lie_on_the_curves_of_scikit_learn_and_keep_their_area():
    run = make_predictions(row_count=5000)
    run = replace(run, score=run.score.round(2))  # with ties
    table = classification.tabulate_curves(run)
    false_positive_rate, recall, thresholds = metrics.roc_curve(
        run.labels, run.score, drop_intermediate=False
    )
    expected = pd.DataFrame({"false_positive_rate": false_positive_rate, "recall": recall}, thresholds)
    precision, _, thresholds = metrics.precision_recall_curve(run.labels, run.score)
    expected["precision"] = pd.Series(precision[:-1], thresholds)
    assert 50 < len(table) <= 100
    assert table[[*expected]].to_numpy() == pytest.approx(100 * expected.loc[table["threshold"]].to_numpy())
    area = np.trapezoid(table["recall"], table["false_positive_rate"]) / 1e4
    assert area == pytest.approx(metrics.roc_auc_score(run.labels, run.score), abs=1e-3)


def test_calibration_matches_scikit_learn():
    run = make_predictions()
    table = classification.tabulate_calibration(run)
    frequency, probability = calibration_curve(
        run.labels, run.probability[:, 1], n_bins=10, strategy="uniform"
    )
    assert (
        pytest.approx(100 * np.array([frequency, probability]))
        == table[["frequency", "probability"]].to_numpy().T
    )
    assert table["states"].sum() == 600


def test_a_model_without_probabilities_has_no_calibration_and_an_infinite_score_keeps_its_rank():
    run = make_predictions()
    score = np.where(run.score == run.score.min(), -np.inf, run.score)
    table = classification.tabulate_metrics(replace(run, probability=None, score=score))
    assert table[["brier", "calibration_error"]].isna().all(axis=None)
    assert table["roc_auc"].item() == classification.tabulate_metrics(run)["roc_auc"].item()
    assert classification.tabulate_curves(replace(make_predictions(5), probability=None)).empty


def test_planted_errors_are_found_at_their_distance():
    run = make_predictions(row_count=6)
    run.test_rows["distance"] = "row", [-0.5, -0.005, 0, 0.005, np.inf, np.nan]
    run = replace(run, predicted=run.labels ^ [1, 0, 1, 0, 0, 1])
    table = classification.tabulate_accuracy_by_distance(run)
    assert table[["bin_low", "accuracy", "states"]].values.tolist() == [
        [-np.inf, 0, 1],
        [-0.01, 100, 1],
        [0, 50, 2],
        [0.1, 100, 1],
    ]
    assert list(classification.tabulate_misclassified(run)["state"]) == [10, 12, 15]


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (5, 5), (12, 3), (3, 12), (9000, 8600)])
def test_sign_flip_test_is_mcnemars_exact_test(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 20])
    expected = binomtest(wins, wins + losses).pvalue
    assert compute_sign_flip_p_value(differences) == pytest.approx(expected)
    assert compute_sign_flip_p_value(7 * differences) == pytest.approx(expected)


def test_sign_flip_test_matches_enumeration_and_the_normal_limit():
    differences = np.array([3, 1, 1, -2, 2, 0, 5, 1, -1, 3])
    sums = np.array(list(product([1, -1], repeat=10))) @ differences
    assert compute_sign_flip_p_value(differences) == pytest.approx(np.mean(np.abs(sums) >= differences.sum()))
    many = np.repeat([1, -1, 2, -2], [3100, 2900, 2050, 1950])
    assert compute_sign_flip_p_value(many) == pytest.approx(2 * norm.sf(400 / np.sqrt(22_000)), rel=0.03)
    assert compute_sign_flip_p_value(np.zeros(5, int)) == 1


def test_holm_adjustment():
    assert adjust_holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("repeat_count", [1, 7])
def test_the_interval_of_a_difference_covers_it_also_when_states_recur(repeat_count):
    rng, state_index = np.random.default_rng(0), np.tile(np.arange(400), repeat_count)
    results = [
        compare_models(*(rng.random((2, 400)) < [[0.95], [0.92]])[:, state_index].astype(int), 1, state_index)
        for _ in range(400)
    ]
    assert 0.925 < np.mean([each["low"] <= 3 <= each["high"] for each in results]) < 0.98


def test_repeating_the_same_states_at_another_m_adds_no_evidence():
    runs = [make_predictions(seed=seed, model=model) for seed, model in enumerate("ab")]
    runs += [replace(run, test_rows=run.test_rows.assign_attrs(m=3)) for run in runs]
    table = tabulate_paired_tests(runs).set_index("m")
    wins, losses = (np.sum(runs[k].is_correct & ~runs[1 - k].is_correct) for k in (0, 1))
    assert table["p_value"].to_list() == pytest.approx([binomtest(wins, wins + losses).pvalue] * 3)
    assert table.loc["all", ["states", "a_better", "b_better"]].to_list() == [1200, wins, losses]


def test_a_paired_test_averages_seeds_and_reads_the_same_from_either_side():
    seeds = [replace(make_predictions(seed=seed), seed=seed) for seed in range(3)]
    predictor = make_predictions(seed=5, model="predictor")
    table = tabulate_paired_tests([*seeds, predictor]).query("m == 'all'")
    expected = [100 * np.mean([run.is_correct for run in runs]) for runs in (seeds, [predictor])]
    row, mirrored = table.iloc[0], select_comparisons(table, "predictor", "F2").iloc[0]
    assert [row.accuracy_a, row.accuracy_b, row.difference] == pytest.approx(
        [*expected, -np.diff(expected)[0]]
    )
    assert (mirrored.model_b, mirrored.accuracy_b, mirrored.a_better) == ("net", row.accuracy_a, row.b_better)
    assert (mirrored.low, mirrored.difference, mirrored.high) == (-row.high, -row.difference, -row.low)


def test_seeds_are_averaged_without_narrowing_the_interval():
    runs = pd.DataFrame({"accuracy": [90, 92, 94], "fold_spread": [1.5, np.nan, np.nan], "states": 50})
    row = average_seeds(runs.assign(dataset="d", model="svm", feature="F2", m=2, test="random")).iloc[0]
    assert row[["accuracy", "seed_spread", "seeds", "fold_spread", "states"]].to_list() == [92, 2, 3, 1.5, 50]
    assert row.low == pytest.approx(100 * binomtest(46, 50).proportion_ci(method="wilson").low)
