"""Ren and Chen's files, from a server on the loopback address."""

import hashlib
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from eprsteer.errors import InputError
from eprsteer.results.netcdf import load
from eprsteer.study.ren import download_file

SERVED_DIRECTORY = Path(__file__).resolve().parents[2] / "resources" / "examples" / "ren"
NAME = "2-positive-mixed-15features.txt"
TARGET = "results/test/states/ren/m2.nc"


class Handler(BaseHTTPRequestHandler):
    """Serves /<fault>/F1/<name>. The fault `flaky` fails the first two requests."""

    def do_GET(self):
        _, fault, name = self.path.split("/", 2)
        content = (SERVED_DIRECTORY / name).read_bytes()
        self.server.request_count += 1
        if fault == "flaky":
            fault = "whole" if self.server.request_count > 2 else "interrupted"
        body = content if fault == "whole" else content[: len(content) // 2]
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(content if fault == "interrupted" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.request_count = 0
        threading.Thread(target=http_server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{http_server.server_port}"
        http_server.shutdown()


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.mark.parametrize("fault", ["interrupted", "truncated", "missing"])
def test_a_failed_download_leaves_nothing_and_says_how_to_work_offline(server, no_backoff, tmp_path, fault):
    with pytest.raises(InputError, match=rf"(?s){NAME}.*ren_source=DIR"):
        download_file(f"{server}/{fault}", tmp_path / NAME, [SERVED_DIRECTORY / "SHA256SUMS"])
    assert not any(tmp_path.iterdir())


def test_a_download_is_retried_and_gets_the_mode_of_the_umask(server, no_backoff, tmp_path):
    previous_umask = os.umask(0o002)
    try:
        download_file(f"{server}/flaky", tmp_path / NAME, [SERVED_DIRECTORY / "SHA256SUMS"])
    finally:
        os.umask(previous_umask)
    assert (tmp_path / NAME).read_bytes() == (SERVED_DIRECTORY / "F1" / NAME).read_bytes()
    assert (tmp_path / NAME).stat().st_mode & 0o777 == 0o664


def test_the_workflow_downloads_what_a_directory_gives(server, fresh):
    (fresh.root / "resources/ren.sha256").write_bytes((SERVED_DIRECTORY / "SHA256SUMS").read_bytes())
    assert "ren_source=DIR" in fresh.run(TARGET, "--config", f"ren_source={server}/truncated", ok=False)
    assert not any(fresh.root.glob("resources/downloads/ren/F1/*.txt"))

    fresh.run(TARGET, "--config", f"ren_source={server}/whole")
    assert (fresh.root / "resources/downloads/ren/F1" / NAME).read_bytes() == (
        SERVED_DIRECTORY / "F1" / NAME
    ).read_bytes()
    downloaded = load(fresh.root / TARGET)
    assert "Finished jobid" in fresh.run(TARGET)
    np.testing.assert_array_equal(load(fresh.root / TARGET)["rho"], downloaded["rho"])


def test_the_pinned_checksums_are_those_of_the_published_files(outside_data):
    rows = [line.split() for line in (SERVED_DIRECTORY.parents[1] / "ren.sha256").read_text().splitlines()]
    assert len(rows) == 14
    for checksum, name in rows:
        assert hashlib.sha256((outside_data / "ren" / name).read_bytes()).hexdigest() == checksum
