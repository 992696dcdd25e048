"""The workflow outside its checkout. tests/install.sh runs whole studies from clean installs."""

import re
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import yaml
from packaging.requirements import Requirement


def test_the_wheel_runs_the_workflow_from_any_directory(fresh, tmp_path):
    (fresh.root / "resources/downloads").mkdir()
    (fresh.root / "resources/downloads/not_ours.txt").touch()
    fresh.call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", str(tmp_path))
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    names = [str(x.relative_to(fresh.root)) for x in fresh.root.rglob("*") if x.is_file()]
    expected = {
        name.removeprefix("src/") if name.startswith("src/") else f"eprsteer/workflow/{name}"
        for name in names
        if ("/" in name or name == "Snakefile") and "downloads" not in name
    }
    assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected

    shutil.rmtree(fresh.root)
    wheel.extractall(fresh.root / "src")
    (directory := tmp_path / "mon étude").mkdir()
    target = "results/test/states/ren/m2.nc"
    output = fresh.run_eprsteer(
        "run", target, "--configfile=tests/config.yaml", "--cores", "1", cwd=directory
    )
    assert (directory / target).exists()
    assert "profiles/default" in output
    paper = ["--configfile", "config/paper.yaml", "--config", "predictor={weights: trained}"]
    output = fresh.run_eprsteer(
        "run", "-n", "--quiet", "rules", *paper, "--profile", "profiles/slurm", cwd=directory
    )
    assert re.search(r"download_ren +14", output)


def test_another_workflow_imports_ours(study, tmp_path):
    """Runs the example in docs/workflow.md."""
    (directory := tmp_path / "theirs").mkdir()
    shutil.copy(study.root / "resources/examples/one_way.txt", directory / "state.txt")
    (directory / "Snakefile").write_text(read_documented_snakefile())
    study.call(sys.executable, "-m", "snakemake", "--cores", "2", cwd=directory)
    actual_path, expected_path = (
        directory / "results/lab/check/state.csv",
        study.results / "check/one_way.csv",
    )
    assert list(pd.read_csv(actual_path)["verdict"]) == list(pd.read_csv(expected_path)["verdict"])


def read_documented_snakefile():
    page = (Path(__file__).parents[2] / "docs" / "workflow.md").read_text(encoding="utf-8")
    return re.search(r"```python\n(from eprsteer.study.locations .*?)```", page, flags=re.DOTALL)[1]


def test_pins_agree_with_each_other_and_with_the_ranges(fresh):
    lines = (fresh.root / "envs/requirements.txt").read_text().splitlines()
    pins = dict(line.lower().split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((fresh.root / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert pins[requirement.name.lower()] in requirement.specifier
    conda = yaml.safe_load((fresh.root / "envs/eprsteer.yaml").read_text())
    assert set(conda["dependencies"][-1]["pip"]) <= set(lines)
    assert (
        yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_bytes())["version"]
        == project["version"]
    )
