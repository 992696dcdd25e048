"""The support vector machine with an RBF kernel; C and γ come from a five-fold search on a grid of powers of two."""

import heapq
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.learn.protocols import Labels, Predictions

INPUT = "vector"

Point = tuple[int, int]  # log2 of C and of γ

_SEARCH_FOLDS = 5
_COARSE_ROWS, _LOCAL_SEARCH_ROWS = 1500, 4000
_SEARCH_TOLERANCE = 0.3  # at large C this halves the time of a fit and changes few answers


def _create_svc(point: Point, tolerance: float = 1e-3) -> Any:
    from sklearn.svm import SVC  # imported lazily: the import takes longer than scoring

    return SVC(C=2.0 ** point[0], gamma=2.0 ** point[1], tol=tolerance)


def _search_hyperparameters(x: Floats, y: Labels, ranges: list[list[int]], rng: np.random.Generator) -> Point:
    """Search a coarse grid on few rows, hill-climb on more rows, and compare the optimum's neighbors on all rows."""
    from sklearn.model_selection import StratifiedKFold

    order = rng.permutation(len(x))

    @cache
    def compute_fold_error(point: Point, row_count: int, fold: int) -> float:
        rows = order[:row_count]
        train, test = (rows[part] for part in list(StratifiedKFold(_SEARCH_FOLDS).split(rows, y[rows]))[fold])
        return float(
            (_create_svc(point, _SEARCH_TOLERANCE).fit(x[train], y[train]).predict(x[test]) != y[test]).mean()
        )

    def select_best(points: list[Point], row_count: int) -> Point:
        """Return the point of least cross-validation error. Best-first evaluation skips later folds of poor points."""
        allowed = [
            p for p in points if all(low <= v <= high for v, (low, high) in zip(p, ranges, strict=True))
        ]
        heap = [(0.0, rank, 0, point) for rank, point in enumerate(allowed)]
        while heap[0][2] < _SEARCH_FOLDS:
            errors, rank, fold_count, point = heap[0]
            errors = round(
                errors + compute_fold_error(point, min(row_count, len(x)), fold_count), 12
            )  # so that rounding error breaks no tie
            heapq.heapreplace(heap, (errors, rank, fold_count + 1, point))
        return heap[0][3]

    def list_neighbors(c: int, gamma: int, stride: int) -> list[Point]:
        return [
            (c, gamma),
            (c - stride, gamma),
            (c + stride, gamma),
            (c, gamma - stride),
            (c, gamma + stride),
        ]

    c_values, gamma_values = (np.linspace(low, high, 4).round().astype(int).tolist() for low, high in ranges)
    best = select_best(list(product(c_values, gamma_values)), _COARSE_ROWS)
    while (better := select_best(list_neighbors(*best, 2), _LOCAL_SEARCH_ROWS)) != best:
        best = better
    return select_best(list_neighbors(*best, 1), len(x))


def fit(
    x: Floats, y: Labels, subsets: list[Ints], settings: dict[str, Any], rng: np.random.Generator
) -> xr.Dataset:
    point = _search_hyperparameters(x, y, [settings["log2_c"], settings["log2_gamma"]], rng)
    pairs = list(combinations(np.unique(y), 2))
    weights, intercepts = np.zeros((len(subsets), len(pairs), len(x))), np.empty((len(subsets), len(pairs)))
    for (member, subset), (index, pair) in product(enumerate(subsets), enumerate(pairs)):
        rows = subset[np.isin(y[subset], pair)]
        classifier = _create_svc(point).fit(x[rows], y[rows])
        weights[member, index, rows[classifier.support_]] = classifier.dual_coef_[0]
        intercepts[member, index] = classifier.intercept_[0]
    used = weights.any(axis=(0, 1))
    trained = xr.Dataset(
        {
            "support": (("vector", "component"), x[used]),
            "weight": (("member", "pair", "vector"), weights[..., used]),
            "intercept": (("member", "pair"), intercepts),
        },
        attrs={"log2_c": point[0], "log2_gamma": point[1]},
    )
    return trained.isel(pair=0) if y.dtype == bool else trained.assign(classes=(("pair", "side"), pairs))


def score(model: xr.Dataset, x: Floats) -> Floats:
    """Return each member's decision function (member, state), or (member, pair, state). It is ±1 on the margins."""
    support, weight, gamma = model["support"].values, model["weight"].values, 2.0 ** model.attrs["log2_gamma"]
    # exp(−γ|s − x|²), with the square expanded so that one matrix product gives it
    left = gamma * np.column_stack([2 * support, -(support**2).sum(axis=1), -np.ones(len(support))])
    right = np.column_stack([x, np.ones(len(x)), (x**2).sum(axis=1)])
    values = [weight @ np.exp(left @ part.T) for part in np.array_split(right, len(x) // 128 + 1)]
    return np.asarray(np.concatenate(values, axis=-1) + model["intercept"].values[..., None])


def decide(model: xr.Dataset, x: Floats) -> Labels:
    """With more than two classes, each pair of classes votes, and a tie goes to the lowest class."""
    is_second = score(model, x) > 0
    if "classes" not in model:
        return is_second
    pairs = model["classes"].values
    first, second = pairs[:, :1], pairs[:, 1:]
    votes = np.where(is_second, second, first)
    return np.asarray((votes[..., None] == np.arange(second.max() + 1)).sum(axis=1).argmax(axis=-1))


def compute_outputs(model: xr.Dataset, x: Floats) -> Predictions:
    if "classes" in model:
        return Predictions(decide(model, x))
    scores = score(model, x)
    return Predictions(scores > 0, scores[-1])
