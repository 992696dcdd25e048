"""Score the predictor. Rows with m = "all" pool the numbers of settings."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.learn.predictor.infer import estimate_visibility
from eprsteer.learn.scores import compute_accuracy_row, iterate_family_cases, load_test_rows
from eprsteer.results.netcdf import extract_states
from eprsteer.states.settings import FEW_SETTINGS

# For each m: which predictions are correct, and the errors of the visibilities that lie between 0.5 and 1.5.
Outcomes = dict[int, tuple[Bools, Floats]]


def _compute_errors(estimated: Floats, expected: Floats) -> Floats:
    return np.abs(estimated - expected)[(expected > 0.5) & (expected < 1.5)]


def evaluate_on_sample(weights: xr.Dataset, sample: xr.Dataset) -> Outcomes:
    """Compare with the best-measurement labels for every m."""
    visibility, steerable = estimate_visibility(weights, extract_states(sample))
    expected = sample["visibility"].values
    return {
        m: (steerable[:, k] == (expected[:, k] < 1), _compute_errors(visibility[:, k], expected[:, k]))
        for k, m in enumerate(FEW_SETTINGS)
    }


def evaluate_on_test_rows(weights: xr.Dataset, dataset: xr.Dataset, m: int) -> tuple[Outcomes, pd.DataFrame]:
    """Compare with a data set's own labels, and with its visibilities if they come from a search.

    Also returns the estimates, one for each test row.
    """
    rows = load_test_rows(dataset)
    (visibility, steerable), k = estimate_visibility(weights, extract_states(rows)), FEW_SETTINGS.index(m)
    errors = (
        _compute_errors(visibility[:, k], rows["visibility"].values) if "witness" in rows else np.empty(0)
    )
    estimates = pd.DataFrame({"m": m, "visibility": visibility[:, k], "steerable": steerable[:, k]})
    return {m: (steerable[:, k] == rows["steerable"].values, errors)}, estimates


def evaluate_on_families(weights: xr.Dataset, families: xr.Dataset) -> dict[str, Outcomes]:
    """Compare with each family test's truth values, at its own m."""
    steerable = estimate_visibility(weights, extract_states(families))[1]
    outcomes: dict[str, Outcomes] = {}
    for k, m in enumerate(FEW_SETTINGS):
        for test, rows, truth in iterate_family_cases(families, m):
            outcomes.setdefault(test, {})[m] = steerable[rows, k] == truth, np.empty(0)
    return outcomes


def tabulate_outcomes(test: str, outcomes: Outcomes) -> list[dict[str, Any]]:
    """Return a row for each m, and a pooled row."""
    pooled: Any = tuple(map(np.concatenate, zip(*outcomes.values(), strict=True)))
    return [
        {
            "m": m,
            **compute_accuracy_row(test, correct),
            "mean_error": errors.mean() if len(errors) else np.nan,
        }
        for m, (correct, errors) in [*sorted(outcomes.items()), ("all", pooled)]
    ]
