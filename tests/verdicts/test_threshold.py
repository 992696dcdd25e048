import numpy as np
import pytest

import eprsteer

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2


def make_werner_state(p):
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def make_dephased_state(coherence):
    """Two settings steer it at every nonzero coherence, with g = √(1 + coherence²)."""
    return np.diag([0.5, 0, 0, 0.5]) + np.fliplr(np.diag([coherence, 0, 0, coherence])) / 2


def compute_revival_weight(t):
    return 0.45 + 0.5 * np.exp(-t / 0.1) + 0.3 * np.exp(-(((t - 0.525) / 0.012) ** 2))


@pytest.fixture(scope="module")
def revival():
    with pytest.warns(UserWarning, match="more than once"):
        return eprsteer.threshold(lambda t: make_werner_state(compute_revival_weight(t)), 0, 1, 3)


@pytest.mark.parametrize(("sign", "duration"), [(1, 20), (-1, 20), (1, 100)])
def test_the_bracket_stays_open_where_steering_only_becomes_too_weak_to_prove(tmp_path, sign, duration):
    with pytest.warns(UserWarning, match="is open"):
        result = eprsteer.threshold(
            lambda t: make_dephased_state(np.exp(-sign * t)), *sorted([0, duration * sign]), 2
        )
    finite_name, open_name = ("lower", "upper")[::sign]
    assert result[open_name] == sign * np.inf and 9 < sign * result[finite_name] < 11 and result.changes == 0
    eprsteer.save(result, tmp_path / "open.nc")
    assert eprsteer.verify(eprsteer.load(tmp_path / "open.nc")).all()
    closed = result.assign(lower=result.parameter[0].item(), upper=result.parameter[1].item())
    for forged in (closed, closed.assign(changes=1), result.assign(changes=1)):
        assert not eprsteer.verify(forged).any()


def test_a_separable_state_closes_the_bracket_though_its_visibility_is_exactly_1():
    result = eprsteer.threshold(lambda t: make_dephased_state(max(0, 0.6 - t)), 0, 1, 2)
    assert 0.599 < result.lower <= 0.6 <= result.upper < 0.601
    assert result.end_verdict.values.tolist() == ["steerable", "unsteerable"]
    assert eprsteer.verify(result).all()


def test_a_narrow_revival_is_found(revival):
    steers = compute_revival_weight(revival.parameter.values) > 3**-0.5
    assert revival.changes == 3 and steers.tolist() == [True, False, False, True, True, False]
    assert revival.upper - revival.lower < 1e-5
    assert eprsteer.verify(revival).all()


@pytest.mark.parametrize("changes", [0, 1, 2, 4])
def test_verify_checks_the_number_of_changes(revival, changes):
    assert not eprsteer.verify(revival.assign(changes=changes)).any()


def test_verify_rejects_an_end_without_a_local_model(revival):
    assert not eprsteer.verify(revival.assign(end_lower=revival.end_lower.clip(max=0.9999))).any()


def test_samples_within_the_margin_are_not_solved(monkeypatch):
    batch_sizes = []

    def record_batch_size(rho, *arguments, **options):
        batch_sizes.append(len(rho))
        return eprsteer.best_measurements(rho, *arguments, **options)

    monkeypatch.setattr("eprsteer.verdicts.threshold.best_measurements", record_batch_size)
    eprsteer.threshold(make_werner_state, 0, 1, 2)
    assert sum(batch_sizes) < 40
