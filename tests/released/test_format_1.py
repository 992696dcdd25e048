"""The files in format-1/ were written by release 0.1.0, each by the call or command of its name."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import eprsteer

DIRECTORY = Path(__file__).parent / "format-1"
CERTIFIED = [
    "best_measurements",
    "check_counts",
    "check_matrix",
    "classify",
    "classify_stated",
    "critical_radius",
]


@pytest.mark.parametrize("path", sorted(DIRECTORY.glob("*.nc")), ids=lambda path: path.name)
def test_a_file_opens_whole(path):
    stored, opened = xr.load_dataset(path), eprsteer.load(path)
    assert opened.attrs.items() >= stored.attrs.items() and stored.attrs["format_version"] == 1
    assert all(opened.variables[name].identical(variable) for name, variable in stored.variables.items())


@pytest.mark.parametrize("name", CERTIFIED)
def test_its_certificates_verify_however_it_is_opened_or_saved_again(name, tmp_path):
    for result in (eprsteer.load(DIRECTORY / f"{name}.nc"), xr.load_dataset(DIRECTORY / f"{name}.nc")):
        eprsteer.save(result, tmp_path / "again.nc")
        assert eprsteer.verify(result).all() and eprsteer.verify(eprsteer.load(tmp_path / "again.nc")).all()


@pytest.mark.parametrize(
    ("name", "variable", "factor"),
    [
        ("check_counts", "visibility", 0.99),
        ("check_counts", "covariance", 1e4),
        ("check_counts", "weight", 3),
        ("check_matrix", "steered_hwp", 1.1),
        ("classify", "margin", 2),
        ("critical_radius", "lower", 1.05),
    ],
)
def test_an_edited_file_does_not(name, variable, factor):
    result = xr.load_dataset(DIRECTORY / f"{name}.nc")
    assert not eprsteer.verify(result.assign({variable: factor * result[variable]})).any()


@pytest.mark.parametrize("name", ["check_counts", "check_matrix", "classify", "classify_stated"])
def test_classifying_it_again_gives_its_verdicts(name):
    verdicts = xr.load_dataset(DIRECTORY / f"{name}.nc").verdict
    np.testing.assert_array_equal(
        eprsteer.classify(DIRECTORY / f"{name}.nc").verdict, verdicts.values.reshape(len(verdicts), -1)[:, 0]
    )


def test_a_covariance_that_was_not_stored_is_not_taken_for_a_bound_per_entry(tmp_path):
    result = xr.load_dataset(DIRECTORY / "classify_stated.nc").assign(uncertainty=("state", [0.002]))
    for error_source, verdict in (("stated uncertainty", "unsteerable"), ("statistical error", "undecided")):
        result.assign(reason=("state", [f"within the {error_source}"])).to_netcdf(tmp_path / "old.nc")
        assert eprsteer.classify(tmp_path / "old.nc").verdict.item() == verdict


def test_a_check_of_many_states_verifies_although_the_search_has_changed():
    """Its visibilities have no stored witnesses. For some of these states, today's first search ends elsewhere."""
    stored = eprsteer.load(DIRECTORY / "check_bures.nc")
    recomputed = eprsteer.best_measurements(stored.rho.values @ [1, 1j], 8).visibility
    assert (recomputed > stored.visibility.sel(steerer="alice", m=8).values + 1e-5).any()
    assert eprsteer.verify(stored).all()
    assert eprsteer.verify(stored.isel(state=0).sel(m=8)).all()
    assert not eprsteer.verify(stored.assign(visibility=0.999 * stored.visibility)).any()
