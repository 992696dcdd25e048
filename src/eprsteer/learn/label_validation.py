"""Reject labels from outside that contradict the solver wholesale."""

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.learn.labels import label_by_best_settings
from eprsteer.results.netcdf import extract_states

_SAMPLE_SIZE = 200  # rows per class
# Limits on the error rate, averaged over the two classes. Labels from random measurements miss some steering, and
# reach 0.05 in Ren and Chen's files. Labels that are unrelated to the states give 1/2, and inverted ones nearly 1.
_MAX_ERROR_RATE = 1 / 3
_INVERTED_ERROR_RATE = 2 / 3


def _count_errors(states: xr.Dataset, m: int) -> tuple[float, str]:
    """Return the error rate of a sample of the labels, averaged over the two classes, and its description."""
    steerable = states["steerable"].values
    classes = [np.flatnonzero(steerable == label) for label in (True, False)]
    errors = []
    for rows in (rows[:: -(-len(rows) // _SAMPLE_SIZE)] for rows in classes):
        rho = extract_states(states.isel(state=rows))
        errors.append(label_by_best_settings(rho, m, 1, 1)["steerable"].values != steerable[rows])
    return float(np.mean([each.mean() for each in errors])), (
        f"m = {m} settings fail to steer {errors[0].sum()} of {len(errors[0])} sampled states labelled steerable, "
        f"and steer {errors[1].sum()} of {len(errors[1])} others"
    )


def validate_labels(states: xr.Dataset, m: int, source: str, convention: str) -> None:
    """Raise if the best `m` settings contradict most of a sample of the labels. `convention` describes their coding."""
    error_rate, description = _count_errors(states, m)
    if error_rate > _MAX_ERROR_RATE:
        cause = (
            f"They seem to follow the opposite sign convention; expected {convention}."
            if error_rate > _INVERTED_ERROR_RATE
            else f"Check that they belong to these states and to m = {m}, and that the left qubit steers."
        )
        raise InputError(f"the labels of {source} contradict the solver: {description}. {cause}")


def validate_label_sign(states: xr.Dataset, m: int, source: str) -> None:
    """Raise if a column's labels seem inverted. The audit reports any lesser disagreement."""
    error_rate, description = _count_errors(states, m)
    if error_rate > _INVERTED_ERROR_RATE:
        raise InputError(
            f"the labels of {source} seem inverted: {description}. Give the value that means steerable as "
            "`steerable_value`."
        )
