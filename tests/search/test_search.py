"""The search against published values, with many settings and with loss; thresholds; all POVMs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer
from eprsteer.learn.catalogue import label_catalogue
from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.search.multistart import optimize_per_setting_count
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_states
from eprsteer.states.solids import PLATONIC
from eprsteer.study.ladders import SINGLET, make_bowles_state

PUBLISHED = pd.read_csv(Path(__file__).parents[2] / "resources" / "published_ladders.csv")
LAST_DIGIT = 1e-4


def make_werner_state(p):
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def test_the_singlet_meets_every_published_value():
    published = PUBLISHED.query("family == 'singlet'")["published"].to_numpy()
    computed = np.array(
        [
            1 / found.g[0]
            for found in optimize_per_setting_count(compute_canonical_form(SINGLET[None] + 0j), 18)
        ]
    )[1:]
    assert np.all(computed <= published + LAST_DIGIT) and np.all(np.diff(computed) < 0)
    # Bavaresco et al.'s lower bounds, and that for all measurements.
    assert np.all(computed[:4] >= [0.7071, 0.5755, 0.5437, 0.5283]) and computed[-1] > 0.5


@pytest.mark.parametrize(("m", "alpha"), PUBLISHED.query("family == 'bowles'")[["m", "published"]].to_numpy())
def test_bowles_family_steers_at_every_published_value(m, alpha):
    result = eprsteer.best_measurements(make_bowles_state(alpha + LAST_DIGIT), int(m))
    assert result.visibility.item() < 1 and eprsteer.verify(result).all()


def test_twelve_settings_steer_where_bob_cannot():
    assert eprsteer.best_measurements(make_bowles_state(0.5), 12).visibility.item() < 1


@pytest.mark.parametrize(("m", "efficiency"), [(2, 0.7), (3, 0.45), (4, 0.5), (6, 0.3), (10, 0.6)])
def test_with_loss_the_search_meets_the_platonic_sets(m, efficiency):
    rho = np.stack(
        [SINGLET, 0.95 * draw_states("rank1", 1, np.random.default_rng(m))[0] + 0.0125 * np.eye(4)]
    )
    best = eprsteer.best_measurements(rho, m, efficiency)
    assert np.all(best.visibility <= eprsteer.visibility(rho, PLATONIC[m], efficiency).upper + 1e-6)
    again = eprsteer.visibility(rho, best.directions.values, efficiency)
    assert np.all(again.lower <= best.visibility) and np.allclose(again.upper, best.visibility, atol=1e-5)
    assert eprsteer.verify(best).all()
    assert not eprsteer.verify(best.assign(visibility=best.visibility - 1e-3)).any()


@pytest.mark.parametrize("m", [2, 3, 5, 9])
def test_critical_efficiency_of_pure_states(m):
    result = eprsteer.critical_efficiency([[0.8, 0, 0, 0.6], [0, 0.1, 0.99**0.5, 0]], m)
    assert np.all(result.efficiency > 1 / m) and np.allclose(result.efficiency, 1 / m, atol=2e-5)
    assert eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(efficiency=result.efficiency - 1e-3)).any()


def test_critical_efficiency_is_where_the_visibility_crosses_one():
    result = eprsteer.critical_efficiency(np.stack([make_werner_state(0.9), make_werner_state(0.5)]), 3)
    critical, directions = result.efficiency.values, result.directions.values[0]
    assert critical[1] == np.inf and eprsteer.verify(result).all()
    assert eprsteer.visibility(make_werner_state(0.9), directions, critical[0] + 1e-4).upper < 1
    assert eprsteer.best_measurements(make_werner_state(0.9), 3, critical[0] - 1e-4).visibility >= 1


def test_critical_efficiency_of_a_measured_state(outside_data):
    linear = eprsteer.read_sample(outside_data / "lab" / "twin_photons.csv").rho
    nearest = eprsteer.classify(linear, 0).rho.values @ [1, 1j]
    for m, known in ((2, 0.508), (3, 0.345)):
        assert known - 0.003 < eprsteer.critical_efficiency(nearest, m).efficiency.item() <= known


def test_the_catalogue_labels_with_loss():
    rho = np.stack([make_werner_state(p) for p in (0.4, 0.65, 0.75)]) + 0j
    result = label_catalogue(compute_best_visibilities(rho, [2, 3], 1, 8, 2 / 3), True, 2 / 3)
    assert result.label.values.tolist() == [[-1, -1], [0, 0], [0, 1]]
    assert result.visibility.values[2, 1] == pytest.approx(0.5**0.5 / 0.75, abs=1e-5)
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize(
    ("m", "truth", "width"), [(2, 0.5**0.5, 1e-5), (3, 3**-0.5, 1e-5), (None, 0.5, 5e-3)]
)
def test_threshold_of_werner_states(m, truth, width):
    result = eprsteer.threshold(make_werner_state, 0, 1, m)
    assert result.lower - 1e-6 <= truth <= result.upper and result.upper - result.lower < width
    assert result.changes == 1 and eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(upper=result.upper - 0.01)).all()


def test_threshold_where_steering_stops():
    result = eprsteer.threshold(lambda noise: make_werner_state(1 - noise), 0, 1, 2)
    assert result.lower.item() == pytest.approx(1 - 0.5**0.5, abs=1e-5) and result.end_upper[0] < 1


def test_threshold_says_when_steering_starts_twice():
    with pytest.warns(UserWarning, match="more than once"):
        result = eprsteer.threshold(lambda t: make_werner_state(np.sin(t) ** 2), 0, 5, 2)
    assert result.changes == 3 and result.upper.item() == pytest.approx(np.arcsin(0.5**0.25), abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((make_werner_state, 0, 0.5, 2), "not found to steer"),
        ((make_werner_state, 0.9, 1, 2), "steers everywhere"),
        ((make_werner_state, 0, 2, 2), r"family\(1.1\)"),
        ((make_werner_state, 1, 0), "low < high"),
        ((make_werner_state, 0, 1, 33), "from 1 to 32"),
    ],
)
def test_threshold_names_what_is_wrong(arguments, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.threshold(*arguments)


def test_unsteerable_for_all_povms():
    """Werner states have R = 1/2p, which is √(3/2) at p = 0.408. Up to 1/3 they are separable."""
    result = eprsteer.classify(np.stack([make_werner_state(p) for p in (0.3, 0.4, 0.41, 0.49, 0.6)]), 0)
    assert result.all_povms.values.tolist() == [True, True, False, False, False]
    assert eprsteer.verify(result).all()
    assert eprsteer.verify(result.assign(all_povms=result.all_povms | True)).tolist() == [1, 1, 0, 0, 0]


def test_all_povms_allows_for_the_error():
    result = eprsteer.classify(make_werner_state(0.4), 0.005)
    assert result.verdict.item() == "unsteerable" and not result.all_povms.item()
