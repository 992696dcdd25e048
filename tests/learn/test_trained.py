"""Features and trained classifiers, as a user calls them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eprsteer
from eprsteer.formats.ren import read_ren
from eprsteer.learn.models import svm
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_states

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/format-1"
SVM = RELEASED / "svm-F2-m2-seed0.nc"
STATES = draw_states("rank3", 64, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("model", "steerable"), [("svm", [2, 15, 19, 31, 36, 37, 44]), ("mlp", [2, 15, 19, 31, 36, 37, 44, 62])]
)
def test_released_models_predict_as_release_0_1_0_did(model, steerable):
    result = eprsteer.predict(STATES, model=RELEASED / f"{model}-F2-m2-seed0.nc")
    assert np.flatnonzero(result.steerable).tolist() == np.flatnonzero(result.score > 0).tolist() == steerable
    assert (result.m, result.model, result.feature) == (2, model, "F2")


def test_bob_steers_the_swapped_state():
    swapped = swap_qubits(STATES)
    assert eprsteer.features(swapped, "F1", steerer="bob").equals(eprsteer.features(STATES, "F1"))
    assert eprsteer.predict(swapped, steerer="bob", model=SVM).equals(eprsteer.predict(STATES, model=SVM))


def test_f1_is_ren_and_chens_row_and_its_matrix_is_the_state():
    path = ROOT / "resources/examples/ren/F1/2-positive-mixed-15features.txt"
    rho = read_ren(path)[0]
    np.testing.assert_allclose(eprsteer.features(rho, "F1"), np.loadtxt(path)[:, 1:])
    matrix = eprsteer.features(rho, "F1", matrix=True).values
    np.testing.assert_array_equal(matrix[:, 0] + 1j * matrix[:, 1], rho)


@pytest.mark.parametrize(
    ("rho", "name", "cause"),
    [(STATES, "F3", "choose from F1, "), (STATES, "canonical", "no feature"), (np.eye(4), "F1", "trace 4")],
)
def test_bad_features_are_named(rho, name, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.features(rho, name)


def test_other_files_are_no_models(tmp_path):
    eprsteer.save(eprsteer.predict(STATES), tmp_path / "result.nc")
    trained = eprsteer.load(SVM)
    origin = json.loads(trained.provenance)
    origin["wildcards"]["model"] = "forest"
    eprsteer.save(trained.assign_attrs(provenance=json.dumps(origin)), tmp_path / "forest.nc")
    for name, cause in {"result": "not a trained model", "lost": "cannot read", "forest": "'forest'"}.items():
        with pytest.raises(eprsteer.InputError, match=cause):
            eprsteer.predict(STATES, model=tmp_path / f"{name}.nc")


def test_a_model_that_only_decides_scores_one_or_zero(monkeypatch):
    predicted = eprsteer.predict(STATES, model=SVM).steerable.values
    monkeypatch.setattr(svm, "decide", lambda model, x: predicted[None, : len(x)])
    monkeypatch.delattr(svm, "score")
    monkeypatch.delattr(svm, "compute_outputs")
    np.testing.assert_array_equal(eprsteer.predict(STATES, model=SVM).score, 1.0 * predicted)


def test_scoring_imports_no_slow_library():
    code = "import sys, eprsteer.learn.scores, eprsteer.learn.protocols\n"
    code += "from eprsteer.learn.models import cnn, mlp, svm\n"
    code += "print(*{'torch', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
