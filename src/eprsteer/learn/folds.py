"""Ren and Chen's split: four contiguous fifths of each class are the folds, and the last fifth is the test set."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Ints
from eprsteer.errors import InputError

FOLD_COUNT = 4
TEST_FOLD = FOLD_COUNT  # the fold number of the test rows


def assign_folds(count: int) -> Ints:
    """Return the fold index of each of a class's `count` rows."""
    return np.arange(count) * (FOLD_COUNT + 1) // count


def split_dataset(labeled: xr.Dataset, rows_per_class: int) -> xr.Dataset:
    """Keep `rows_per_class` evenly spaced rows of each class, and add `fold` from each row's index in its class."""
    parts = []
    for label in (True, False):
        rows = np.flatnonzero(labeled["steerable"].values == label)
        if len(rows) < rows_per_class:
            raise InputError(f"rows_per_class is {rows_per_class}, but a class has only {len(rows)} rows")
        selected = rows[np.arange(rows_per_class) * len(rows) // rows_per_class]
        parts.append(labeled.isel(state=selected).assign(fold=("state", assign_folds(rows_per_class))))
    return xr.concat(parts, "state")


def select_nested_subset(labels: Ints, row_count: int, rng: np.random.Generator) -> Ints:
    """Return `row_count` indices in the classes' proportions. Equal `rng`s give nested subsets for growing counts."""
    if row_count > len(labels):
        raise InputError(
            f"learning_curve has {row_count} rows, but the data set has {len(labels)} training rows"
        )
    quantiles = np.empty(len(labels))
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        quantiles[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
        quantiles[rows[:2]] = 0  # a model's own cross-validation needs two rows of a rare class
    return np.sort(np.argsort(quantiles, kind="stable")[:row_count])


def list_training_subsets(fold: Ints, cross_validate: bool) -> list[Ints]:
    """Return each member's training rows: member k omits fold k, and the last member has all rows."""
    left_out = range(FOLD_COUNT) if cross_validate else ()
    return [np.flatnonzero(fold != k) for k in (*left_out, TEST_FOLD)]
