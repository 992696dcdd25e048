import numpy as np
import pandas as pd
import pytest

import eprsteer
from eprsteer.formats.ren import convert_ren_features, read_ren
from eprsteer.learn import features
from eprsteer.learn.catalogue import LABELS, label_catalogue
from eprsteer.learn.datasets import generate_dataset
from eprsteer.learn.folds import split_dataset
from eprsteer.learn.label_validation import validate_labels
from eprsteer.learn.labels import (
    BACKENDS,
    compute_best_visibilities,
    label_by_best_settings,
    label_by_random_settings,
)
from eprsteer.results.netcdf import extract_states
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import build_diagonal_states
from eprsteer.study.cross_check import cross_check_labels


def test_protocol_labels_are_proved_and_best_measurements_find_more():
    rng = np.random.default_rng(0)
    rho = draw_states("ginibre", 3000, rng)
    protocol, best = label_by_random_settings(rho, 3, 100, rng), label_by_best_settings(rho, 3, 1, 8)
    np.testing.assert_array_equal(protocol.steerable, eprsteer.visibility(rho, protocol.directions).upper < 1)
    assert np.all(best.steerable[protocol.steerable])
    assert 0.75 < protocol.steerable.sum() / best.steerable.sum() < 0.98
    assert eprsteer.verify(best).all()


def test_both_backends_give_the_same_labels():
    rho = draw_states("rank2", 20, np.random.default_rng(1))
    actual, expected = (
        label_by_random_settings(rho, 2, 3, np.random.default_rng(2), each).steerable
        for each in BACKENDS.values()
    )
    assert 0 < actual.sum() < 20 and actual.equals(expected)


def test_data_set_is_balanced_in_every_fold():
    rng = np.random.default_rng(3)
    data = split_dataset(generate_dataset(2, 50, rng, trials=10), 25)
    assert data.steerable.groupby(data.fold).sum().values.tolist() == [5] * 5 and data.sizes["state"] == 50
    with pytest.raises(eprsteer.InputError, match="only 25 rows"):
        split_dataset(data, 30)
    with pytest.raises(eprsteer.InputError, match="fewer than 1 states of one class"):
        generate_dataset(2, 1, rng, ensemble="rank1", labels="best", boundary_effort=1)


def test_cross_check_fails_on_a_wrong_label_or_value():
    rng = np.random.default_rng(4)
    data = label_by_random_settings(draw_states("rank2", 20, rng), 2, 10, rng)
    assert len(cross_check_labels(data, 4, 1e-3, rng)) == 4
    for wrong in (data.assign(steerable=~data.steerable), data.assign(visibility=data.visibility * 1.01)):
        with pytest.raises(eprsteer.InputError, match="disagrees"):
            cross_check_labels(wrong, 4, 1e-3, rng)


def test_label_validation_accepts_weak_labels_and_names_the_cause_of_wrong_ones():
    rng = np.random.default_rng(6)
    rho = draw_states("rank2", 300, rng)
    states = label_by_random_settings(rho, 3, 3, rng)
    steerable = states.steerable.values
    validate_labels(states.assign(steerable=("state", steerable)), 3, "mine", "true")
    for labels, cause in (
        (~steerable, "opposite sign"),
        (rng.permutation(steerable), "belong to these states"),
    ):
        with pytest.raises(eprsteer.InputError, match=f"labels of mine contradict the solver.*{cause}"):
            validate_labels(states.assign(steerable=("state", labels)), 3, "mine", "true")


def test_catalogue_keeps_proved_apart_from_none_found():
    werner = build_diagonal_states(0, -np.array([0.2, 0.45, 0.53, 0.6, 0.8])[:, None] * np.ones(3))
    sample = compute_best_visibilities(werner, [2, 3], 1, 8)
    proved, none, steerable = (LABELS[name] for name in ("proved_unsteerable", "none_found", "steerable"))
    result = label_catalogue(sample, prove=True)
    assert result.label.values.tolist() == [
        [proved] * 2,
        [proved] * 2,
        [none] * 2,
        [none, steerable],
        [steerable] * 2,
    ]
    assert eprsteer.verify(result).all()
    assert proved not in label_catalogue(sample, prove=False).label


def test_features_hold_the_state_or_an_equivalent_one():
    rng = np.random.default_rng(5)
    rho = draw_states("ginibre", 20, rng)
    columns, matrix = features.compute_f1(rho)
    vector = pd.DataFrame(columns).to_numpy()
    assert (columns["im_rho42"] == rho[:, 3, 1].imag).all()
    np.testing.assert_allclose(
        [convert_ren_features(vector), matrix[:, 0] + 1j * matrix[:, 1]], [rho, rho], atol=1e-15
    )
    scrambled, matrix = features.compute_f2_scrambled(rho, rng)
    six, scrambled = pd.DataFrame(features.compute_f2(rho)[0]), pd.DataFrame(scrambled)
    form = compute_canonical_form(matrix[:, 0] + 1j * matrix[:, 1])
    np.testing.assert_allclose(np.hstack([form.a, form.t]), six, atol=1e-12)
    assert not np.allclose(six, scrambled)
    unshuffled, shuffled = (
        each(rho)[1].reshape(20, 32) for each in (features.compute_f1, features.compute_f1_shuffled)
    )
    assert sorted(map(tuple, unshuffled.T)) == sorted(map(tuple, shuffled.T)) and not np.allclose(
        unshuffled, shuffled
    )


@pytest.mark.parametrize(("m", "wrong"), [(2, 40), (3, 83), (4, 145)])
def test_audit_confirms_rens_steerable_labels_and_finds_wrong_ones(outside_data, m, wrong):
    files = (outside_data / f"ren/F1/{m}-{kind}-mixed-15features.txt" for kind in ("negtive", "positive"))
    steerable, negative = (label_by_best_settings(read_ren(path)[0], m, 0.25, 6) for path in files)
    assert steerable.steerable.all() and negative.steerable.sum() >= wrong
    assert eprsteer.verify(negative).all() and len(extract_states(negative)) == 5000


def test_no_proof_is_tried_within_the_gap():
    werner = build_diagonal_states(0, -np.array([0.6, 0.705])[:, None] * np.ones(3))
    labels = label_by_best_settings(werner, 2, 1, 1, prove=True, min_gap=0.01)
    assert (labels.lower >= 1).values.tolist() == [True, False] and not labels.steerable.any()
