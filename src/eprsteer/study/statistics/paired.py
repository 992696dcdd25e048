"""Paired tests between classifiers on the same test rows."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import binom

from eprsteer.arrays import Floats, Ints
from eprsteer.learn.intervals import Z_95
from eprsteer.study.statistics.predictions import Predictions

COLUMNS = [
    *("m", "model_a", "feature_a", "model_b", "feature_b", "states", "accuracy_a", "accuracy_b"),
    *("difference", "low", "high", "a_better", "b_better", "p_value", "p_holm"),
]

_MAX_EXACT_SUM = 10_000  # of the differences' magnitudes; the convolution's cost is quadratic in it


def compute_sign_flip_p_value(differences: Ints) -> float:
    """Return the two-sided p-value of the sum of integer `differences`, if each is as likely to have either sign.

    For differences of 0 and ±1 this is McNemar's exact test. If their magnitudes vary and sum to over 10,000, the
    normal approximation is used.
    """
    magnitudes, counts = np.unique(np.abs(differences[differences != 0]), return_counts=True)
    if len(magnitudes) == 0:
        return 1.0
    divisor = np.gcd.reduce(magnitudes)
    magnitudes, observed = magnitudes // divisor, abs(differences.sum()) // divisor
    total = magnitudes @ counts
    if len(magnitudes) > 1 and total > _MAX_EXACT_SUM:
        return min(1.0, 2 * float(ndtr((1 - observed) / np.sqrt(magnitudes**2 @ counts))))
    distribution = np.ones(1)  # of the sum of the magnitudes that are negative
    for magnitude, count in zip(magnitudes, counts, strict=True):
        term = np.zeros(magnitude * count + 1)
        term[::magnitude] = binom.pmf(np.arange(count + 1), count, 0.5)
        distribution = np.convolve(distribution, term)
    return min(1.0, 2 * float(distribution[: (total - observed) // 2 + 1].sum()))


def adjust_holm(p_values: Floats) -> Floats:
    """Return Holm's adjusted p-values, which bound the probability of any false rejection among all the tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def compare_models(correct_a: Ints, correct_b: Ints, seed_count: int, state_index: Ints) -> dict[str, Any]:
    """Compare two models, given for each row the number of their `seed_count` seeds that classify it correctly.

    Rows with the same `state_index` hold the same state, and count as one observation. The interval of the difference
    is Agresti and Min's (Statistics in Medicine 24, 729), with the variance summed over those observations.
    """
    differences = np.bincount(state_index, correct_a - correct_b).round().astype(int)
    scaled, row_count = differences / seed_count, len(state_index)
    variance = (scaled**2).sum() + 1 - scaled.sum() ** 2 / (len(scaled) + 2)
    low, high = 100 * (scaled.sum() + np.array([-1, 1]) * Z_95 * np.sqrt(variance)) / (row_count + 2)
    difference = 100 * scaled.sum() / row_count
    return {
        "states": row_count,
        "accuracy_a": 100 * correct_a.mean() / seed_count,
        "accuracy_b": 100 * correct_b.mean() / seed_count,
        "difference": difference,
        "low": np.clip(low, -100, difference),
        "high": np.clip(high, difference, 100),
        "a_better": (differences > 0).sum(),
        "b_better": (differences < 0).sum(),
        "p_value": compute_sign_flip_p_value(differences),
    }


def _compare_all_pairs(runs: Sequence[Predictions]) -> pd.DataFrame:
    """Compare every two models on the rows of all the m in `runs`."""
    state_hashes = {run.m: run.test_rows["state_hash"].values for run in runs}
    state_index = np.unique(np.concatenate(list(state_hashes.values())), return_inverse=True)[1]
    seed_count = len({run.seed for run in runs})
    seeds: dict[tuple[str, str], dict[int, list[Predictions]]] = {}
    for run in runs:
        seeds.setdefault((run.model, run.feature), {}).setdefault(run.m, []).append(run)
    correct = {  # the predictor has one set of weights, which stands for every seed
        model: np.concatenate(
            [sum(run.is_correct for run in by_m[m]) * seed_count // len(by_m[m]) for m in state_hashes]
        )
        for model, by_m in seeds.items()
    }
    rows = [
        dict(zip(COLUMNS[1:5], (*a, *b), strict=True))
        | compare_models(correct[a], correct[b], seed_count, state_index)
        for a, b in combinations(correct, 2)
    ]
    table = pd.DataFrame(rows, columns=COLUMNS[1:-1])
    return table.assign(p_holm=adjust_holm(table["p_value"].to_numpy(float)))


def tabulate_paired_tests(runs: Sequence[Predictions]) -> pd.DataFrame:
    """Compare every two models at each m, and with m = "all" on the rows of every m together."""
    groups: dict[int | str, Sequence[Predictions]] = {
        m: [run for run in runs if run.m == m] for m in sorted({run.m for run in runs})
    }
    tables = [_compare_all_pairs(group).assign(m=m) for m, group in (groups | {"all": runs}).items()]
    return pd.concat(tables)[COLUMNS]
