"""The example study that registers a data set, a model, a feature and a family, in a user's own directory."""

import shutil

import pandas as pd
import pytest

import eprsteer
from eprsteer.study.locations import WORKFLOW

TARGET = "results/test/accuracy.csv"
UNUSED_FEATURE = "\n\ndef compute_diagonal(rho):\n    return rho.diagonal(0, 1, 2).real\n"


@pytest.fixture
def own_study(user_study):
    study = user_study
    shutil.copytree(WORKFLOW / "resources/examples/extensions", study.root, dirs_exist_ok=True)
    study.edit("config.yaml", "name: mine", "name: test")
    study.edit("config.yaml", "rows_per_class: 200", "rows_per_class: 50")
    study.edit("config.yaml", "  - F2\n", "")
    return study


def test_registered_code_is_trained_applied_and_rerun_exactly(own_study):
    study = own_study
    study.run()
    scores = pd.read_csv(study.results / "accuracy.csv").set_index(["dataset", "model", "feature", "test"])[
        "accuracy"
    ]
    assert scores["noisy", "nearest", "singular", "random"] > 70
    assert scores["noisy", "predictor", "F2", "dephased"] == 100
    assert "your own states (noisy)" in (study.results / "summary.txt").read_text(encoding="utf-8")

    path = study.results / "states/noisy/m2.nc"
    data, model = eprsteer.load(path), study.results / "models/noisy/nearest-singular-m2-seed0.nc"
    result = eprsteer.predict(eprsteer.read_states(path), model=model, code=study.root / "my_study.py")
    is_correct = result["steerable"].values == data["steerable"].values
    assert 100 * is_correct[data["fold"] == 4].mean() == pytest.approx(
        scores["noisy", "nearest", "singular", "random"]
    )

    study.append("my_study.py", UNUSED_FEATURE)
    assert study.list_planned() == set()
    source = (study.root / "my_study.py").read_bytes()
    for old, new, affected in [
        ("axis=2) > 0.5", "axis=2) >= 0.5", "models/*/nearest-*"),
        ("compute_uv=False)", "compute_uv=False) ** 2", "features/**/*-singular.nc"),
        ("size=(8 *", "size=(9 *", "states/noisy/*.nc"),
        ("linspace(0, 1,", "linspace(0, 0.5,", "states/families.nc"),
    ]:
        study.edit("my_study.py", old, new)
        assert study.list_planned() == study.list_with_downstream(affected)
        (study.root / "my_study.py").write_bytes(source)


def test_a_dataset_is_rebuilt_when_its_file_changes_and_only_a_torch_model_gets_a_gpu(own_study):
    study = own_study
    study.append(
        "my_study.py",
        """
import torch

class Net(Nearest):
    dtype = torch.float32

def read_noisy_states(m, rows_per_class, rng, least_visibility, path):
    return make_noisy_states(m, rows_per_class, rng, float(path.read_text()))
""",
    )
    study.edit("config.yaml", 'make_noisy_states",', 'read_noisy_states", path: noise.txt,')
    study.edit("config.yaml", "  - svm", '  - {name: net, estimator: "my_study.py:Net"}')
    (study.root / "noise.txt").write_text("0.5")
    study.run("results/test/states/noisy/m2.nc")
    (study.root / "noise.txt").write_text("0.6")
    jobs = study.run(TARGET, "--dry-run").split("rule ")
    assert any(job.startswith("build_dataset:") for job in jobs)
    assert ["model=net" in job for job in jobs if "gpu=1" in job] == [True]
