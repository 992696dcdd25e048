"""Distances from the boundary, against the closed forms for Werner states."""

import numpy as np
import pytest
import xarray as xr

from eprsteer.learn import boundary_distance
from eprsteer.learn.boundary_distance import compute_hierarchy_distance, describe_test_rows
from eprsteer.results.netcdf import build_states_variable
from eprsteer.states.pauli import build_diagonal_states


def make_werner_states(p):
    return build_diagonal_states(np.zeros(3), -np.outer(p, np.ones(3)))


def test_distance_with_three_settings_for_evenly_spaced_test_rows(monkeypatch):
    monkeypatch.setattr(boundary_distance, "MAX_SEARCH_ROWS", 2)
    p = np.array([0.9, 0.5, 0.5, 0.3, 0.7, 0.2])
    dataset = xr.Dataset(
        {
            "rho": build_states_variable(make_werner_states(p)),
            "steerable": ("state", p > 3**-0.5),
            "fold": ("state", [0, 4, 4, 1, 4, 4]),
        }
    )
    rows = describe_test_rows(dataset, 3)
    expected = [3**-0.5 / 0.5 - 1, np.nan, 3**-0.5 / 0.7 - 1, np.nan]
    assert rows["distance"].values == pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert rows["state_index"].values.tolist() == [1, 2, 4, 5] and rows["label"].values.tolist() == [
        0,
        0,
        1,
        0,
    ]
    assert rows["state_hash"].to_series().factorize()[0].tolist() == [0, 0, 1, 2]


def test_distance_from_the_nearest_boundary_of_the_hierarchy():
    p = np.array([0.3, 0.35, 0.48, 0.68, 0.9])
    nearest = np.array([1 / 3, 1 / 3, 1 / 2, 0.5**0.5, 0.5**0.5])
    assert compute_hierarchy_distance(make_werner_states(p)) == pytest.approx(
        np.abs(nearest / p - 1), abs=0.005
    )
