"""The files in format-2/ were written by commit 7187f48, each by the call or command of its name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import eprsteer

DIRECTORY = Path(__file__).parent / "format-2"
PATHS = sorted(DIRECTORY.glob("*.nc"))
CERTIFIED = [path for path in PATHS if not path.name.startswith(("dataset", "mlp", "svm", "predict"))]


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_a_file_opens_whole(path):
    stored, opened = xr.load_dataset(path), eprsteer.load(path)
    assert stored.attrs["format_version"] == 2
    assert all(np.array_equal(opened.attrs[name], value) for name, value in stored.attrs.items())
    assert all(opened.variables[name].identical(variable) for name, variable in stored.variables.items())


@pytest.mark.parametrize("path", CERTIFIED, ids=lambda path: path.name)
def test_its_certificates_verify_however_it_is_opened_or_saved_again(path, tmp_path):
    for result in (eprsteer.load(path), xr.load_dataset(path)):
        eprsteer.save(result, tmp_path / "again.nc")
        assert eprsteer.verify(result).all() and eprsteer.verify(eprsteer.load(tmp_path / "again.nc")).all()


@pytest.mark.parametrize("model", ["svm", "mlp"])
def test_a_model_gives_its_stored_scores(model):
    rho = eprsteer.load(DIRECTORY / "classify.nc").rho.values @ [1, 1j]
    scores = eprsteer.predict(rho, model=DIRECTORY / f"{model}-F2-m3-seed0.nc").score
    expected = pd.read_csv(DIRECTORY / "model_scores.csv")[model]
    np.testing.assert_allclose(scores.values.ravel(), expected, rtol=1e-4, atol=1e-4)
