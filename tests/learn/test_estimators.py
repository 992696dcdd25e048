"""scikit-learn estimators, torch modules and skorch nets as models: training, storage and what loading may run."""

import json
import subprocess
import sys

import numpy as np
import pytest
import skops.io
import xarray as xr
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import eprsteer
from eprsteer.learn.estimators.persistence import deserialize_estimator, serialize_estimator
from eprsteer.learn.inference import apply_model
from eprsteer.learn.protocols import load_model
from eprsteer.learn.references import iterate_references
from eprsteer.learn.rows import RowReader
from eprsteer.states.ensembles import draw_states
from eprsteer.states.measures import compute_chsh

STATES = draw_states("rank2", 300, np.random.default_rng(0))
STATES = STATES[np.argsort(compute_chsh(STATES))]  # sorted by class, as the study's rows are
X = eprsteer.features(STATES, "F2").values
Y = np.arange(300) >= 150
TRAINING = {"epochs": 15, "batch_size": 32, "learning_rate": 0.02, "weight_decay": 0.0}
CODE = """
import numpy as np
import torch
from shutil import rmtree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import nn


def square_inputs(x):
    return x * x


pipeline = make_pipeline(FunctionTransformer(square_inputs), StandardScaler(), LogisticRegression())


def make_anonymous():
    return make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())


class Centroids:
    def fit(self, x, y):
        self.centroids = np.array([x[y == k].mean(axis=0) for k in (0, 1)])

    def predict(self, x):
        return np.linalg.norm(x[:, None] - self.centroids, axis=2).argmin(axis=1)


class Net(nn.Module):
    def __init__(self, feature_count=6, outputs=2):
        super().__init__()
        self.first, self.last = nn.Linear(feature_count, 16), nn.LazyLinear(outputs)
        self.norm, self.activation, self.unused = nn.BatchNorm1d(16), torch.tanh, nn.Linear(1, 1)

    def forward(self, x):
        return self.last(self.activation(self.norm(self.first(x))))


def make_sequential(feature_count, class_count):
    return nn.Sequential(nn.Linear(feature_count, 16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, class_count))


def make_skorch_pipeline():
    module = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2), nn.Softmax(dim=1))
    return make_pipeline(StandardScaler(), NeuralNetClassifier(module, lr=0.2, batch_size=16, verbose=0))


def make_skorch_binary():
    return make_pipeline(StandardScaler(), NeuralNetBinaryClassifier(nn.Linear(6, 1), lr=0.5, verbose=0))


class Wrapper(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.device_, self.net_ = torch.device("cpu"), nn.Linear(6, 2)
        self.optimizer_ = torch.optim.SGD(self.net_.parameters(), 1.0)
        for _ in range(200):
            self.optimizer_.zero_grad()
            nn.functional.cross_entropy(self.net_(torch.tensor(x).float()), torch.tensor(y)).backward()
            self.optimizer_.step()

    def predict(self, x):
        return self.net_(torch.tensor(x, device=self.device_).float()).argmax(dim=1).numpy()
"""
SCALER = "sklearn.preprocessing.StandardScaler"
TREE = {"estimator": "sklearn.tree.DecisionTreeClassifier", "params": {"max_depth": 3}}
LIBRARY_MODELS = [
    ("sklearn.ensemble:RandomForestClassifier", {"n_estimators": 3}),
    ("sklearn.ensemble:HistGradientBoostingClassifier", {"max_iter": 5}),
    ("sklearn.ensemble:GradientBoostingClassifier", {"n_estimators": 5}),
    ("sklearn.neighbors:KNeighborsClassifier", {}),
    ("sklearn.neural_network:MLPClassifier", {"hidden_layer_sizes": [8], "learning_rate_init": 0.05}),
    ("sklearn.calibration:CalibratedClassifierCV", {"estimator": "sklearn.svm.LinearSVC"}),
    ("sklearn.pipeline:Pipeline", {"steps": [["scale", SCALER], ["fit", "sklearn.svm.SVC"]]}),
    (
        "sklearn.model_selection:GridSearchCV",
        {"estimator": TREE, "param_grid": {"min_samples_leaf": [1, 5]}, "scoring": "f1"},
    ),
]
SKORCH = {"module": "mine.py:Net", "criterion": "torch.nn.CrossEntropyLoss", "lr": 0.2, "batch_size": 32}
OWN_MODELS = [
    *((f"mine.py:{name}", {}) for name in ("pipeline", "Centroids", "Net", "make_sequential", "Wrapper")),
    *((f"mine.py:make_skorch_{name}", {}) for name in ("pipeline", "binary")),
    ("mine.py:Net", {"outputs": 1}),
    ("skorch:NeuralNetClassifier", SKORCH),
]


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def train_model(reference, params, seed=0, x=X, y=Y, passes=None):
    """Train and save a model as the rule `train_model` does."""
    code = [reference, *iterate_references(params)]
    class_count = int(y.max()) + 1
    settings = TRAINING | {"class_count": class_count, "entry": {"params": params, "passes": passes}}
    trained = load_model(reference, code).fit(
        x, y, [np.arange(len(y))], settings, np.random.default_rng(seed)
    )
    wildcards = {"model": "mine", "feature": "F2", "dataset": "generated", "m": "2"}
    trained = trained.assign_attrs(
        code="\n".join(code),
        task="steering" if class_count == 2 else "hierarchy",
        provenance=json.dumps({"rule": "train_model", "wildcards": wildcards}),
    )
    eprsteer.save(trained, "model.nc")
    return trained


def assert_learned(result):
    assert np.mean(result.steerable.values == Y) > 0.75
    assert ((result.score > 0) == result.steerable).all()


@pytest.mark.parametrize(("reference", "params"), LIBRARY_MODELS)
def test_a_library_estimator_learns_and_needs_no_code(reference, params):
    train_model(reference, params)
    assert_learned(eprsteer.predict(STATES, model="model.nc"))


@pytest.mark.parametrize(("reference", "params"), OWN_MODELS)
def test_an_own_estimator_learns_and_is_refused_without_its_code(reference, params):
    train_model(reference, params)
    with pytest.raises(eprsteer.InputError, match=r"'mine' needs the code in mine\.py"):
        eprsteer.predict(STATES, model="model.nc")
    assert_learned(eprsteer.predict(STATES, model="model.nc", code="mine.py"))


def test_a_stored_estimator_gives_scikit_learns_own_probabilities():
    reference = "sklearn.naive_bayes:GaussianNB"
    from sklearn.naive_bayes import GaussianNB

    levels = np.array([0, 2, 3])[np.arange(300) // 100]  # two classes are absent
    features = xr.Dataset({"vector": (("state", "component"), X)})
    result = apply_model({"model": reference}, train_model(reference, {}, y=levels), features)
    expected = GaussianNB().fit(X, levels)
    np.testing.assert_allclose(result.probability[:, [0, 2, 3]], expected.predict_proba(X), atol=1e-12)
    assert not result.probability[:, [1, 4]].any()
    names = np.array(["separable", "", "one_way", "two_way"])[expected.predict(X)]
    assert eprsteer.predict(STATES, model="model.nc").level.values.tolist() == names.tolist()


@pytest.mark.parametrize(("reference", "params"), [LIBRARY_MODELS[0], ("mine.py:make_sequential", {})])
def test_a_seed_repeats_the_file_and_another_changes_the_model(reference, params):
    first, second = (train_model(reference, params) for _ in range(2))
    assert first.identical(second)
    score = eprsteer.predict(STATES, model="model.nc", code="mine.py").score
    train_model(reference, params, seed=1)
    assert not score.equals(eprsteer.predict(STATES, model="model.nc", code="mine.py").score)


@pytest.mark.parametrize(
    ("reference", "passes"), [("sklearn.linear_model:SGDClassifier", 20), ("mine.py:make_sequential", None)]
)
def test_a_streaming_model_reads_one_chunk_at_a_time(reference, passes):
    sizes = []

    class RecordingReader(RowReader):
        def __getitem__(self, indices):
            sizes.append(indices.size)
            return super().__getitem__(indices)

    train_model(reference, {}, x=RecordingReader(xr.DataArray(X), np.arange(300), 160), passes=passes)
    assert max(sizes) <= 160
    assert_learned(eprsteer.predict(STATES, model="model.nc", code="mine.py"))


@pytest.mark.parametrize(
    ("reference", "params", "passes", "message"),
    [
        ("sklearn.svm:SVC", {"gama": 1}, None, "unexpected keyword argument 'gama'"),
        ("sklearn.svm:SVC", {"C": -1}, None, "'C' parameter"),
        ("sklearn.svm:SVC", {}, 2, "partial_fit.*Remove `passes`"),
        ("sklearn.linear_model:Ridge", {}, None, "Use a classifier"),
        ("sklearn.preprocessing:StandardScaler", {}, None, "with the method predict"),
        ("mine.py:make_anonymous", {}, None, r"mine\.py:<lambda>.*top-level"),
        ("mine.py:Net", {"outputs": 3}, None, r"logits \(batch, 2\), got 3"),
    ],
)
def test_mistakes_are_named(reference, params, passes, message):
    with pytest.raises(eprsteer.InputError, match=message):
        train_model(reference, params, passes=passes)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("numpy", "load"),
        ("sklearn.datasets", "fetch_file"),
        ("eprsteer_user_mine", "rmtree"),
        ("marker", "run"),
    ],
)
def test_a_stored_estimator_cannot_name_other_code(module, name, tmp_path):
    (tmp_path / "marker.py").write_text("open('imported', 'w').close()\ndef run(x): pass")

    def function(x):
        return x

    function.__module__, function.__name__ = module, name
    content = skops.io.dumps(make_pipeline(FunctionTransformer(function)))
    with pytest.raises(eprsteer.InputError, match=f"{name}, and a model file runs no code"):
        deserialize_estimator(content, ["mine.py"])
    assert not (tmp_path / "imported").exists()


def test_a_tree_with_an_index_out_of_range_is_refused():
    forest = RandomForestClassifier(2).fit(X, Y)
    forest.estimators_[1].tree_.children_right[0] = 10**6
    with pytest.raises(eprsteer.InputError, match="out of range"):
        deserialize_estimator(serialize_estimator(forest), [])


def test_a_forest_is_applied_without_importing_torch():
    train_model(*LIBRARY_MODELS[0])
    code = "import sys, eprsteer; eprsteer.predict([1, 0, 0, 0], model='model.nc'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
