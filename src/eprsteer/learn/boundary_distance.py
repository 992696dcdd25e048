"""The distance of a state from the boundary of its class, as a visibility minus 1.

The visibility is the weight v at which vρ + (1 − v) I/2 ⊗ ρ_B crosses the boundary.
"""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.learn.classes import get_classes, get_labels
from eprsteer.learn.folds import TEST_FOLD
from eprsteer.learn.labels import label_by_best_settings
from eprsteer.learn.scores import load_test_rows
from eprsteer.results.netcdf import extract_states
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.pauli import build_diagonal_states, to_theta
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.verdicts.convergence import ConvergenceWarning

MAX_SEARCH_ROWS, MAX_HIERARCHY_ROWS = 2000, 250  # test rows of a file whose distance is computed

_RADIUS_WIDTH = 0.01


def compute_hierarchy_distance(rho: Complexes) -> Floats:
    """Return the distance from the nearest of the boundaries of entanglement, either party's steering, and CHSH."""
    from eprsteer.verdicts.radius import critical_radius

    form = compute_canonical_form(rho)
    eigenvalue = compute_partial_transpose_minimum(build_diagonal_states(form.a, form.t))
    entanglement = compute_reciprocal(1 - 4 * eigenvalue)
    singular_values = np.linalg.svd(to_theta(rho)[:, 1:, 1:], compute_uv=False)
    chsh = compute_reciprocal(np.linalg.norm(singular_values[:, :2], axis=1))
    distance = np.minimum(np.abs(entanglement - 1), np.abs(chsh - 1))
    # Both critical radii lie between those two visibilities, so they can be nearer to 1 only if 1 does too.
    if len(rows := np.flatnonzero((entanglement < 1) & (chsh > 1))):
        for steerer in ("alice", "bob"):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                radius = critical_radius(rho[rows], _RADIUS_WIDTH, steerer=steerer)
            midpoint = (radius["lower"].values + radius["upper"].values) / 2
            distance[rows] = np.minimum(distance[rows], np.abs(midpoint - 1))
    return distance


def describe_test_rows(dataset: xr.Dataset, m: int) -> xr.Dataset:
    """Return each test row's index in the data set, a hash of its state, its label and its `distance`.

    For m settings the distance is negative where the best ones found steer. With m = 0 it is that of
    `compute_hierarchy_distance`. Beyond a limit it is computed for evenly spaced rows, and NaN for the others.
    """
    indices = np.flatnonzero(dataset["fold"].values == TEST_FOLD)
    rows = load_test_rows(dataset)
    rho, distance = extract_states(rows), np.full(len(indices), np.nan)
    sample_size = min(len(indices), MAX_SEARCH_ROWS if m else MAX_HIERARCHY_ROWS)
    sample = np.arange(sample_size) * len(indices) // sample_size
    if m == 0:
        distance[sample] = compute_hierarchy_distance(rho[sample])
    elif "witness" in rows or rho.shape[-1] != 4:  # labelled by the best settings found
        distance = rows["visibility"].values - 1
    else:
        best = label_by_best_settings(rho[sample], m, effort=0.25, boundary_effort=1)
        distance[sample] = best["visibility"].values - 1
    entries = pd.DataFrame(rho.reshape(len(rho), -1).view(float))
    variables = {
        "m": np.full(len(indices), m, np.int8),
        "state_index": indices,
        "state_hash": pd.util.hash_pandas_object(entries, index=False).to_numpy(),
        "label": get_labels(rows),
        "distance": distance,
    }
    return xr.Dataset(
        {name: ("row", values) for name, values in variables.items()}, {"class": list(get_classes(dataset))}
    )
