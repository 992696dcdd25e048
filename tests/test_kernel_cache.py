"""Kernels on disk, in a small package of their own that uses our decorators."""

import os
import shutil
import subprocess
import sys

import pytest

from eprsteer.sources import PACKAGE, compute_fingerprint

KERNEL = """
from eprsteer.compiled import kernel
from eprsteer.middle import VALUE

@kernel
def value():
    return VALUE
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Returns the kernel's value, and whether it was compiled."""
    shutil.copytree(PACKAGE, tmp_path / "eprsteer", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "eprsteer/toy.py").write_text(KERNEL)
    (tmp_path / "eprsteer/middle.py").write_text("from eprsteer.constants import VALUE")
    (tmp_path / "eprsteer/constants.py").write_text("VALUE = 1")

    def call(**environment):
        environment = (
            os.environ
            | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
            | environment
        )
        command = [sys.executable, "-c", "from eprsteer.toy import value; print(value())"]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        return int(process.stdout), "compiling" in process.stderr

    return call


def test_an_edit_at_any_depth_recompiles_also_without_a_cache_directory(run_kernel, tmp_path):
    (tmp_path / "cache").touch()  # no directory can be created there, not even by root
    assert [run_kernel(), run_kernel()] == [(1, True), (1, False)]
    (tmp_path / "eprsteer/constants.py").write_text("VALUE = 2")
    assert run_kernel() == (2, True)


def test_each_processor_has_an_entry_and_corrupt_entries_are_recompiled(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel(NUMBA_CPU_NAME="generic")] == [(1, True), (1, True)]
    first, second = (tmp_path / "cache").rglob("*.nbc")
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-200] + bytes(200))
    assert [run_kernel(), run_kernel(NUMBA_CPU_NAME="generic"), run_kernel()] == [
        (1, True),
        (1, True),
        (1, False),
    ]


def test_fingerprint_depends_on_source_and_data_table_but_not_on_directory_or_order(tmp_path):
    files = [tmp_path / "first.py", tmp_path / "second.py"]
    for path in files:
        path.write_text(f"NAME = {path.stem!r}")
    original = compute_fingerprint(files)
    copy = shutil.copytree(tmp_path, tmp_path / "copy")
    assert compute_fingerprint([copy / "second.py", copy / "first.py"]) == original
    (tmp_path / "first.npy").write_bytes(b"table")
    (copy / "first.py").write_text("NAME = None")
    assert len({original, compute_fingerprint(files), compute_fingerprint(copy.glob("*.py"))}) == 3
