"""A change re-runs exactly the jobs that it affects, and those downstream."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

NEW_CODE = "\nUNUSED = 1\n"


def install_fake_distribution(study, distribution):
    """Make version 99 the first on the path."""
    directory = study.source / f"{distribution.replace('-', '_')}-99.dist-info"
    directory.mkdir()
    (directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 99\n")


def test_a_second_run_does_nothing_even_in_another_directory(study):
    assert "Nothing to be done" in study.run()


def test_comments_docstrings_and_touches_rerun_nothing(editable):
    for path in [*editable.root.glob("src/**/*.py"), *editable.root.glob("scripts/*.py")]:
        if (text := path.read_text(encoding="utf-8")).startswith('"""'):
            path.write_text(f'# A comment.\n\n"""Reworded. {text[3:]}', encoding="utf-8")
    editable.edit("rules/train.smk", "rule train_model:", "# A comment.\nrule train_model:")
    # Newest first, so that every input ends up newer than its outputs.
    files = sorted(filter(Path.is_file, editable.root.rglob("*")), key=lambda path: -path.stat().st_mtime)
    newest_mtime = files[0].stat().st_mtime
    for age, path in enumerate(files):
        os.utime(path, (newest_mtime - len(files) + age,) * 2)
    assert editable.list_planned() == set()


def test_what_cannot_change_a_result_reruns_nothing(editable):
    install_fake_distribution(editable, "eprsteer")
    install_fake_distribution(editable, "typer")
    editable.append("src/eprsteer/cli/main.py", NEW_CODE)
    editable.edit("rules/job.smk", "minutes * attempt", "2 * minutes * attempt")
    shutil.copytree(editable.root / "resources/examples/ren", editable.root / "moved")
    editable.edit("tests/config.yaml", "\nm: [2, 3]", "\nm: [3, 2]")
    assert editable.list_planned("--config", "gpu=false", "ren_source=moved") == set()


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("scripts/tabulate_audit.py", ["tables/audit.csv"]),
        ("src/eprsteer/learn/models/cnn.py", ["models/*/cnn-*"]),
        ("src/eprsteer/plots/style.py", ["tests/experiment.*", "figures/**/*.png", "figures/**/*.pdf"]),
    ],
)
def test_editing_code(editable, file, affected):
    editable.append(file, NEW_CODE)
    assert editable.list_planned() == editable.list_with_downstream(*affected)


def test_a_new_built_in_feature_family_model_or_dataset_reruns_nothing(editable):
    learn = "src/eprsteer/learn"
    for module in ("features", "families", "datasets"):
        editable.append(f"{learn}/{module}.py", "\nimport math\ndef compute_new(x):\n    return math.pi\n")
        editable.append(
            f"{learn}/registry.py",
            f'\n{module.upper()} = {module.upper()}.register("new", Entry("eprsteer.learn.{module}:compute_new"))',
        )
    shutil.copy(editable.root / learn / "models/svm.py", editable.root / learn / "models/new.py")
    editable.append(
        f"{learn}/registry.py", '\nMODELS = MODELS.register("new", Entry("eprsteer.learn.models.new"))'
    )
    assert editable.list_planned() == set()


def test_editing_a_transitive_import_of_the_solver_relabels(editable):
    editable.append("src/eprsteer/conic/lorentz.py", NEW_CODE)
    planned = editable.list_planned()
    assert planned >= editable.list_with_downstream("states/generated/m?/*.nc", "states/ren_audited/*.nc")
    assert "states/ren/m2.nc" not in planned


def test_editing_rules(study):
    study.edit("rules/figures.smk", 'job("plot_audit")', 'job("plot_audit", lambda wildcards: {"new": 1})')
    study.edit("rules/features.smk", "        JOB", '        "nice " + JOB')
    assert study.list_planned() == study.list_with_downstream("figures/audit.*", "features/**/*.nc")


@pytest.mark.parametrize(
    ("setting", "affected"),
    [
        ("svm={log2_c: [-5, 10], log2_gamma: [-10, 15]}", ["models/*/svm-*"]),  # two values swap
        ("training={learning_rate: 2e-3}", ["models/*/mlp-*", "models/*/dp-*", "models/*/cnn-*"]),
        ("generated={trials: 99}", ["states/generated/m?/*.nc"]),
    ],
)
def test_changing_the_config(study, setting, affected):
    assert study.list_planned("--config", setting) == study.list_with_downstream(*affected)


def test_upgrading_a_numerical_dependency(editable):
    install_fake_distribution(editable, "scikit-learn")
    assert editable.list_planned() == editable.list_with_downstream("models/*/svm-*")


def test_adding_one_m_adds_its_jobs_and_the_summaries(study):
    for path in study.root.glob("resources/examples/ren/F1/3-*"):
        shutil.copy(path, path.with_name(f"4{path.name[1:]}"))
    old = set(study.read_manifests())
    study.edit("tests/config.yaml", "\nm: [2, 3]", "\nm: [2, 3, 4]")
    planned = study.list_planned()
    assert planned - old == {
        name.replace("m3", "m4") for name in old if "m3" in name and "singlet" not in name
    }
    summaries = ["tables/predictor.csv", "tables/audit.csv", "tables/*/appendix_c.csv", "figures/*/figure5.*"]
    summaries += ["scores/predictor.nc", "scores/*/test_rows.nc", "export/*.parquet"]
    assert planned & old == study.list_with_downstream(*summaries)


def test_a_replaced_input_reruns_even_with_an_old_date(study):
    state = study.root / "resources/examples/one_way.txt"
    np.savetxt(state, np.eye(4) / 4)
    os.utime(state, (0, 0))
    before = study.read_manifests()
    study.run()
    remade = {name for name, manifest in study.read_manifests().items() if manifest != before[name]}
    assert remade == study.list_with_downstream("check/one_way/*.nc")
    assert set(pd.read_csv(study.results / "check/one_way.csv")["verdict"]) == {"unsteerable"}
