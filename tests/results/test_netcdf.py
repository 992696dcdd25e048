import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import eprsteer
from eprsteer.learn.predictor.shipped import SHIPPED_WEIGHTS
from eprsteer.results.netcdf import build_states_variable, extract_states
from eprsteer.states.ensembles import draw_states


def test_round_trip_is_exact_and_versioned(tmp_path):
    rho = draw_states("ginibre", 3, np.random.default_rng(0))
    eprsteer.save(xr.Dataset({"rho": build_states_variable(rho)}), tmp_path / "états.nc")
    loaded = eprsteer.load(tmp_path / "états.nc")
    np.testing.assert_array_equal(extract_states(loaded), rho)
    loaded.assign_attrs(format_version=loaded.format_version + 1).to_netcdf(tmp_path / "later.nc")
    with pytest.raises(eprsteer.InputError, match="format version 4"):
        eprsteer.load(tmp_path / "later.nc")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "result.nc"
    eprsteer.save(xr.Dataset({"x": 1}), path)
    with pytest.raises(TypeError):
        eprsteer.save(xr.Dataset({"x": 2}, attrs={"unwritable": None}), path)
    assert eprsteer.load(path).x == 1 and list(tmp_path.iterdir()) == [path]
    with pytest.raises(OSError, match=r"cannot write .*missing"):
        eprsteer.save(xr.Dataset(), tmp_path / "missing" / "result.nc")


@pytest.mark.parametrize("name", ["out.csv", "out.JSON", "out.npz"])
def test_a_suffix_of_another_format_is_refused(tmp_path, name):
    with pytest.raises(eprsteer.InputError, match=r"save writes netCDF.*End the name in \.nc"):
        eprsteer.save(xr.Dataset({"x": 1}), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out", "out.nc4", "out.h5", "p0.5"])
def test_any_other_name_is_written(tmp_path, name):
    eprsteer.save(xr.Dataset({"x": 1}), tmp_path / name)
    assert eprsteer.load(tmp_path / name).x == 1


def test_threads_may_load_at_once():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(eprsteer.load, [SHIPPED_WEIGHTS] * 40)
    assert all(first.identical(each) for each in others)


def test_longer_strings_in_a_later_file_are_not_cut(tmp_path):
    for name in ("s1", "s10"):
        xr.Dataset({"name": ("state", [name])}).to_netcdf(tmp_path / f"{name}.nc")
    for load in (eprsteer.load, xr.load_dataset):
        parts = [load(tmp_path / f"{name}.nc") for name in ("s1", "s10")]
        eprsteer.save(xr.concat(parts, "state"), tmp_path / "saved.nc")
        eprsteer.joined(parts).to_netcdf(tmp_path / "joined.nc")
        for whole in ("saved.nc", "joined.nc"):
            assert eprsteer.load(tmp_path / whole)["name"].values.tolist() == ["s1", "s10"]


def test_a_mount_without_file_locks(tmp_path):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the failing flock is compiled, and preloaded")
    (tmp_path / "nfs.c").write_text(
        "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "nfs.so", "nfs.c"], cwd=tmp_path, check=True)
    code = """
import eprsteer, pytest
result = eprsteer.predict([1, 0, 0, 0])
pytest.raises(OSError, result.to_netcdf, "plain.nc")
eprsteer.save(result, "saved.nc")
assert eprsteer.load("saved.nc").equals(result)
"""
    environment = os.environ | {"LD_PRELOAD": str(tmp_path / "nfs.so"), "HDF5_USE_FILE_LOCKING": "TRUE"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
