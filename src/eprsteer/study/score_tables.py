"""The tables of accuracies: one row for each seed, and their means."""

from collections.abc import Iterable

import pandas as pd
import xarray as xr

from eprsteer.learn.intervals import add_wilson_intervals
from eprsteer.runtime.job import read_wildcards

KEY = ["dataset", "model", "feature", "m", "test"]
SCORES = ["accuracy", "low", "high", "fold_spread", "states"]


def tabulate_runs(score_files: Iterable[xr.Dataset], *wildcards: str) -> pd.DataFrame:
    """Return a row for each test of each file from `evaluate_model`. `seed` and `wildcards` are the last columns."""
    tables = [
        each[["accuracy", "fold_spread", "states"]]
        .to_dataframe()
        .reset_index()
        .assign(**read_wildcards(each))
        for each in score_files
    ]
    columns = [*KEY, *SCORES, "seed", *wildcards]
    return add_wilson_intervals(pd.concat(tables))[columns] if tables else pd.DataFrame(columns=columns)


def average_seeds(runs: pd.DataFrame, *further_keys: str) -> pd.DataFrame:
    """Return the mean over the seeds, with the standard deviation `seed_spread` and the number of `seeds`.

    All seeds are scored on the same rows, so `states` and the interval are those of one test set.
    """
    means = runs.groupby([*KEY, *further_keys], sort=False, as_index=False).agg(
        accuracy=("accuracy", "mean"),
        fold_spread=("fold_spread", "mean"),
        states=("states", "first"),
        seed_spread=("accuracy", "std"),
        seeds=("accuracy", "size"),
    )
    return add_wilson_intervals(means)[[*KEY, *SCORES, "seed_spread", "seeds", *further_keys]]
