"""Statistics of one classifier on its test rows. Rates are in percent.

With two classes, "steerable" is the positive one. With more, each class is scored against the rest.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import metrics

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.learn.intervals import add_wilson_intervals
from eprsteer.study.statistics.predictions import Predictions

CALIBRATION_BIN_COUNT = 10
DISTANCE_EDGES = [-np.inf, -0.1, -0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.05, 0.1, np.inf]

_CURVE_POINT_COUNT = 100


def _list_positive_classes(predictions: Predictions) -> list[int]:
    class_count = len(predictions.classes)
    return [1] if class_count == 2 else list(range(class_count))


def _iterate_rankings(predictions: Predictions) -> Iterator[tuple[int, Bools, Floats]]:
    """Yield each positive class's index, row mask and scores, if the test rows have it and another class."""
    for index in _list_positive_classes(predictions):
        score = predictions.score
        if score is None and predictions.probability is not None:
            score = predictions.probability[:, index]
        is_positive = predictions.labels == index
        if score is not None and 0 < is_positive.sum() < len(is_positive):
            yield index, is_positive, np.nan_to_num(score)  # an infinite score keeps its rank


def _count_confusions(predictions: Predictions) -> Ints:
    """Return the number of rows for each (label, predicted class)."""
    size = len(predictions.classes)
    cells = size * predictions.labels.astype(int) + predictions.predicted
    return np.bincount(cells, minlength=size**2).reshape(size, size)


def tabulate_confusion(predictions: Predictions) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([predictions.classes] * 2, names=["label", "predicted"])
    return pd.DataFrame({"states": _count_confusions(predictions).ravel()}, index).reset_index()


def tabulate_calibration(predictions: Predictions) -> pd.DataFrame:
    """Return the mean stated `probability` and the observed `frequency` in each of ten equal bins of probability.

    With two classes the event is that the state is steerable. With more, it is that the likeliest class is correct.
    """
    if (probability := predictions.probability) is None:
        probability = np.empty((0, len(predictions.classes)))
    labels = predictions.labels[: len(probability)]
    stated, occurred = (
        (probability[:, 1], labels == 1)
        if len(predictions.classes) == 2
        else (probability.max(axis=1), probability.argmax(axis=1) == labels)
    )
    bins = np.clip((stated * CALIBRATION_BIN_COUNT).astype(int), 0, CALIBRATION_BIN_COUNT - 1)
    table = _average_bins(bins, probability=100 * stated.astype(float), frequency=100.0 * occurred)
    edges = np.linspace(0, 100, CALIBRATION_BIN_COUNT + 1)
    return add_wilson_intervals(_add_bin_edges(table, edges), "frequency")


def tabulate_accuracy_by_distance(predictions: Predictions) -> pd.DataFrame:
    """Return the accuracy in bins [bin_low, bin_high) of the distance from the boundary, on the rows that have one."""
    distance = predictions.test_rows["distance"].values
    has_distance = ~np.isnan(distance)
    bins = np.digitize(distance[has_distance], DISTANCE_EDGES[1:-1])
    table = _average_bins(bins, accuracy=100.0 * predictions.is_correct[has_distance])
    return add_wilson_intervals(_add_bin_edges(table, np.array(DISTANCE_EDGES)))


def _average_bins(bins: Ints, **columns: Floats) -> pd.DataFrame:
    """Return the mean of each column, and the number of `states`, indexed by the bins that are not empty."""
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    means = {name: np.bincount(bins, values)[used] / counts[used] for name, values in columns.items()}
    return pd.DataFrame(means | {"states": counts[used]}, used)


def _add_bin_edges(table: pd.DataFrame, edges: Floats) -> pd.DataFrame:
    bounds = pd.DataFrame({"bin_low": edges[table.index], "bin_high": edges[table.index + 1]}, table.index)
    return bounds.join(table).reset_index(drop=True)


def tabulate_metrics(predictions: Predictions) -> pd.DataFrame:
    """Return a row for each positive class. A statistic that the model's outputs do not define is NaN.

    `brier` is the mean squared error of the class's probability, from 0 to 1. `calibration_error` is the mean
    distance in points between the columns of `tabulate_calibration`, weighted by states: one value for the model.
    """
    counts, calibration = _count_confusions(predictions), tabulate_calibration(predictions)
    table = pd.DataFrame({"class": predictions.classes, "states": counts.sum(axis=1)})
    with np.errstate(invalid="ignore"):
        table["precision"] = 100 * counts.diagonal() / counts.sum(axis=0)
        table["recall"] = 100 * counts.diagonal() / counts.sum(axis=1)
        table["f1"] = 200 * counts.diagonal() / (counts.sum(axis=0) + counts.sum(axis=1))
    table["balanced_accuracy"] = table["recall"].mean()
    table[["roc_auc", "average_precision", "brier", "calibration_error"]] = np.nan
    for index, is_positive, score in _iterate_rankings(predictions):
        ranks = np.unique(score, return_inverse=True)[1]
        table.loc[index, "roc_auc"] = 100 * metrics.roc_auc_score(is_positive, ranks)
        table.loc[index, "average_precision"] = 100 * metrics.average_precision_score(is_positive, ranks)
    if predictions.probability is not None:
        table["brier"] = np.mean(
            (predictions.probability - np.eye(len(table))[predictions.labels]) ** 2, axis=0
        )
        gaps = (calibration["probability"] - calibration["frequency"]).abs()
        table["calibration_error"] = np.average(gaps, weights=calibration["states"])
    return table.loc[_list_positive_classes(predictions)]


def _select_curve_points(false_positives: Floats, false_negatives: Floats) -> Ints:
    """Return the indices of the points to keep: even steps in the logarithms of both error counts, and both ends."""
    position = np.log1p(false_positives) - np.log1p(false_negatives)  # increases along the curve
    return np.unique(np.searchsorted(position, np.linspace(position[0], position[-1], _CURVE_POINT_COUNT)))


def tabulate_curves(predictions: Predictions) -> pd.DataFrame:
    """Return up to 100 points of each positive class's ROC and precision-recall curves, by falling `threshold`."""
    columns = ["class", "threshold", "false_positive_rate", "recall", "precision"]
    parts = []
    for index, is_positive, score in _iterate_rankings(predictions):
        thresholds, ranks = np.unique(score, return_inverse=True)
        true_positives, false_positives = (
            np.bincount(ranks, mask)[::-1].cumsum() for mask in (is_positive, ~is_positive)
        )
        values = (
            predictions.classes[index],
            thresholds[::-1],
            100 * false_positives / false_positives[-1],
            100 * true_positives / true_positives[-1],
            100 * true_positives / (true_positives + false_positives),
        )
        points = _select_curve_points(false_positives, true_positives[-1] - true_positives)
        parts.append(pd.DataFrame(dict(zip(columns, values, strict=True))).iloc[points])
    return pd.concat(parts) if parts else pd.DataFrame(columns=columns)


def tabulate_misclassified(predictions: Predictions) -> pd.DataFrame:
    """Return the misclassified rows, the farthest from the boundary first. `state` indexes the data set's file."""
    rows, classes = np.flatnonzero(~predictions.is_correct), np.array(predictions.classes)
    table = pd.DataFrame(
        {
            "state": predictions.test_rows["state_index"].values[rows],
            "label": classes[predictions.labels[rows]],
            "predicted": classes[predictions.predicted[rows]],
            "distance": predictions.test_rows["distance"].values[rows],
        }
    )
    return table.sort_values("distance", key=np.abs, ascending=False, kind="stable")
