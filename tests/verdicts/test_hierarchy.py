"""`classify_hierarchy` against closed forms."""

from pathlib import Path

import numpy as np
import pytest

import eprsteer
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_states

EXAMPLES = Path(__file__).parents[2] / "resources" / "examples"
SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2


def make_werner_states(p):
    p = np.asarray(p)[..., None, None]
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def test_werner_states_have_the_known_levels_and_measures():
    p = np.array([0, 1 / 3, 0.334, 0.48, 0.52, 0.707, 0.7072, 1])
    result = eprsteer.classify_hierarchy(make_werner_states(p))
    expected = np.repeat(["separable", "unsteerable", "two_way", "chsh"], 2)
    assert result.level.values.tolist() == expected.tolist()
    assert np.allclose(result.concurrence, ((3 * p - 1) / 2).clip(0))
    assert np.allclose(result.negativity, ((3 * p - 1) / 4).clip(0))
    assert np.allclose(result.chsh, 8**0.5 * p) and np.allclose(result.detected_chsh, result.chsh)
    assert eprsteer.verify(result).all()


def test_a_one_way_state_names_the_party_that_steers():
    ket = np.array([np.cos(0.25), 0, 0, np.sin(0.25)])
    rho = 0.6 * np.outer(ket, ket) + 0.4 * np.kron(np.diag(ket[[0, 3]] ** 2), np.eye(2) / 2)
    result = eprsteer.classify_hierarchy([rho, swap_qubits(rho)])
    assert result.level.values.tolist() == ["one_way"] * 2
    assert result.verdict.sel(steerer="bob").values.tolist() == ["steerable", "unsteerable"]
    assert eprsteer.verify(result.isel(state=0, steerer=[1, 0])).all()
    with pytest.raises(eprsteer.InputError, match="both steering parties"):
        eprsteer.verify(result.sel(steerer="bob"))


def test_separable_states_of_low_rank_are_separable():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2, 60, 3, 2, 2)) @ [1, 1j]
    kets = np.einsum("nki,nkj->nkij", *factors).reshape(60, 3, 4) * np.tile(np.tri(3), (20, 1))[..., None]
    rho = kets.mT @ kets.conj()
    result = eprsteer.classify_hierarchy(rho / np.trace(rho, axis1=1, axis2=2)[:, None, None])
    assert (result.level == "separable").all() and eprsteer.verify(result).all()


def test_random_states_agree_with_classify_and_the_closed_forms():
    rho = draw_states("bures", 30, np.random.default_rng(1))
    result = eprsteer.classify_hierarchy(rho)
    for party in ("alice", "bob"):
        expected = eprsteer.classify(rho, steerer=party).verdict.values
        assert (result.verdict.sel(steerer=party).values == expected).all()
    assert ((result.level == "separable") == (result.concurrence == 0)).all()
    assert ((result.level == "chsh") == (result.chsh > 2)).all()
    assert len(result.to_dataframe()) == 60 and eprsteer.verify(eprsteer.joined([result, result])).all()


def test_a_level_holds_for_all_states_within_the_errors():
    result = eprsteer.classify_hierarchy(make_werner_states([0.2, 0.33, 0.337, 0.71, 0.8]), uncertainty=0.002)
    assert result.level.values.tolist() == ["separable", "undecided", "undecided", "two_way", "chsh"]
    assert eprsteer.verify(result).all()
    for index, level in [(1, "separable"), (2, "unsteerable"), (3, "chsh")]:
        edited = result.copy(deep=True)
        edited.level[index] = level
        assert np.flatnonzero(~eprsteer.verify(edited)).tolist() == [index]


def test_a_rounded_product_state_is_not_entangled():
    ket = np.kron([0.83, 0.5578], [0.39, 0.9208])
    assert eprsteer.classify_hierarchy(np.outer(ket, ket).round(2)).entangled.item() == "undecided"


def test_a_file_has_the_verdicts_of_classify_and_survives_saving(tmp_path):
    result = eprsteer.classify_hierarchy(EXAMPLES / "counts.csv")
    assert (
        result.verdict.sel(steerer="alice").item()
        == eprsteer.classify(EXAMPLES / "counts.csv").verdict.item()
    )
    assert result.uncertainty.item() > 0
    eprsteer.save(result, tmp_path / "result.nc")
    assert eprsteer.verify(eprsteer.load(tmp_path / "result.nc")).all()


def test_each_party_steers_with_its_own_efficiency():
    """A Werner state steers above p = 1 − ε/2, and this one violates CHSH only without loss."""
    rho = make_werner_states(0.8)
    for efficiency, expected in [
        ((0.2, 1), ["unsteerable", "steerable"]),
        ((0.9, 0.2), ["steerable", "unsteerable"]),
    ]:
        result = eprsteer.classify_hierarchy(rho, efficiency)
        assert result.verdict.values[0].tolist() == expected and result.level.item() == "one_way"
        assert result.detected_chsh.item() <= 2 < result.chsh.item()
        assert eprsteer.verify(result).all()
        assert not eprsteer.verify(result.assign(efficiency=result.efficiency * 0 + 1)).any()


@pytest.mark.parametrize(
    ("theta", "efficiency", "expected"),
    [
        (np.pi / 4, (0.825, 0.825), "two_way"),  # the limit is 2(√2 − 1) = 0.828
        (np.pi / 4, (0.832, 0.832), "chsh"),
        (np.pi / 4, (1, 0.7), "two_way"),  # and 1/√2 with one perfect detector
        (np.pi / 4, (1, 0.71), "chsh"),
        (0.2, (0.72, 0.72), "chsh"),  # Eberhard: weak entanglement tolerates efficiencies down to 2/3
        (0.2, (0.66, 0.66), "two_way"),
    ],
)
def test_chsh_needs_the_known_detection_efficiencies(theta, efficiency, expected):
    result = eprsteer.classify_hierarchy([np.cos(theta), 0, 0, np.sin(theta)], efficiency)
    assert result.level.item() == expected and eprsteer.verify(result).all()


@pytest.mark.parametrize("efficiency", [0.5, (1, 0), (1, 1, 1), "ab", (1, [1, 1])])
def test_a_bad_efficiency_is_refused(efficiency):
    with pytest.raises(eprsteer.InputError, match="efficiency must be"):
        eprsteer.classify_hierarchy(SINGLET, efficiency)


def test_states_that_meet_the_criterion_of_bowles_et_al_are_one_way():
    """Alice is nearly pure, so the critical radius exceeds 1 by less than 10⁻⁴."""
    result = eprsteer.classify_hierarchy(eprsteer.make_state("bowles", p=[0.86, 0.95], theta=[0.016, 0.001]))
    assert (result.level == "one_way").all() and eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(lower=result.lower * (1 + 1e-6))).any()
