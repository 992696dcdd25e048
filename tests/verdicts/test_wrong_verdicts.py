"""Ways in which an error bar can get lost between the data and the verdict."""

from itertools import product

import numpy as np
import pytest
import xarray as xr

import eprsteer
from eprsteer.certificates.layout import witness_of
from eprsteer.lab.check import check_sample
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.learn.catalogue import label_catalogue
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import PAULI
from eprsteer.verdicts.uncertainty import Statistical

BELL = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2
PAIRS = [a + b for left, right in product(["HV", "DA", "RL"], repeat=2) for a in left for b in right]


def make_werner_state(p):
    return p * BELL + (1 - p) * np.eye(4) / 4


def apply_filter(rho, strength, seed=None):
    """After Bob's filter diag(1, strength) and, with a seed, a random unitary on each side."""
    rng = np.random.default_rng(seed)
    alice, bob = (
        [np.eye(2)] * 2 if seed is None else np.linalg.qr(rng.normal(size=(2, 2, 4)).view(complex))[0]
    )
    local = np.kron(alice, bob @ np.diag([1, strength]))
    rho = local @ rho @ local.conj().T
    return rho / np.trace(rho).real


@pytest.fixture
def counts_path(tmp_path, simulated_counts):
    """A file with twenty runs of an unsteerable Werner state, at 100 shots a basis."""
    counts = simulated_counts(np.tile(make_werner_state(0.48), (20, 1, 1)), 100, np.random.default_rng(0))
    np.savetxt(tmp_path / "runs.csv", counts, "%d", ",", header=",".join(PAIRS), comments="")
    return tmp_path / "runs.csv"


def test_counts_keep_their_errors_on_the_way_to_classify(counts_path):
    sample = read_sample(counts_path)
    for result in map(eprsteer.classify, (counts_path, str(counts_path), sample)):
        assert (result.verdict == "undecided").all()
        assert eprsteer.verify(result).all()
    assert (eprsteer.classify(sample.rho, sample.uncertainty).verdict == "undecided").all()


def test_read_states_refuses_to_drop_errors(counts_path, tmp_path):
    np.save(tmp_path / "rho.npy", BELL)
    eprsteer.save(eprsteer.classify(BELL, 0.01), tmp_path / "stated.nc")
    for path, options in (
        (counts_path, {}),
        (tmp_path / "stated.nc", {}),
        (tmp_path / "rho.npy", {"uncertainty": 0.1}),
    ):
        with pytest.raises(eprsteer.InputError, match=r"classify\(path\)"):
            eprsteer.read_states(path, **options)


@pytest.mark.parametrize("stated", [0, 0.001])
def test_a_stated_error_does_not_replace_shot_noise(counts_path, stated):
    assert (
        check_sample(read_sample(counts_path, ReadOptions(uncertainty=stated))).verdict == "undecided"
    ).all()
    assert (eprsteer.classify(counts_path, stated).verdict == "undecided").all()


def test_a_stated_error_adds_to_shot_noise(tmp_path, probabilities):
    np.savetxt(
        tmp_path / "run.csv",
        1000 * probabilities(make_werner_state(0.9)),
        "%d",
        ",",
        header=",".join(PAIRS),
        comments="",
    )
    limit = eprsteer.classify(tmp_path / "run.csv").tolerated_error.item()
    assert [eprsteer.classify(tmp_path / "run.csv", share * limit).settings for share in (0.9, 1.5)] == [2, 3]
    # Without the shot noise, the same evidence tolerates a larger error.
    fit = read_sample(tmp_path / "run.csv").fit
    assert eprsteer.classify(fit, 0).tolerated_error.item() > 1.2 * limit


@pytest.mark.parametrize("errors", [0.1, Statistical(0.01 * np.eye(15))])
@pytest.mark.parametrize("new_uncertainty", [None, 0, 1e-6])
def test_a_saved_result_keeps_its_errors(tmp_path, errors, new_uncertainty):
    eprsteer.save(eprsteer.classify(make_werner_state(0.4), errors), tmp_path / "result.nc")
    assert eprsteer.classify(tmp_path / "result.nc", new_uncertainty).verdict.item() == "undecided"
    sample = read_sample(tmp_path / "result.nc", ReadOptions(uncertainty=new_uncertainty))
    assert (check_sample(sample).verdict == "undecided").all()


def test_rounding_guards_both_verdicts():
    """A steerable, filtered Werner state that two decimals have made an unsteerable matrix."""
    upper = np.zeros((4, 4), complex)
    upper[np.triu_indices(4, 1)] = [
        -0.16 - 0.15j,
        0.13 + 0.19j,
        0.04 - 0.12j,
        -0.11 - 0.03j,
        0.02 + 0.06j,
        -0.11 - 0.14j,
    ]
    rounded = upper + upper.conj().T + np.diag([0.45, 0.11, 0.34, 0.1])
    assert eprsteer.classify(rounded, 0).verdict.item() == "unsteerable"
    assert "rounding" in eprsteer.classify(rounded).reason.item()


def test_half_precision_counts_as_rounded():
    rho = np.array([apply_filter(make_werner_state(0.49), 0.02, seed) for seed in range(30)])
    half = rho.view(float).astype(np.float16).astype(float).view(complex)
    assert "steerable" not in eprsteer.classify(half).verdict


def test_a_rounded_ket_counts_as_rounded():
    halves = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 30, 2, 4)).view(complex))[0][..., 0]
    kets = np.einsum("ni,nj->nij", *halves).reshape(30, 4)
    assert "steerable" not in eprsteer.classify(kets.round(3)).verdict


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("strength", [1e-3, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 1e-13])
def test_a_nearly_pure_marginal_never_turns_a_verdict(strength, seed):
    steerable, unsteerable = (apply_filter(make_werner_state(p), strength, seed) for p in (0.9, 0.45))
    result = eprsteer.classify([steerable, steerable * (1 + 4e-15), unsteerable], 0)
    assert "unsteerable" not in result.verdict[:2] and result.verdict[2] != "steerable"
    assert strength < 1e-5 or result.verdict.values.tolist() == ["steerable", "steerable", "unsteerable"]
    radius, fixed = eprsteer.critical_radius(steerable, 0.02), eprsteer.visibility(steerable, np.eye(3))
    assert radius.lower.item() <= 0.5 / 0.9 <= radius.upper.item()
    assert fixed.lower.item() <= 1 / (0.9 * np.sqrt(3)) <= fixed.upper.item()
    assert fixed.converged.item() == (strength > 1e-5)
    best = eprsteer.best_measurements(steerable, 2)
    assert best.visibility.item() >= 1 / (0.9 * np.sqrt(2))
    assert all(eprsteer.verify(each).all() for each in (result, radius, fixed, best))


def test_a_negative_eigenvalue_cannot_be_sold_as_steering():
    """W = (I − Z)⊗(I − Z) is positive, so its negative value shows only that the matrix is no state."""
    forged = eprsteer.best_measurements(BELL, 1)
    forged.rho.values[0] = np.diag([1 - 1e-7, 2e-7, 0, -1e-7])[..., None] * [1, 0]
    forged.directions.values[0] = [0, 0, 1]
    forged.offset.values[0], forged.witness.values[0] = [5e6, 0, 0, -5e6], [-5e6, 0, 0, 5e6]
    forged.visibility.values[0] = 0.9
    assert not eprsteer.verify(forged).any()


def test_a_fit_is_told_how_good_its_data_must_be():
    rho = make_werner_state(0.8) + 1e-13 * np.pi * np.diag([1, -1, 0, 0])
    result = eprsteer.classify(rho)
    error = result.tolerated_error.item()
    directions, rows, offset = witness_of(result, 0)
    witness = np.kron(np.eye(2), np.tensordot(offset, PAULI, 1))
    witness += sum(
        map(np.kron, np.tensordot(directions, PAULI[1:], 1), np.tensordot(rows, PAULI, 1), strict=True)
    )
    worst = rho + error * (np.sign(witness.real) + 1j * np.sign(witness.imag))
    assert np.trace(witness @ worst).real == pytest.approx(0, abs=1e-9)
    assert eprsteer.classify(rho, 0.99 * error).settings.item() == 2
    # Two settings have the standard error √((1 − p²)/N).
    assert result.counts_needed.item() == pytest.approx(0.36 * (6.14 / (0.8 * np.sqrt(2) - 1)) ** 2, rel=0.5)


def test_a_contradiction_between_certificates_is_an_error():
    rho = eprsteer.best_measurements(make_werner_state(0.2), 2).rho
    sample = xr.Dataset({"rho": rho, "visibility": (("state", "m"), [[0.9]])}, {"m": [2]})
    with pytest.raises(RuntimeError, match="contradict"):
        label_catalogue(sample, prove=True)


def test_the_small_negative_eigenvalues_of_an_integrator_widen_the_bracket():
    pure = draw_states("rank1", 3, np.random.default_rng(0))
    rho = pure + 4e-7 * (4 * pure - np.eye(4))
    exact, widened = (eprsteer.visibility(each, np.eye(3)) for each in (pure, rho))
    assert (widened.lower < exact.lower).all() and (exact.upper < widened.upper).all()
    radius = eprsteer.critical_radius(rho, 0.02)
    assert (radius.lower < 0.5).all() and (radius.upper > 0.5).all() and radius.reached.all()
    best = eprsteer.best_measurements(rho, 2)
    assert (best.visibility > 0.5**0.5).all() and (best.visibility < 0.708).all()
    assert all(eprsteer.verify(each).all() for each in (widened, radius, best))
