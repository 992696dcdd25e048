"""Copied results, and runs outside the checkout."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer
from eprsteer.cli.run import _resolve_path_arguments
from eprsteer.study.locations import WORKFLOW


@pytest.fixture
def copied(study):
    """A study without Snakemake's metadata, in which every input is newer than its outputs."""
    shutil.rmtree(study.root / ".snakemake")
    files = sorted(filter(Path.is_file, study.results.rglob("*")), key=lambda path: -path.stat().st_mtime)
    for age, path in enumerate(files):
        os.utime(path, (1e9 + age,) * 2)
    return study


def test_copied_results_rerun_nothing(copied):
    assert copied.list_planned() == set()


def test_copied_results_know_their_settings_code_and_inputs(copied):
    copied.append("scripts/tabulate_audit.py", "\nUNUSED = 1\n")
    copied.append("resources/examples/one_way.txt", "\n")
    copied.edit("tests/config.yaml", "states: 10, m: [2, 3]", "states: 10, m: [2]")
    changed = ["tables/audit.csv", "check/one_way/*.nc", "catalogue/*/*.nc"]
    assert copied.list_planned() == copied.list_with_downstream(*changed)


def test_copied_results_know_their_seed_and_that_an_input_has_gone(copied):
    assert copied.list_planned("--config", "seed=1") >= copied.list_with_downstream(
        "states/generated/m?/*.nc"
    )
    copied.edit("tests/config.yaml", "\nm: [2, 3]", "\nm: [2]")
    assert "accuracy.csv" in copied.list_planned()


def test_chunks_with_longer_names_and_verdicts_join_in_full(study):
    rho = [np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2, np.eye(4) / 4]
    pd.DataFrame(np.reshape(rho, (2, 16)), ["s1", "s10"]).to_csv(study.root / "two.csv")
    study.run("results/test/check/two.nc", "--config", "check={files: [two.csv], chunk_size: 1}")
    result = eprsteer.load(study.results / "check/two.nc")
    assert result["name"].values.tolist() == ["s1", "s10"]
    assert result.verdict.values[:, 0].tolist() == ["steerable", "unsteerable"]
    assert eprsteer.verify(result).all()


def test_gpu_false_hides_the_gpus_and_a_directory_named_default_is_no_profile(fresh):
    script = """
import os
def main(job):
    job.outputs["states"][0].write_text(repr(os.environ["CUDA_VISIBLE_DEVICES"]))
"""
    (fresh.root / "scripts/make_families.py").write_text(script)
    (directory := fresh.root / "elsewhere/default").mkdir(parents=True)
    fresh.run_eprsteer("run", "make_families", "--cores", "1", "--config", "gpu=false", cwd=directory.parent)
    assert (directory.parent / "results/default/states/families.nc").read_text() == "''"


def test_run_resolves_configs_and_profiles_in_the_package_but_never_a_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = (
        "--workflow-profile={0}profiles/default Snakefile --profile {0}profiles/slurm Snakefile "
        "--configfile {0}config/paper.yaml {0}tests/config.yaml --forcerun Snakefile"
    )
    expected = [argument.format(f"{WORKFLOW}/") for argument in command.split()]
    assert list(_resolve_path_arguments(command.format("").split())) == expected


def test_trace_finds_raw_data_through_links(study, tmp_path, monkeypatch):
    (tmp_path / "figures").symlink_to(study.results / "figures")
    (tmp_path / "one.png").symlink_to(study.results / "figures/audit.png")
    for name in ("figures/audit.png", "one.png"):
        assert "Every file on the way is as it was" in study.run_eprsteer("trace", name, cwd=tmp_path)
    (study.root / "results").rename(tmp_path / "scratch")
    (study.root / "results").symlink_to(tmp_path / "scratch")
    assert "as it was" in study.run_eprsteer("trace", str(tmp_path / "scratch/test/figures/audit.png"))
    monkeypatch.setenv("PWD", str(study.results / "figures"))
    assert "as it was" in study.run_eprsteer("trace", "audit.png", cwd=study.results / "figures")
