"""Noise must never become a discovery. Each case goes through a file, as a user's data would.

EPRSTEER_NOISE_STATES=1000 runs the full test, which takes some minutes.
"""

import os

import numpy as np
import pytest

from eprsteer.formats.labels import PAULI_PRODUCTS
from eprsteer.lab.check import check_sample
from eprsteer.lab.classify import classify
from eprsteer.lab.read import read_sample
from eprsteer.states.pauli import to_theta
from eprsteer.states.region import Region

BASES = ("HV", "DA", "RL")
ALL_SETTINGS = [a + b for x in BASES for y in BASES for a in x for b in y]
COUNT = int(os.environ.get("EPRSTEER_NOISE_STATES", 12))  # of each kind
SIXTEEN = [a + b for a in "HVDR" for b in "HVDR"]
KINDS = ["product", "separable", "ground"]


def draw_pure_products(shape, rng):
    alice, bob = rng.standard_normal((2, *shape, 4)).view(complex)
    kets = (alice[..., :, None] * bob[..., None, :]).reshape(*shape, 4)
    kets /= np.linalg.norm(kets, axis=-1, keepdims=True)
    return kets[..., :, None] * kets[..., None, :].conj()


def draw_separable_states(kind, rng, noise):
    """Pure products; mixtures of two or three; or |00⟩ plus a few times `noise` of such a mixture."""
    if kind == "product":
        return draw_pure_products((COUNT,), rng)
    weights = rng.random((COUNT, 3))
    weights[::2, 2] = 0
    mixed = np.einsum(
        "nk,nkij->nij", weights / weights.sum(axis=1)[:, None], draw_pure_products((COUNT, 3), rng)
    )
    share = 1 if kind == "separable" else noise * rng.uniform(1, 8, (COUNT, 1, 1))
    return share * mixed + (1 - share) * np.diag([1, 0, 0, 0])


def assert_none_steerable(rho, uncertainty):
    for steerer, half in (("alice", slice(0, None, 2)), ("bob", slice(1, None, 2))):
        verdicts = classify(rho[half], uncertainty and uncertainty[half], steerer=steerer).verdict
        assert "steerable" not in verdicts


def write_counts(directory, settings, counts):
    np.savetxt(directory / "counts.csv", counts, "%d", ",", header=",".join(settings), comments="")
    return directory / "counts.csv"


@pytest.mark.parametrize("decimals", [2, 3, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_rounded_matrices(tmp_path, kind, decimals):
    rho = draw_separable_states(kind, np.random.default_rng(decimals), 10.0**-decimals)
    np.savetxt(tmp_path / "rho.txt", rho.reshape(-1, 4), f"%.{decimals}f")
    sample = read_sample(tmp_path / "rho.txt")
    assert_none_steerable(sample.rho, sample.uncertainty)


@pytest.mark.parametrize("shots", [5, 100, 10_000])
@pytest.mark.parametrize("kind", KINDS)
def test_counts_of_nine_bases(tmp_path, simulated_counts, kind, shots):
    rng = np.random.default_rng(shots)
    counts = simulated_counts(draw_separable_states(kind, rng, 0.5 / max(shots, 5)), shots, rng)
    sample = read_sample(write_counts(tmp_path, ALL_SETTINGS, counts))
    assert_none_steerable(sample.rho, sample.uncertainty)


@pytest.mark.parametrize("shots", [5, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_counts_of_sixteen_settings(tmp_path, probabilities, kind, shots):
    rng = np.random.default_rng(shots)
    counts = rng.poisson(shots * probabilities(draw_separable_states(kind, rng, 0.5 / shots), SIXTEEN))
    counts = counts[counts[:, [0, 1, 4, 5]].any(axis=1)]  # without any, the file is refused
    sample = read_sample(write_counts(tmp_path, SIXTEEN, counts))
    assert_none_steerable(sample.rho, sample.uncertainty)


@pytest.mark.parametrize("shots", [5, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_pauli_means_with_naive_errors(tmp_path, kind, shots):
    rng = np.random.default_rng(shots)
    theta = to_theta(draw_separable_states(kind, rng, 0.5 / shots)).reshape(-1, 16)[:, 1:]
    samples = []
    for means in 2 * rng.binomial(shots, ((1 + theta) / 2).clip(0, 1)) / shots - 1:
        rows = zip(PAULI_PRODUCTS, means, np.sqrt((1 - means**2) / shots), strict=True)
        (tmp_path / "means.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        samples.append(read_sample(tmp_path / "means.csv", needs_errors=False))
    covariance = np.concatenate([sample.uncertainty.covariance for sample in samples])
    assert_none_steerable(
        np.concatenate([sample.rho for sample in samples]), Region.from_errors(COUNT, covariance=covariance)
    )


def test_the_error_of_the_violation_covers_and_falls_as_the_root_of_the_shots(tmp_path, simulated_counts):
    ket = np.array([np.cos(0.6), 0, 0, np.exp(0.4j) * np.sin(0.6)])
    rho = 0.9 * np.outer(ket, ket.conj()) + 0.1 * np.eye(4) / 4
    truth = check_sample(
        read_sample(
            write_counts(tmp_path, ALL_SETTINGS, simulated_counts(rho, 10**12, np.random.default_rng(0)))
        )
    )
    errors, z_scores = [], []
    for shots in (2000, 200_000):
        counts = simulated_counts(np.tile(rho, (25, 1, 1)), shots, np.random.default_rng(shots))
        result = check_sample(read_sample(write_counts(tmp_path, ALL_SETTINGS, counts)))
        assert (result.verdict == "steerable").all()
        errors.append(result.error.mean().item())
        z_scores.append(((result.estimate - truth.predicted.values) / result.error).values)
    assert errors[0] / errors[1] == pytest.approx(10, rel=0.15)
    assert np.mean(np.abs(z_scores) < 1.96) > 0.88
    assert 0.6 < np.std(z_scores) < 1.25


@pytest.mark.parametrize("shots", [1000, 30_000, 10**6])
def test_unequal_detectors_give_no_false_steering(tmp_path, probabilities, shots):
    """Filtered Werner states on the boundary, with one of Bob's detectors a fifth weaker."""
    rng = np.random.default_rng(shots)
    filters = np.array([np.kron(np.eye(2), bob) for bob in rng.standard_normal((COUNT, 2, 4)).view(complex)])
    rho = filters @ (np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 4 + np.eye(4) / 8) @ filters.conj().mT
    rho /= np.trace(rho, axis1=1, axis2=2)[:, None, None]
    efficiency = [0.8 if setting[1] in "VAL" else 1 for setting in ALL_SETTINGS]
    counts = rng.poisson(shots * probabilities(rho) * efficiency)
    assert "steerable" not in classify(write_counts(tmp_path, ALL_SETTINGS, counts)).verdict
