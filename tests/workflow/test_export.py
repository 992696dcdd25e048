"""The test study's exports, read back and checked by their validators, offline."""

import hashlib
import json
import re
import subprocess
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from rocrate.rocrate import ROCrate

import eprsteer
from eprsteer.results.netcdf import extract_states

VALIDATOR_PYTHON = Path(sys.prefix, "validator", "bin", "python")
# mlcroissant runs in a process of its own, since its dependencies raise deprecation warnings.
LOAD_CROISSANT = """
import json, sys, mlcroissant
dataset = mlcroissant.Dataset(sys.argv[1])
records = dataset.records("generated")
print(json.dumps([[each["generated/rho_1_2_im"], each["generated/steerable"]] for each in records]))
"""


def run_python(*arguments, python=sys.executable):
    return subprocess.run([python, *arguments], capture_output=True, text=True, timeout=600, check=False)


def validate_crate(directory, cache_directory):
    script, context = Path(__file__).with_name("validate_crate.py"), files("rocrate") / "data/ro-crate.jsonld"
    process = run_python(script, directory, context, cache_directory / "cache", python=VALIDATOR_PYTHON)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[0])


@pytest.mark.parametrize("name", ["generated", "ren", "ren_audited"])
def test_a_table_has_every_state_label_and_split_exactly(finished, name):
    table = pd.read_parquet(finished.results / f"export/{name}.parquet")
    assert set(table["m"]) == {2, 3}
    for m, rows in table.groupby("m"):
        expected = eprsteer.load(finished.results / f"states/{name}/m{m}.nc")
        rho = rows.filter(regex="_re$").to_numpy() + 1j * rows.filter(regex="_im$").to_numpy()
        assert (rho.reshape(-1, 4, 4) == extract_states(expected)).all()
        assert (rows["rho_1_2_im"] == extract_states(expected)[:, 1, 2].imag).all()
        assert (
            list(rows["state"]) == list(range(100))
            and (rows["steerable"] == expected["steerable"].values).all()
        )
        assert ((rows["split"] == "test") == (expected["fold"].values == 4)).all()
        if "directions" in expected:
            directions = rows.filter(like="direction").dropna(axis=1).to_numpy()
            assert np.array_equal(directions.reshape(-1, m, 3), expected["directions"])


def test_croissant_is_valid_and_loads_the_rows_and_a_changed_table_is_refused(study):
    path, table_path = study.results / "export/croissant.json", study.results / "export/generated.parquet"
    process = run_python("-c", LOAD_CROISSANT, path)
    assert process.returncode == 0, process.stderr
    assert (
        json.loads(process.stdout) == pd.read_parquet(table_path)[["rho_1_2_im", "steerable"]].values.tolist()
    )
    pd.read_parquet(table_path).head().to_parquet(table_path)
    assert "Hash of downloaded file" in run_python("-c", LOAD_CROISSANT, path).stderr


@pytest.mark.skipif(not VALIDATOR_PYTHON.exists(), reason="make test installs the RO-Crate validator")
def test_the_crate_is_a_valid_workflow_run_crate_and_a_broken_one_is_not(study, tmp_path):
    report = validate_crate(study.results, tmp_path)
    assert report["issues"] == [] and report["executed"] > 50
    assert all(re.search("Detached|cite-as|Web-based", name) for name in report["skipped"])  # none applies
    path = study.results / "ro-crate-metadata.json"
    path.write_text(path.read_text(encoding="utf-8").replace('"instrument"', '"agent"'), encoding="utf-8")
    assert any("instrument" in issue for issue in validate_crate(study.results, tmp_path)["issues"])


def test_the_crate_lists_every_result_with_its_checksum(finished):
    crate = ROCrate(finished.results)
    checksums = {each.id: each["sha256"] for each in crate.data_entities}
    expected = {name: each["sha256"] for name, each in finished.read_manifests().items()}
    del expected["ro-crate-metadata.json"]
    assert checksums == expected
    raw = finished.root / "resources/examples/one_way.txt"
    inputs = {each["name"]: each["sha256"] for each in crate.get("#run")["object"]}
    assert inputs[raw.name] == hashlib.sha256(raw.read_bytes()).hexdigest()


def test_the_crates_workflow_and_config_describe_the_same_run(study):
    with zipfile.ZipFile(study.results / "workflow/sources.zip") as archive:
        archive.extractall(study.root / "unpacked")
    arguments = ["--snakefile", "unpacked/Snakefile", "--configfile", "results/test/workflow/config.json"]
    assert "Nothing to be done" in study.call(sys.executable, "-m", "snakemake", "--dry-run", *arguments)


def test_data_without_a_license_is_marked_wherever_its_states_are(finished):
    description = json.loads(pq.read_schema(finished.results / "export/ren.parquet").metadata[b"eprsteer"])
    assert description["license"] is None and "ren_source" in description["source"]
    croissant = json.loads((finished.results / "export/croissant.json").read_bytes())
    (entry,) = [each for each in croissant["distribution"] if each["name"] == "ren.parquet"]
    assert description["terms"] in entry["description"] and description["terms"] in str(croissant["license"])
    crate = ROCrate(finished.results)
    for name in (
        "export/ren.parquet",
        "states/ren/m2.nc",
        "features/ren/m2-F1.nc",
        "models/ren/svm-F1-m2-seed0.nc",
    ):
        assert crate.get(name)["conditionsOfAccess"] == description["terms"]
        assert crate.get(name)["license"].id == "#terms-ren"
    assert crate.get("states/ren_audited/m2.nc")["license"].id == "#terms-ren_audited"
