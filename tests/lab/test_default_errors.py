"""The errors that are assumed where a file cannot show them: brightness drift, and the error of a fit."""

import numpy as np
import pytest

import eprsteer
from eprsteer.lab.check import check_sample
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import to_theta
from eprsteer.study.locations import located

SIXTEEN = ["HH", "HV", "VV", "VH", "RH", "RV", "DV", "DH", "DR", "DD", "RD", "HD", "VD", "VL", "HL", "RL"]
THIRTY_SIX = [alice + bob for alice in "HVDARL" for bob in "HVDARL"]
CLASSICAL = np.diag([0.5, 0, 0, 0.5])
BELL = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2


@pytest.fixture
def write_counts(tmp_path, probabilities):
    def write(rho, settings, brightness):
        counts = np.random.default_rng(0).poisson(brightness * probabilities(rho, settings))
        np.savetxt(tmp_path / "counts.csv", counts, "%d", ",", header=",".join(settings), comments="")
        return tmp_path / "counts.csv"

    return write


def count_steerable(source):
    return (eprsteer.classify(source).verdict == "steerable").sum().item()


@pytest.mark.parametrize(
    ("settings", "brightness"),
    [
        (SIXTEEN, 1e5 * np.tile(np.linspace(1, 0.95, 16), (30, 1))),
        (SIXTEEN, np.random.default_rng(1).normal(1e5, 3e3, (30, 16))),
        (THIRTY_SIX, np.random.default_rng(2).normal(1e6, 3e4, (60, 36))),
    ],
    ids=["16 dimming", "16 fluctuating", "36 fluctuating"],
)
def test_a_drifting_source_does_not_make_a_separable_state_steerable(write_counts, settings, brightness):
    path = write_counts(CLASSICAL, settings, brightness)
    assert count_steerable(read_sample(path, ReadOptions(drift=0))) > 0
    assert count_steerable(path) == 0
    assert "(--drift)" in " ".join(read_sample(path).notes)
    assert count_steerable(write_counts(0.97 * BELL + 0.03 * np.eye(4) / 4, settings, brightness[:3])) == 3


def test_the_covariance_of_sixteen_counts_matches_their_spread_under_drift(write_counts):
    rho = draw_states("ginibre", 1, np.random.default_rng(0))
    brightness = np.random.default_rng(1).normal(1e6, 2e4, (400, 16))
    sample = read_sample(write_counts(rho, SIXTEEN, brightness), ReadOptions(drift=0.02))
    spread = to_theta(sample.rho).var(axis=0).ravel()[1:]
    np.testing.assert_allclose(sample.uncertainty.covariance.mean(axis=0).diagonal(), spread, rtol=0.25)
    assert "0 degrees of freedom, so the misfit cannot be checked" in " ".join(sample.notes)


def test_whole_bases_without_misfit_get_no_drift_and_report_no_imbalance():
    path = located("resources/examples/counts.csv")
    default, steady = read_sample(path), read_sample(path, ReadOptions(drift=0))
    np.testing.assert_array_equal(default.uncertainty.covariance, steady.uncertainty.covariance)
    notes = " ".join(default.notes)
    assert (
        "equal within their errors" in notes and "--drift" not in notes and "cannot be checked" not in notes
    )


def test_a_significant_imbalance_is_reported(write_counts):
    brightness = [[1e7 / (1.1 if setting[1] in "VAL" else 1) for setting in THIRTY_SIX]]
    sample = read_sample(write_counts(0.9 * BELL + 0.1 * np.eye(4) / 4, THIRTY_SIX, np.array(brightness)))
    assert "differ by up to 10." in " ".join(sample.notes)


@pytest.mark.parametrize("drift", [-0.1, 3, np.nan, "a lot", None])
def test_an_invalid_drift_is_refused(drift):
    with pytest.raises(eprsteer.InputError, match="drift must be"):
        ReadOptions(drift=drift)


def test_fits_of_a_separable_state_are_not_steerable(tmp_path, write_counts):
    fits = read_sample(write_counts(CLASSICAL, THIRTY_SIX, np.full((20, 1), 1000))).fit
    np.save(path := tmp_path / "fits.npy", fits)
    assert count_steerable(read_sample(path, ReadOptions(uncertainty=0))) > 5
    assert count_steerable(path) == 0


def test_every_route_from_a_file_takes_the_same_error(tmp_path):
    rho = 0.585123456789012 * BELL + 0.414876543210988 * np.eye(4) / 4
    np.save(path := tmp_path / "rho.npy", rho)
    sample = read_sample(path)
    eprsteer.save(eprsteer.classify(path), tmp_path / "result.nc")
    results = [
        *map(
            eprsteer.classify, (path, sample, read_sample(path, needs_errors=False), tmp_path / "result.nc")
        ),
        eprsteer.classify(sample.rho, sample.uncertainty),
        check_sample(sample),
        eprsteer.plan(path, settings=2),
    ]
    for result in results:
        assert result.uncertainty.item() == 0.01 and eprsteer.verify(result).all()
        assert (result.settings > 3).all()
    np.testing.assert_array_equal(eprsteer.read_states(path)[0], rho)

    eprsteer.save(eprsteer.classify(rho), tmp_path / "exact.nc")
    eprsteer.save(eprsteer.best_measurements(rho, 2), tmp_path / "states.nc")
    for arguments in ((rho,), (tmp_path / "exact.nc",), (tmp_path / "states.nc",), (path, 0), (path, 0.001)):
        result = eprsteer.classify(*arguments)
        assert (result.uncertainty.item(), result.settings.item()) == (sum(arguments[1:]), 3)


def test_the_error_of_a_fit_is_a_floor_that_spares_textbook_matrices(tmp_path):
    generic = draw_states("ginibre", 1, np.random.default_rng(0))[0]
    expected_errors = [
        (BELL, 0),
        (BELL / 3 + np.diag([0, 2 / 3, 0, 0]), 0),
        (generic, 0.01),
        (generic.round(2), 0.01),
        (np.diag([0.5, 0.3, 0.1, 0]), 0.05),
    ]
    np.save(tmp_path / "rho.npy", [rho for rho, _ in expected_errors])
    assert read_sample(tmp_path / "rho.npy").region.entry_error.tolist() == [x for _, x in expected_errors]
