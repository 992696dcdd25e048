"""Files in the forms that labs save, from the file to the verdict. inputs/expected.csv says what each should give."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from eprsteer import classify, load, save, verify
from eprsteer.cli.summary import format_summary
from eprsteer.errors import InputError
from eprsteer.formats.labels import PAULI_PRODUCTS
from eprsteer.lab.check import check_sample
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.states.measures import compute_concurrence
from eprsteer.states.negativity import detect_unphysical

INPUTS = Path(__file__).parent / "inputs"
CASES = list(csv.DictReader((INPUTS / "expected.csv").read_text().splitlines()))
REFUSALS = {
    "rates_without_times.csv": "these are rates.*--exposure",
    "bare_counts.txt": "counts with no labels",
    "zero_errors.csv": "errors of 0",
    "struct_array.mat": "runs.rho.*target.*--variable",
    "blank_diagonal.xlsx": "imag, the imaginary part.*row 1: .*column 1, found a blank cell",
    "imaginary_formulas.xlsx": "imag, the imaginary part.*row 2: .*formula without a saved value",
    "time_formulas.xlsx": "row 2: .*column 3, found a formula",
    "hidden_sheet.xlsx": "today: row 2: .*formula",
    "unlabelled_counts.txt": "counts, but no basis",
    "wide_counts_with_singles.csv": "Alice has no circular basis",
    "one_basis.csv": "one basis",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_file_gives_its_state_or_the_cause(case):
    path, words = INPUTS / case["file"], case["options"].replace("--", "").split()
    options = ReadOptions(**dict(zip(words[::2], words[1::2], strict=True)))
    if path.name in REFUSALS:
        assert case["expected"] != "read"
        with pytest.raises(InputError, match=REFUSALS[path.name]):
            read_sample(path, options)
    elif case["expected"].startswith("not "):
        assert classify(read_sample(path, options)).verdict.item() != case["expected"].removeprefix("not ")
    else:
        sample = read_sample(path, options)
        found = compute_concurrence(sample.rho if sample.fit is None else sample.fit)
        assert found.item() == pytest.approx(float(case["concurrence"]), abs=0.03)


def test_counts_that_no_state_fits_are_undecided_on_every_route(tmp_path):
    path = INPUTS / "impossible_counts.csv"
    save(check_sample(read_sample(path)), tmp_path / "result.nc")
    for result in (classify(path), load(tmp_path / "result.nc"), classify(tmp_path / "result.nc")):
        assert (result.verdict == "undecided").all()
        assert all(reason.startswith("no state fits") for reason in result.reason.values.flat)
        assert verify(result).all()


@pytest.mark.parametrize(
    ("visibility", "exposure", "shots", "verdict"),
    [
        (
            0.5,
            1.45,
            1e7,
            "undecided",
        ),  # one wrong exposure feigns steering, and shows as an eigenvalue of −0.04
        (0.5, 1.8, 1e4, "undecided"),
        (0.99, 1.02, 1e7, "steerable"),  # a slight fault does not undo a large violation
    ],
)
def test_a_fault_beyond_the_errors(tmp_path, probabilities, visibility, exposure, shots, verdict):
    settings = [a + b for a in "HVDR" for b in "HVDR"]
    rho = visibility * np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2 + (1 - visibility) * np.eye(4) / 4
    counts = dict(zip(settings, shots * probabilities(rho, settings)[0], strict=True))
    counts["DD"] *= exposure
    (tmp_path / "counts.json").write_text(json.dumps(counts))
    assert detect_unphysical(read_sample(tmp_path / "counts.json", ReadOptions(drift=0)))[0]
    assert classify(tmp_path / "counts.json").verdict.item() == verdict


def test_the_plates_sign_is_stored_and_verified(tmp_path):
    ours, theirs = (
        check_sample(read_sample(INPUTS / "grid.csv", ReadOptions(quarter_wave=sign)))
        for sign in ("-i", "+i")
    )
    np.testing.assert_array_equal(ours.steered_direction, theirs.steered_direction)
    assert np.nanmax(np.abs(ours.steered_hwp - theirs.steered_hwp)) > 10
    save(theirs, tmp_path / "result.nc")
    again = check_sample(read_sample(tmp_path / "result.nc"))
    np.testing.assert_allclose(again.steered_hwp, theirs.steered_hwp, atol=1e-6)
    assert "diag(1, +i)" in " ".join(format_summary(again, "", []).split())
    assert verify(ours).all() and verify(theirs).all()
    assert not verify(theirs.assign_attrs(retardance=-1)).any()


def test_an_s_above_the_quantum_maximum_is_explained(tmp_path):
    means = dict.fromkeys(PAULI_PRODUCTS, 0) | {"XX": 1.02, "YY": -1.02, "ZZ": 1.02}
    (tmp_path / "means.csv").write_text("\n".join(f"{name},{mean},0.01" for name, mean in means.items()))
    result = check_sample(read_sample(tmp_path / "means.csv"))
    assert result.quantum_maximum.values == pytest.approx(np.sqrt(2), abs=0.01)
    assert (result.estimate > result.quantum_maximum).any()
    assert "No state gives more than 1.41" in " ".join(format_summary(result, "", []).split())


@pytest.mark.parametrize("name", ["grid.csv", "bit_strings.json", "rounded.npy"])
def test_reading_imports_no_large_library(name):
    code = (
        f"import sys, eprsteer.lab.read as lab; lab.read_sample({str(INPUTS / name)!r}); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "scipy", "h5py", "openpyxl", "pyarrow", "xarray", "numba"} & set(modules.split())


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("lab/kwiatlab_bell_psi.txt", "steerable"),
        ("lab/twin_photons.csv", "steerable"),
        ("isotropic/tomography_0.465.csv", "undecided"),
        ("isotropic/tomography_0.505.csv", "undecided"),
        ("isotropic/tomography_0.551.csv", "steerable"),
        ("isotropic/tomography_0.742.csv", "steerable"),
    ],
)
def test_published_counts(outside_data, name, verdict):
    assert classify(outside_data / name).verdict.item() == verdict
