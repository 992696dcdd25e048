"""Every result has a correct manifest."""

import hashlib
import json
from importlib.metadata import version

import xarray as xr

FIGURE = "results/test/figures/audit.png"
RAW = "resources/examples/ren/F1/2-negtive-mixed-15features.txt"


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_every_result_has_a_true_manifest(finished):
    files = {x.relative_to(finished.results) for x in finished.results.rglob("*") if x.is_file()}
    manifests = finished.read_manifests()
    assert set(manifests) == {str(x) for x in files if not {"logs", ".provenance", "archive"} & set(x.parts)}
    for name, manifest in manifests.items():
        assert manifest["sha256"] == compute_sha256(finished.results / name)
        assert all(
            compute_sha256(finished.root / path) == checksum for path, checksum in manifest["inputs"].items()
        )


def test_a_netcdf_result_carries_its_origin(finished):
    name = "models/generated/cnn-F2-m3-seed0.nc"
    origin = json.loads(xr.load_dataset(finished.results / name).attrs["provenance"])
    assert origin.items() <= finished.read_manifests()[name].items()
    assert (origin["rule"], origin["seed"], origin["settings"]["epochs"]) == ("train_model", 2606, 40)
    assert len(origin["code"]) == 64
    assert list(origin["inputs"]) == ["results/test/features/generated/m3-F2.nc"]
    assert all(origin["versions"][each] == version(each) for each in ("eprsteer", "numpy", "torch"))


def test_trace_leads_to_the_raw_data_from_any_directory(finished):
    output = finished.run_eprsteer("trace", "audit.png", cwd=finished.results / "figures")
    steps = [
        "rule plot_audit",
        "rule tabulate_audit",
        "rule audit_ren",
        "rule read_ren",
        f"{RAW}  (raw data)",
    ]
    positions = [output.index(step) for step in steps]
    assert positions == sorted(positions)


def test_trace_follows_results_behind_a_link(study, tmp_path):
    (study.root / "results").rename(tmp_path / "scratch")
    (study.root / "results").symlink_to(tmp_path / "scratch")
    assert "Every file on the way is as it was" in study.run_eprsteer("trace", FIGURE)


def test_trace_reports_what_changed_since(study):
    study.append(RAW, "\n")
    (study.results / "states/ren_audited/m3.nc").unlink()
    mismatches = study.run_eprsteer("trace", FIGURE, ok=False).splitlines()[-2:]
    assert mismatches == [f"changed: {RAW}", "missing: results/test/states/ren_audited/m3.nc"]


def test_trace_refuses_other_files(fresh):
    assert "Snakefile has no provenance" in fresh.run_eprsteer("trace", "Snakefile", ok=False)
