"""Killed runs, corrupt files and a full disk."""

import re
import shlex
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest


def kill_when_file_appears(study, pattern):
    """Run the study on one core, and kill -9 Snakemake and its job as soon as a file of this pattern appears."""
    devnull = subprocess.DEVNULL
    parent = psutil.Popen(
        study.build_command(cores=1), cwd=study.root, env=study.environment, stdout=devnull, stderr=devnull
    )
    while not any(study.results.glob(pattern)):
        assert parent.poll() is None
        time.sleep(0.005)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    parent.wait()


def test_a_killed_run_on_one_core_ends_as_an_uninterrupted_run_on_two(finished, study):
    for directory in ("results", ".snakemake"):
        shutil.rmtree(study.root / directory)
    # While labels are being written, and then as training starts.
    for pattern in ("states/generated/m?/*chunk0.nc", "logs/train_model/*/cnn-*.log"):
        kill_when_file_appears(study, pattern)
        assert "--unlock" in study.run(ok=False)
        study.run("--unlock")
    study.run(cores=1)
    assert study.read_manifests() == finished.read_manifests()  # they hold every result's checksum
    assert not any(study.results.rglob(".partial-*"))


def test_a_corrupt_result_is_named_and_rebuilt(finished, study):
    name = "results/test/states/ren_audited/m3.nc"
    (study.root / name).write_bytes((study.root / name).read_bytes()[:5000])
    assert f"{name} was changed or damaged" in study.run("tabulate_audit", ok=False)
    assert not (study.results / "tables/audit.csv").exists()
    (study.root / name).unlink()
    study.run("tabulate_audit")
    assert study.read_manifests() == finished.read_manifests()


@pytest.mark.parametrize(
    ("raw", "target"),
    [
        ("resources/examples/ren/F1/2-positive-mixed-15features.txt", "results/test/states/ren/m2.nc"),
        ("resources/examples/one_way.txt", "results/test/check/one_way.csv"),
    ],
)
def test_a_corrupt_raw_file_is_named(fresh, raw, target):
    (fresh.root / raw).write_bytes((fresh.root / raw).read_bytes()[:-40])
    output = fresh.run(target, ok=False)
    assert re.search(f"(read_ren|check.files): {raw}", output)
    assert "Traceback" not in output
    assert not (fresh.root / target).exists()


def test_a_full_disk_is_named_and_leaves_nothing(fresh):
    unshare_command = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare_command, "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    target, directory = "results/test/states/ren/m2.nc", "results/test/states"
    (fresh.root / directory).mkdir(parents=True)
    script = f"mount -t tmpfs -o size=8k tmpfs {directory} && ! {shlex.join(fresh.build_command(target))}"
    output = fresh.call(*unshare_command, "bash", "-c", f"{script} && echo left: $(find {directory} -type f)")
    assert f"cannot write {target}: No space left on device" in output
    assert "Traceback" not in output
    assert output.endswith("left:\n")


def test_first_jobs_share_a_numba_cache_outside_the_install(finished, study):
    assert not any(finished.root.rglob("*.nb[ic]"))
    assert any(finished.cache.glob("eprsteer/**/*.nbc"))
    target = "results/test/states/ren_audited/m2.nc"
    output = study.run(target, "--force")
    assert "Finished jobid" in output
    assert "compiling" not in output
