import numpy as np
import pytest

import eprsteer
from eprsteer.experiment.checker.plan import load_plan
from eprsteer.experiment.waveplates import compute_plate_directions
from eprsteer.lab.read import ReadOptions


def test_the_template_is_the_plan(lab, planned):
    table = eprsteer.template(planned)
    assert list(table.columns[:7]) == ["setting", "outcome", "bx", "by", "bz", "plus", "minus"]
    assert table[["plus", "minus"]].isna().all(axis=None) and table.share[::3].sum() == pytest.approx(1)
    for party in "ab":
        passed = compute_plate_directions(table[f"{party}_qwp"].values, table[f"{party}_hwp"].values)
        assert np.allclose(passed, table[[party + axis for axis in "xyz"]], atol=1e-5)


def test_the_limits_of_a_plan_are_where_its_violation_ends(lab, ideal_planned):
    planned = ideal_planned
    plan = load_plan(planned.isel(state=0))
    alice, critical = plan.directions[plan.cells.setting], planned.plan_critical_efficiency.item()
    at_limit = lab.compute_probabilities(lab.make_werner_state(0.95), alice, plan.cells.directions, critical)
    assert np.einsum("c,cab,cab", plan.shares, at_limit, plan.balanced_scores) == pytest.approx(1)
    assert critical >= planned.critical_efficiency.sel(plan_m=3).item() > 1 / 3
    angle = planned.tolerated_misalignment.item()
    means = [
        lab.find_best_local_model(*plan.cells, plan.shares, plan.balanced_scores, each)[0]
        for each in (angle, 1.01 * angle)
    ]
    assert means[0] <= planned.plan_score.item() < means[1]


def test_a_plan_is_made_for_the_misalignment_that_the_test_applies(lab):
    """With 2° this state needs a hundred times the detections of an ideal laboratory."""
    planned = eprsteer.plan(lab.make_werner_state(0.615), 1, 3)
    tables = (eprsteer.simulated_counts(planned, planned.detections_90.item(), seed) for seed in range(10))
    assert sum(eprsteer.steering_test(table, planned).verdict.item() == "steerable" for table in tables) >= 7
    assert planned.tolerated_misalignment > 2 and "share" not in eprsteer.plan(
        lab.make_werner_state(0.6), 1, 3
    )


@pytest.mark.parametrize(
    ("p", "efficiency", "uncertainty", "verdict"),
    [
        (0.9, 0.6, 0, "steerable"),
        (0.9, 0.6, 0.045, "undecided"),
        (0.9, 0.3, 0, "undecided"),
        (0.4, 0.6, 0, "unsteerable"),
    ],
)
def test_a_plan_says_what_holds_at_its_efficiency(lab, tmp_path, p, efficiency, uncertainty, verdict):
    np.save(tmp_path / "rho.npy", lab.make_werner_state(p))
    sample = eprsteer.read_sample(tmp_path / "rho.npy", ReadOptions(uncertainty=uncertainty))
    planned = eprsteer.plan(sample, efficiency, 3, misalignment=0, detector_ratio=1)
    assert planned.plan_verdict == verdict and (planned.verdict == "steerable").all() == (p > 0.5)
    assert eprsteer.verify(planned.assign(plan_verdict=("state", ["steerable"]))).all() == (
        verdict == "steerable"
    )


def test_a_plan_beats_the_most_visible_settings_and_suits_either_party(lab):
    rho = 0.99 * np.outer(*[[0.95, 0, 0, 0.0975**0.5]] * 2) + 0.01 * np.diag([0, 1, 0, 0])
    planned = eprsteer.plan(rho, 0.7, 2, steerer="bob")
    swapped = eprsteer.plan(rho.reshape(2, 2, 2, 2).transpose(1, 0, 3, 2).reshape(4, 4), 0.7, 2)
    assert planned.detections.item() == pytest.approx(swapped.detections.item(), rel=0.02)
    assert planned.sizes["cell"] > 2  # one direction of Alice's for each setting would not do
    table = eprsteer.simulated_counts(planned, 3 * planned.detections_90.item(), seed=0)
    bob, alice = (table[[party + axis for axis in "xyz"]].values[::3] for party in "ba")
    truth = lab.compute_probabilities(
        rho.reshape(2, 2, 2, 2).transpose(1, 0, 3, 2).reshape(4, 4), bob, alice, 0.7
    )
    counts = table[["plus", "minus"]].values.reshape(-1, 3, 2)
    assert np.allclose(counts / counts.sum(axis=(1, 2), keepdims=True), truth, atol=0.05)
    result = eprsteer.steering_test(table, planned)
    assert result.verdict == "steerable" and result.attrs["steerer"] == "bob"


def test_no_plan_says_which_efficiency_would_do(lab):
    planned = eprsteer.plan(lab.make_werner_state(1), 0.3, 3)
    assert "detections" not in planned and eprsteer.verify(planned).all()
    assert planned.critical_efficiency.values[0] == pytest.approx([1 / 2, 1 / 3], abs=1e-4)
    with pytest.raises(eprsteer.InputError, match="no plan"):
        eprsteer.template(planned)


def test_twin_photons_need_a_few_hundred_detections(outside_data):
    path = outside_data / "lab" / "twin_photons.csv"
    assert eprsteer.plan(path, 0.62, misalignment=0, detector_ratio=1).detections < 200


@pytest.mark.parametrize(
    "name",
    [
        "score",
        "node_score",
        "misalignment",
        "detector_ratio",
        "share",
        "detections",
        "detections_90",
        "tolerated_misalignment",
        "plan_efficiency",
    ],
)
def test_verify_catches_an_edited_plan(planned, name):
    assert eprsteer.verify(planned).all()
    assert not eprsteer.verify(planned.assign({name: planned[name] * 1.01})).any()


@pytest.mark.parametrize("with_recipe", [True, False])
def test_verify_catches_an_edited_test(planned, tmp_path, with_recipe):
    table = eprsteer.simulated_counts(planned, 1200, seed=2)
    eprsteer.save(eprsteer.steering_test(table, planned if with_recipe else None, 2), tmp_path / "test.nc")
    result = eprsteer.load(tmp_path / "test.nc")
    assert eprsteer.verify(result).all() and result.p_value < 0.5
    edits = {
        "p_value": result.p_value / 2,
        "verdict": {"steerable": "undecided", "undecided": "steerable"}[result.verdict.item()],
        "counts": result.counts * 2,
        "score": result.score * 1.01,
        "node_score": result.node_score * 1.01,
        "local_bound": result.local_bound * 0.99,
        "misalignment": 5,
        "detector_ratio": 2,
        "fit_imbalance": result.fit_imbalance + 0.5,
        "fit": result.fit * [1, 2, 2, 2],
        "fair_sampling": True,
        "bound": 1,
    }
    for name, value in edits.items():
        assert not eprsteer.verify(result.assign({name: value})).any(), name
