"""A researcher's own study, in their own directory: the tutorial, an audited label column, and the hierarchy task."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer
from eprsteer.learn.classes import HIERARCHY_CLASSES
from eprsteer.results.netcdf import extract_states

TUTORIAL = Path(__file__).parents[2] / "docs/own_study.md"
TRAINING = re.compile(r"rule train_(?:model|on_subset):.*?model=(\w+).*?resources: ([^\n]*)", re.DOTALL)


def test_the_tutorial_runs_as_written_and_reruns_exactly(user_study):
    study, text = user_study, TUTORIAL.read_text(encoding="utf-8").replace("mine", "test")
    for name, content in re.findall(r"Save this as `(.*?)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (study.root / name).write_text(content, encoding="utf-8")
    output = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        output += study.call(sys.executable, *(["-m", program] if program != "python" else []), *arguments)
    assert {(model, "gpu=1" in resources) for model, resources in TRAINING.findall(output)} == {
        ("forest", False),
        ("net", True),
    }
    assert "forest" in (study.results / "report.html").read_text(encoding="utf-8").lower()

    data = eprsteer.load(study.results / "states/noisy/m2.nc")
    np.testing.assert_allclose(extract_states(data), np.load(study.root / "states.npy"), atol=1e-14)
    scores = pd.read_csv(study.results / "accuracy.csv").query("test == 'random'")
    scores = scores.set_index(["model", "feature"])["accuracy"]
    for model, feature in (("net", "singular"), ("forest", "F2")):
        is_correct = pd.read_csv(study.root / f"{model}.csv")["steerable"] == data["steerable"].values
        assert 100 * is_correct[data["fold"].values == 4].mean() == pytest.approx(
            scores[model, feature], abs=1e-3
        )
        assert scores[model, feature] > 85

    study.edit("my_study.py", "default_rng(0)", "default_rng(1)")
    assert study.list_planned() == set()
    study.edit("my_study.py", "nn.GELU()", "nn.ReLU()")
    assert study.list_planned() == study.list_with_downstream("models/*/net-*")


def test_a_label_column_is_audited_and_split_by_state(user_study):
    study, p = user_study, np.tile(np.linspace(0.1, 1, 60), 2)
    labels = np.where(p > 0.5, -1, 1)  # right for all measurements, but two settings need p > 1/√2
    labels[[0, 59]] *= -1
    np.savez(study.root / "werner.npz", rho=eprsteer.make_state("werner", p=p), y2=labels)
    (study.root / "config.yaml").write_text(
        "name: test\nm: [2]\nseeds: 2\nlearning_curve: [20]\nfeatures: [F2]\nmodels: [svm]\n"
        "datasets: [{name: mine, path: werner.npz, labels: 'y{m}', steerable_value: -1, chunk_size: 70}]"
    )
    curve_model = "results/test/models/mine/svm-F2-m2-seed1-rows20.nc"
    study.run(
        "results/test/tables/mine/audit.csv", "results/test/cross_checks/mine_audited-m2.csv", curve_model
    )
    expected = {
        "published_steerable": (labels == -1).sum(),
        "steerable_but_none_found": ((labels == -1) & (p < 0.5**0.5)).sum(),
        "separable_among_steerable": 1,
        "negative_but_steerable": 1,
        "negative_and_open": 0,
        "repeated_within_m": 60,
        "with_both_labels": 4,
    }
    assert pd.read_csv(study.results / "tables/mine/audit.csv").loc[0, list(expected)].to_dict() == expected
    given, audited = (
        eprsteer.load(study.results / f"states/{name}/m2.nc") for name in ("mine", "mine_audited")
    )
    assert (given["steerable"] == (labels == -1)).all() and (audited["steerable"] == (p > 0.5**0.5)).all()
    assert (audited["fold"].values == np.tile(given["fold"].values[:60], 2)).all()
    assert eprsteer.load(study.root / curve_model).attrs["training_row_count"] == 20

    study.edit("config.yaml", "steerable_value: -1", "steerable_value: 1")
    assert "werner.npz seem inverted" in study.run("results/test/states/mine/m2.nc", ok=False)


def test_the_hierarchy_has_balanced_classes_with_proved_labels(user_study):
    study = user_study
    (study.root / "config.yaml").write_text(
        "name: test\ntask: hierarchy\nrows_per_class: 25\ngenerated: {ensemble: rank3}\n"
        "models: [mlp]\nfeatures: [F1]\ntraining: {batch_size: 16, weight_decay: 0}"
    )
    study.run()
    data = eprsteer.load(study.results / "states/generated/m0.nc")
    counts = pd.crosstab(data["level"].values, data["fold"].values)
    assert (counts.loc[list(HIERARCHY_CLASSES)].to_numpy() == np.full((5, 5), 5)).all()
    proofs = eprsteer.load(study.results / "states/generated/m0/chunk0.nc")
    assert eprsteer.verify(proofs).all()
    levels = dict(zip(map(bytes, proofs["rho"].values), proofs["level"].values, strict=True))
    assert [levels[bytes(rho)] for rho in data["rho"].values] == data["level"].values.tolist()

    model = "results/test/models/generated/mlp-F1-m0-seed0.nc"
    study.run_eprsteer(
        "predict", "results/test/states/generated/m0.nc", "--model", model, "--out", "levels.csv"
    )
    is_correct = pd.read_csv(study.root / "levels.csv")["estimated_level"] == data["level"].values
    is_test, scores = data["fold"].values == 4, pd.read_csv(study.results / "accuracy.csv").set_index("test")
    assert is_correct[~is_test].mean() > 0.8
    assert 100 * is_correct[is_test].mean() == pytest.approx(scores.loc["random", "accuracy"])


def test_a_study_of_qutrits_labels_a_file_and_reports(user_study):
    study, p = user_study, np.r_[np.linspace(0.1, 0.6, 15), np.linspace(0.75, 1, 15)]
    np.save(study.root / "isotropic.npy", eprsteer.make_state("isotropic", p=p, d=3))
    (study.root / "config.yaml").write_text(
        "name: test\ndimensions: [3, 3]\nm: [2]\nmodels: [svm]\nfeatures: [F2_spectra]\nfamilies: {size: 50}\n"
        "datasets: [{name: mine, path: isotropic.npy}]\ncross_check: {rows: 2}"
    )
    study.run()
    assert (eprsteer.load(study.results / "states/mine/m2.nc")["steerable"] == (p > 0.7)).all()
    scores = pd.read_csv(study.results / "accuracy.csv").set_index("test")["accuracy"]
    assert {*scores.index} == {"cv", "random", "isotropic", "isotropic_m", "werner", "werner_m"}
    assert scores["random"] == 100 and scores["isotropic_m"] > 90
    model = "results/test/models/mine/svm-F2_spectra-m2-seed0.nc"
    study.run_eprsteer("predict", "isotropic.npy", "--model", model, "--out", "predicted.csv")
    assert (pd.read_csv(study.root / "predicted.csv")["steerable"] == (p > 0.7)).all()
