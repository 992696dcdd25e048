"""A user's models, features, data sets and families, without the workflow."""

import json
import shutil
import sys

import numpy as np
import pytest

import eprsteer
from eprsteer.learn.assembly import build_dataset, build_families
from eprsteer.learn.folds import TEST_FOLD
from eprsteer.learn.models import svm
from eprsteer.learn.protocols import compute_feature, load_model, select_input
from eprsteer.learn.references import normalize_reference
from eprsteer.results.netcdf import extract_states
from eprsteer.states.ensembles import draw_states
from eprsteer.study.locations import WORKFLOW

STATES = draw_states("rank2", 100, np.random.default_rng(0))
HEADER = "import numpy as np\nimport eprsteer\nfrom shutil import rmtree\n"


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    shutil.copy(WORKFLOW / "resources/examples/extensions/my_study.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def define_function(tmp_path):
    def write_file(body, parameters="argument"):
        (tmp_path / "mine.py").write_text(f"{HEADER}def compute({parameters}):\n    {body}")
        return "mine.py:compute"

    return write_file


@pytest.fixture
def save_model(tmp_path):
    """Saves a one-neighbor model that memorizes the states, as the rule `train_model` would."""

    def save(**attributes):
        feature = "my_study.py:compute_singular_values"
        x, y = eprsteer.features(STATES, feature).values, np.arange(100) % 2 == 0
        trained = load_model("my_study.py:Nearest").fit(x, y, [np.arange(100)], {"k": 1}, None)
        wildcards = {"model": "nearest", "feature": "singular", "dataset": "mine", "m": "2"}
        provenance = json.dumps({"rule": "train_model", "wildcards": wildcards})
        attributes = {"estimator": "my_study.py:Nearest", "feature_function": feature} | attributes
        eprsteer.save(trained.assign_attrs(attributes, provenance=provenance), tmp_path / "model.nc")
        return tmp_path / "model.nc"

    return save


def test_import_paths_take_a_dot_or_a_colon():
    for separator in ".:":
        assert normalize_reference(f"sklearn.svm{separator}SVC") == "sklearn.svm:SVC"
    assert normalize_reference("eprsteer.learn.models.svm") == "eprsteer.learn.models.svm"


def test_a_model_runs_only_the_code_that_the_caller_names(save_model, tmp_path):
    model, original = save_model(), tmp_path / "my_study.py"
    (tmp_path / "moved").mkdir()
    moved = original.rename(tmp_path / "moved/my_study.py")
    original.write_text("open('executed', 'w').close()")
    for code in (None, "other.py"):
        with pytest.raises(eprsteer.InputError, match=r"model 'nearest' needs the code in my_study\.py"):
            eprsteer.predict(STATES, model=model, code=code)
    result = eprsteer.predict(STATES, model=model, code=moved)
    assert result.steerable.values.tolist() == [True, False] * 50 and not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"estimator": "eprsteer.learn.networks"}, "needs the code in eprsteer.learn.networks"),
        ({"feature_function": "numpy:abs"}, "feature 'singular' needs the code in numpy"),
        ({"feature_function": "my_study.py:KDTree"}, "does not define KDTree"),
    ],
)
def test_a_model_file_cannot_select_other_code(save_model, attributes, message):
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.predict(STATES, model=save_model(**attributes), code="my_study.py")


def test_a_feature_may_return_only_vectors():
    reference = "my_study.py:compute_singular_values"
    np.testing.assert_allclose(
        eprsteer.features(np.diag([0.5, 0, 0, 0.5]), reference), [[1, 0, 0]], atol=1e-15
    )
    with pytest.raises(eprsteer.InputError, match="returns only vectors"):
        select_input(load_model("eprsteer.learn.models.cnn"), compute_feature(reference, STATES, None))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return np.ones(len(argument))", r"vectors \(100, k\).*got \(100,\)"),
        ("return np.ones((100, 2)), np.ones((100, 4, 4))", r"got \(100, 2\) and \(100, 4, 4\)"),
        ("return argument[:, 0]", "finite real"),
        ("return np.full((100, 2), np.nan)", "finite real"),
    ],
)
def test_invalid_features_are_named(define_function, body, message):
    with pytest.raises(eprsteer.InputError, match=rf"mine\.py:compute must return .*{message}"):
        eprsteer.features(STATES, define_function(body))


def test_a_whole_file_can_be_a_model(tmp_path):
    shutil.copy(svm.__file__, tmp_path / "my_svm.py")
    model, trained = (
        load_model("my_svm.py"),
        eprsteer.load(WORKFLOW / "tests/released/format-1/svm-F2-m2-seed0.nc"),
    )
    x = eprsteer.features(STATES, "F2").values
    np.testing.assert_array_equal(model.decide(trained, x), svm.decide(trained, x))


def test_an_object_without_the_model_protocol_is_named():
    with pytest.raises(eprsteer.InputError, match="must have fit, decide, and an INPUT"):
        load_model("my_study.py")


@pytest.fixture
def build_own_dataset(define_function):
    def build(expression, rows_per_class=25):
        body = f"label = eprsteer.best_measurements(rho, m).visibility.values < 1; return {expression}"
        reference = define_function(body, "m, rho")
        return build_dataset(
            reference, 2, rows_per_class, rows_per_class, np.random.default_rng(0), {"rho": STATES}
        )

    return build


def test_no_state_of_a_dataset_is_in_both_training_and_test(build_own_dataset):
    dataset = build_own_dataset("np.tile(rho, (5, 1, 1)), np.tile(label, 5)")
    keys = np.array([hash(matrix.tobytes()) for matrix in extract_states(dataset)])
    is_test = dataset.fold.values == TEST_FOLD
    assert len(keys) == 50 and is_test.sum() == 10 and not {*keys[is_test]} & {*keys[~is_test]}
    assert (
        dataset.steerable == (eprsteer.best_measurements(extract_states(dataset), 2).visibility < 1)
    ).all()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("rho", "a pair of states and labels"),
        ("2 * rho, label", "trace 2"),
        ("rho, 1 - 2 * label", "must return booleans"),
        ("rho, ~label", "opposite sign convention"),
        ("rho[:8], label[:8]", "needs 5 distinct states"),
    ],
)
def test_invalid_datasets_are_named(build_own_dataset, expression, message):
    with pytest.raises(eprsteer.InputError, match=rf"mine\.py:compute.*{message}"):
        build_own_dataset(expression)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("{2: [1]}", "a dict with keys"),
        ("{('random', 2): [1]}", "so has the data sets"),
        ("{('dephased', 3): [1]}", "so has first"),
        ("{('test', 9): [1]}", "expected m in"),
        ("{('test', 2): [1, 1]}", "1 values"),
        ("{('test', 2): [-1]}", "of 1, 0 or NaN"),
        ("{('test', 2): [np.nan]}", "not all NaN"),
    ],
)
def test_invalid_families_are_named(define_function, truth, message):
    references = {
        "first": "my_study.py:make_dephased_family",
        "second": define_function(f"return np.eye(4) / 4, {truth}"),
    }
    with pytest.raises(eprsteer.InputError, match=f"family second.*{message}"):
        build_families(references, 5, dict.fromkeys(references))


def test_a_bare_truth_is_a_test_at_every_setting_count(define_function):
    families = build_families({"mixed": define_function("return np.eye(4) / 4, [False]")}, 1, {"mixed": None})
    assert families.m.values.tolist() == list(range(2, 9)) and set(families.test.values) == {"mixed"}
    assert not families.truth.any()


def test_components_have_names(define_function):
    named = eprsteer.features(
        STATES, define_function("return {'p': argument[:, 0, 0].real, 'one': np.ones(100)}")
    )
    np.testing.assert_array_equal(named.sel(component="p"), STATES[:, 0, 0].real)
    unnamed = eprsteer.features(STATES, "my_study.py:compute_singular_values")
    assert unnamed.component.values.tolist() == ["x0", "x1", "x2"]
    assert eprsteer.features(STATES, "F2").component.values.tolist() == ["a1", "a2", "a3", "t1", "t2", "t3"]
