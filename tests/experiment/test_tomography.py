import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2

from eprsteer.errors import InputError
from eprsteer.experiment.means import compute_mean_variances, estimate_from_means
from eprsteer.experiment.projectors import compute_letter_directions
from eprsteer.experiment.tomography import Counts, estimate_from_counts
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import PAULI, to_theta

RHO = draw_states("ginibre", 1, np.random.default_rng(2))
KET = np.array([np.cos(0.6), 0, 0, np.exp(0.4j) * np.sin(0.6)])
ENTANGLED = (0.8 * np.outer(KET, KET.conj()) + 0.2 * np.eye(4) / 4)[None]
BASES = ("HV", "DA", "RL")
ALL_SETTINGS = [a + b for x in BASES for y in BASES for a in x for b in y]
SIXTEEN = [a + b for a in "HVDR" for b in "HVDL"]


def get_directions(settings, handedness=1):
    return compute_letter_directions(np.array(list(map(list, settings))), handedness)


def compute_probabilities(rho, directions):
    alice, bob = ((PAULI[0] + np.tensordot(side, PAULI[1:], 1)) / 2 for side in directions.swapaxes(0, 1))
    return np.array([[np.trace(rho[0] @ np.kron(a, b)).real for a, b in zip(alice, bob, strict=True)]])


SCHEMES = {
    "16": get_directions(SIXTEEN),
    "36": get_directions(ALL_SETTINGS),
    "35": get_directions(ALL_SETTINGS[1:]),
    "random": draw_directions((25, 2), np.random.default_rng(0)),
}


def compute_squared_distances(estimate, rho):
    error = (to_theta(estimate.rho) - to_theta(rho)).reshape(-1, 16, 1)[:, 1:]
    return (error.mT @ np.linalg.solve(estimate.region.covariance, error))[:, 0, 0]


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize("settings", [SIXTEEN, ALL_SETTINGS, ALL_SETTINGS[3:], ALL_SETTINGS * 2])
def test_exact_counts_in_any_order_give_the_state(probabilities, settings, handedness):
    rng = np.random.default_rng(0)
    settings, exposure = rng.permutation(settings).tolist(), rng.uniform(1, 9, len(settings))
    raw_counts = Counts(1e4 * exposure * probabilities(RHO, settings, handedness), exposure)
    result = estimate_from_counts(get_directions(settings, handedness), raw_counts).estimate
    np.testing.assert_allclose(result.rho, RHO, atol=1e-12)
    np.testing.assert_allclose(result.fit, RHO, atol=1e-6)


def test_bases_may_have_unequal_shots(probabilities):
    result = estimate_from_counts(
        SCHEMES["36"], Counts(probabilities(RHO) * np.repeat(np.arange(1, 10), 4) * 99)
    )
    np.testing.assert_allclose(result.estimate.rho, RHO, atol=1e-12)
    assert result.misfit < 1e-20


@pytest.mark.parametrize("rho", [RHO, ENTANGLED], ids=["weak", "entangled"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_confidence_region_covers_the_state(scheme, rho):
    directions, rng = SCHEMES[scheme], np.random.default_rng(3)
    exposure = rng.uniform(1, 3, len(directions))
    counts = rng.poisson(10_000 * exposure * compute_probabilities(rho, directions), (600, len(directions)))
    estimate, misfit, *_ = estimate_from_counts(directions, Counts(counts, exposure))
    distance = compute_squared_distances(estimate, rho) * np.fmax(misfit, 1)
    assert np.mean(distance < chi2.ppf(0.9, 15)) == pytest.approx(0.9, abs=0.04)
    assert scheme == "16" or misfit.mean() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("weaker", ["VAL", "VAR", "H"])
@pytest.mark.parametrize("rho", [RHO, ENTANGLED], ids=["weak", "entangled"])
def test_unequal_detectors_are_fitted(probabilities, rho, weaker):
    efficiency = np.array([0.9 ** (a in weaker) * 0.8 ** (b in weaker) for a, b in ALL_SETTINGS])
    counts = np.random.default_rng(5).poisson(1e6 * efficiency * probabilities(rho), (300, 36))
    estimate, misfit, imbalance, _ = estimate_from_counts(SCHEMES["36"], Counts(counts))
    assert imbalance.mean() == pytest.approx(1.25, abs=0.01)
    assert np.mean(compute_squared_distances(estimate, rho) * np.fmax(misfit, 1)) == pytest.approx(
        15, rel=0.08
    )
    np.testing.assert_allclose(estimate.fit.mean(axis=0), rho[0], atol=5e-4)


def test_a_state_without_correlations_keeps_its_small_errors():
    result = estimate_from_counts(SCHEMES["36"], Counts(np.full((1, 36), 2500)))
    assert result.estimate.region.mean_error == pytest.approx(0.01, rel=0.01)


def test_excess_noise_widens_the_errors(simulated_counts):
    # Multiplying counts by 25 keeps their noise, but shot noise alone would claim a 25th of the variance.
    counts = simulated_counts(ENTANGLED.repeat(500, axis=0), 4000, np.random.default_rng(4))
    estimate, misfit, *_ = estimate_from_counts(SCHEMES["36"], Counts(25 * counts))
    assert misfit.mean() == pytest.approx(25, rel=0.1)
    spread = to_theta(estimate.rho).var(axis=0).ravel()[1:]
    np.testing.assert_allclose(estimate.region.covariance.mean(axis=0).diagonal(), 1.5 * spread, rtol=0.25)


def minimize_over_states(compute_cost):
    """The minimum over states, by a method independent of the library's."""

    def build_state(x):
        root = x.view(complex).reshape(4, 4)
        return root @ root.conj().T / (x @ x)

    return build_state(
        minimize(
            lambda x: compute_cost(build_state(x)), np.eye(4, dtype=complex).view(float).ravel(), tol=1e-10
        ).x
    )


@pytest.mark.parametrize("shots", [20, 2000])
@pytest.mark.parametrize("scheme", ["16", "random"])
def test_the_fit_has_the_largest_likelihood(scheme, shots):
    directions = SCHEMES[scheme]
    counts = np.random.default_rng(6).poisson(
        shots * compute_probabilities(np.outer(KET, KET.conj())[None], directions).clip(0)
    )
    design = np.array([np.kron(*(PAULI[0] + np.tensordot(pair, PAULI[1:], 1))) for pair in directions])

    def compute_cost(rho):
        probabilities = np.einsum("kij,ji->k", design, rho).real
        return -(counts * np.log(probabilities / probabilities.sum())).sum()

    estimate = estimate_from_counts(directions, Counts(counts)).estimate
    assert np.linalg.eigvalsh(estimate.rho)[0, 0] < 0 < np.linalg.eigvalsh(estimate.fit)[0, 0]
    assert compute_cost(estimate.fit[0]) < compute_cost(minimize_over_states(compute_cost)) + 1e-3


def test_the_fit_to_means_weighs_them_by_their_errors():
    rng = np.random.default_rng(7)
    errors = rng.uniform(0.005, 0.05, 15)
    means = to_theta(np.outer(KET, KET.conj())).ravel()[1:] + errors * rng.standard_normal(15)
    estimate = estimate_from_means(means, errors, None)

    def compute_cost(rho):
        return ((to_theta(rho).ravel()[1:] - means) ** 2 / estimate.region.covariance[0].diagonal()).sum()

    np.testing.assert_allclose(estimate.fit[0], minimize_over_states(compute_cost), atol=1e-4)


def test_agreeing_shots_still_have_an_error():
    means = np.array([1.0] + [0.2] * 14)
    assert compute_mean_variances(means, np.sqrt((1 - means**2) / 5))[0] == pytest.approx(
        (1 - (5 / 9) ** 2) / 5
    )


def test_the_working_memory_does_not_grow_with_the_states():
    def measure_working_memory(states):
        counts = np.full((states, 36), 100.0)
        tracemalloc.start()
        rho = estimate_from_counts(SCHEMES["36"], Counts(counts), needs_errors=False).estimate.rho
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - rho.nbytes

    assert measure_working_memory(20_000) < 1.2 * measure_working_memory(2000)


@pytest.mark.parametrize(
    ("settings", "count", "cause"),
    [
        (SIXTEEN[:12], 9, "too few independent settings: these 12"),
        (ALL_SETTINGS[:16], 9, "too few independent"),
        (SIXTEEN, 0, "no counts"),
        (ALL_SETTINGS, 0, "no counts"),
    ],
)
def test_refusals(settings, count, cause):
    with pytest.raises(InputError, match=cause):
        estimate_from_counts(get_directions(settings), Counts(np.full((1, len(settings)), count)))
