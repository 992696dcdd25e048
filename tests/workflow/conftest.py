"""The real workflow, run in copies of the checkout so that tests may edit its source."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
DIRECTORIES = ["config", "envs", "profiles", "report", "resources", "rules", "scripts", "src"]
DEPRECATION_WARNINGS = ["DeprecationWarning", "PendingDeprecationWarning", "FutureWarning"]
FILES = ["Snakefile", "tests/config.yaml", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]

collect_ignore = ["validate_crate.py"]  # a script for the validator's own environment


def pytest_itemcollected(item):
    """xdist starts with a group. So one worker runs the study, and the longest test, beside the library's tests."""
    if "finished" in item.fixturenames and item.path.name == "test_faults.py":
        item.add_marker(pytest.mark.xdist_group("study"))


@dataclass
class Study:
    """A checkout, which is also the working directory, and the directory that holds its library."""

    root: Path
    source: Path
    cache: Path

    @property
    def results(self):
        return self.root / "results" / "test"

    @property
    def environment(self):
        overrides = {
            "PYTHONPATH": str(self.source),
            "XDG_CACHE_HOME": str(self.cache),
            "no_proxy": "127.0.0.1",
        }
        filters = [f"always::{category}" for category in DEPRECATION_WARNINGS]
        filters.append("ignore::PendingDeprecationWarning:snakemake.report")  # its own call of docutils
        # Without our profile, Snakemake's default scheduler calls these.
        filters += [f"ignore::DeprecationWarning:pulp.{module}" for module in ("pulp", "apis.coin_api")]
        overrides["PYTHONWARNINGS"] = ",".join(filters)
        return {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | overrides

    def call(self, *command, cwd=None, ok=True):
        """Return the output of a command that must succeed or, if `ok` is false, fail."""
        process = subprocess.run(
            command,
            cwd=cwd or self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=1200,
        )
        assert (process.returncode == 0) == ok, process.stdout[-6000:]
        lines = process.stdout.splitlines()  # they include the jobs' logs
        assert not [line for line in lines if any(category in line for category in DEPRECATION_WARNINGS)]
        return process.stdout

    def build_command(self, *arguments, cores=2):
        flags = ["--configfile", "tests/config.yaml", "--cores", str(cores)]
        return [sys.executable, "-m", "snakemake", *flags, *arguments]

    def run(self, *arguments, cores=2, ok=True):
        return self.call(*self.build_command(*arguments, cores=cores), ok=ok)

    def run_eprsteer(self, *arguments, **options):
        return self.call(sys.executable, "-m", "eprsteer", *arguments, **options)

    def list_planned(self, *arguments):
        """Return the outputs that a run would create, relative to results/test."""
        lines = re.findall(r"^    output: (.*)", self.run("--dry-run", *arguments), flags=re.MULTILINE)
        return {name.removeprefix("results/test/") for line in lines for name in line.split(", ")}

    def read_manifests(self):
        manifests = [json.loads(path.read_bytes()) for path in self.results.rglob(".provenance/*.json")]
        return {each["file"].removeprefix("results/test/"): each for each in manifests}

    def list_with_downstream(self, *patterns):
        """Return the results that match `patterns`, and all their descendants."""
        assert all(any(self.results.glob(pattern)) for pattern in patterns)
        names = {str(x.relative_to(self.results)) for pattern in patterns for x in self.results.glob(pattern)}
        manifests, count = self.read_manifests(), 0
        while count < len(names):
            count, paths = len(names), {f"results/test/{name}" for name in names}
            names |= {name for name, manifest in manifests.items() if paths & set(manifest["inputs"])}
        return names

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def append(self, name, text):
        assert (self.root / name).exists()
        with (self.root / name).open("a", encoding="utf-8") as file:
            file.write(text)


def _copy_checkout(root, cache):
    for name in DIRECTORIES:
        shutil.copytree(REPO / name, root / name, ignore=shutil.ignore_patterns("__pycache__", "downloads"))
    (root / "tests").mkdir()
    for name in FILES:
        shutil.copy(REPO / name, root / name)
    return Study(root, root / "src", cache)


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory, worker_id):
    """A temporary directory that all of xdist's workers share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory if worker_id == "master" else base_directory.parent


@pytest.fixture(scope="session")
def finished(shared_directory):
    """The test study, run once on two cores from an empty numba cache. Read it only."""
    root, cache = shared_directory / "première étude", shared_directory / "cache"
    with (shared_directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            _copy_checkout(root, cache).run()
    assert (root / "results/test/report.html").exists(), "the study failed in the worker that ran it"
    return Study(root, root / "src", cache)


@pytest.fixture
def study(finished, tmp_path):
    """A copy of the finished study that uses its library, since a copied library would be compiled again."""
    root = shutil.copytree(finished.root, tmp_path / "copy", ignore=shutil.ignore_patterns("src"))
    return Study(root, finished.source, finished.cache)


@pytest.fixture
def editable(study):
    """A copy of the finished study with a library of its own."""
    return Study(study.root, shutil.copytree(study.source, study.root / "src"), study.cache)


@pytest.fixture
def user_study(tmp_path):
    """An empty directory of a user's, in which `eprsteer run` takes config.yaml. It uses this checkout's library."""
    (tmp_path / "user").mkdir()
    study = Study(
        tmp_path / "user", REPO / "src", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    )
    flags = ["--configfile", "config.yaml", "--cores", "2"]
    study.build_command = lambda *arguments, cores: [
        sys.executable,
        "-m",
        "eprsteer",
        "run",
        *arguments,
        *flags,
    ]
    return study


@pytest.fixture
def fresh(tmp_path, shared_directory):
    """A checkout in which nothing has run."""
    return _copy_checkout(tmp_path / "fresh", shared_directory / "cache")
