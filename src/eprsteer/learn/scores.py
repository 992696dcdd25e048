"""Accuracies in percent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Ints
from eprsteer.learn.folds import FOLD_COUNT, TEST_FOLD
from eprsteer.results.chunked import iterate_chunks


def load_test_rows(dataset: xr.Dataset) -> xr.Dataset:
    """Return the test rows of a data set or its features. A lazy one is read sequentially, a chunk at a time."""
    chunks = [
        chunk.load().isel(state=is_test)
        for chunk in iterate_chunks(dataset)
        if (is_test := chunk["fold"].values == TEST_FOLD).any()
    ]
    return xr.concat(chunks, "state", data_vars="minimal", coords="minimal", compat="override")


def compute_accuracy_row(
    test: str, correct: Bools, fold_accuracies: list[float] | None = None
) -> dict[str, Any]:
    """Return the accuracy, and its standard deviation over the fold models."""
    spread = np.std(fold_accuracies, ddof=1) if fold_accuracies else np.nan
    return {
        "test": test,
        "accuracy": 100 * correct.mean(),
        "fold_spread": 100 * spread,
        "states": len(correct),
    }


def _score_members(test: str, correct: Bools) -> dict[str, Any]:
    return compute_accuracy_row(test, correct[-1], list(correct[:-1].mean(axis=1)))


def score_dataset(predicted: Ints, labels: Ints, fold: Ints) -> list[dict[str, Any]]:
    """Return the rows `random` and `cv`, from predictions (member, state) whose last member is the refitted model."""
    correct = predicted == labels
    rows = [_score_members("random", correct[:, fold == TEST_FOLD])]
    if len(predicted) > 1:
        held_out = [correct[k, fold == k] for k in range(FOLD_COUNT)]
        rows.insert(
            0, compute_accuracy_row("cv", np.concatenate(held_out), [part.mean() for part in held_out])
        )
    return rows


def iterate_family_cases(families: xr.Dataset, m: int) -> Iterator[tuple[str, Bools, Bools]]:
    """Yield the name, row mask and truth values of each family test at this m."""
    for case in np.flatnonzero(families["m"].values == m):
        truth = families["truth"].values[case]
        rows = ~np.isnan(truth)
        yield str(families["test"].values[case]), rows, truth[rows] == 1


def score_families(predicted: Bools, families: xr.Dataset, m: int) -> list[dict[str, Any]]:
    """Return a row for each family test, from predictions (member, state)."""
    return [
        _score_members(test, predicted[:, rows] == truth)
        for test, rows, truth in iterate_family_cases(families, m)
    ]
