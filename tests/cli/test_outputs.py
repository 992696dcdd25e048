"""Commands overwrite only their own outputs, and resume after an interruption."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eprsteer import load, verify
from eprsteer.cli import checkpoint
from eprsteer.states.ensembles import draw_states

COUNTS = "resources/examples/counts.csv"


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
@pytest.mark.parametrize(("first", "second"), [("check", "predict"), ("predict", "check")])
def test_a_command_replaces_only_its_own_kind_of_output(eprsteer, first, second, suffix):
    out = Path(f"out{suffix}")
    out.touch()
    assert eprsteer(f"{first} batch.npy -o {out}")[0] == eprsteer(f"{first} {COUNTS} -o {out}")[0] == 0
    before = out.read_bytes()
    code, _, message = eprsteer(f"{second} batch.npy -o {out}")
    assert code == 2 and "--force" in message and out.read_bytes() == before
    assert eprsteer(f"{second} batch.npy -o {out} --force")[0] == 0 and out.read_bytes() != before


@pytest.mark.parametrize("option", ["-o day2.csv", "-o day2.nc", "--figure day2.png", "--figure day2.pdf"])
def test_other_files_are_kept(eprsteer, option):
    other = Path(option.split()[1])
    other.write_bytes(before := Path(COUNTS).read_bytes() + b"# for eprsteer check\n")
    assert eprsteer(f"check {COUNTS} {option}")[0] == 2 and other.read_bytes() == before
    assert eprsteer(f"check {COUNTS} {option} --force")[0] == eprsteer(f"check {COUNTS} {option}")[0] == 0


def test_not_even_force_replaces_the_input(eprsteer):
    assert "it is the input" in eprsteer(f"check {COUNTS} -o {COUNTS} --force")[2]


def test_a_link_is_followed(eprsteer):
    Path("store").mkdir()
    Path("link.csv").symlink_to("store/verdicts")
    assert eprsteer("check batch.npy -o link.csv")[0] == 0
    Path("store/verdicts").chmod(0o640)
    assert eprsteer(f"check {COUNTS} -o link.csv")[0] == 0
    assert Path("link.csv").is_symlink() and len(pd.read_csv("store/verdicts")) == 2
    assert Path("store/verdicts").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("command", ["check", "predict"])
def test_one_failed_output_costs_no_other(eprsteer, monkeypatch, command):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pandas.DataFrame.to_csv", raise_disk_full)
    code, printed, message = eprsteer(f"{command} batch.npy -o a.csv -o a.nc")
    assert (code, message) == (2, "eprsteer: cannot write a.csv: No space left on device\n")
    assert "Wrote a.nc." in printed and load("a.nc").sizes["state"] == 3


def test_ctrl_c_keeps_the_old_output_and_the_states_that_are_done(eprsteer, monkeypatch):
    monkeypatch.setattr(checkpoint, "CHUNK_SIZE", 25)
    np.save("many.npy", draw_states("rank1", 60, np.random.default_rng(0)))
    eprsteer("check many.npy -o whole.nc")
    eprsteer("check batch.npy -o a.nc")
    check, checked = checkpoint.check_chunk, []

    def check_and_interrupt_once(sample, **options):
        checked.append(sample.index[0])
        if checked == [0, 25]:
            raise KeyboardInterrupt
        return check(sample, **options)

    monkeypatch.setattr("eprsteer.parallel.get_thread_count", lambda: 1)
    monkeypatch.setattr(checkpoint, "check_chunk", check_and_interrupt_once)
    code, printed, message = eprsteer("check many.npy -o a.nc")
    assert (code, printed) == (130, "") and "25 of 60 states are saved" in message
    (directory,) = Path().glob("a.nc.unfinished-*")
    assert load("a.nc").sizes["state"] == 3 and verify(load(directory / "so-far.nc")).tolist() == [True] * 25

    assert "resuming" not in eprsteer("check many.npy -o a.nc --select :25 --uncertainty 0.01")[2]
    assert "resuming after the 25 states" in eprsteer("check many.npy -o a.nc")[2]
    assert checked == [0, 25, 0, 25, 50] and not directory.exists()
    assert load("a.nc").identical(load("whole.nc"))


def test_states_are_in_order_after_one_checkpoint_of_all_chunks(eprsteer, monkeypatch):
    def run_in_reverse_and_save_last(function, count, size, label):
        for index in reversed(range(count)):
            monkeypatch.setattr(checkpoint, "_SAVE_INTERVAL_SECONDS", np.inf if index else -1)
            function(slice(index, index + 1))

    monkeypatch.setattr(checkpoint, "CHUNK_SIZE", 1)
    monkeypatch.setattr(checkpoint, "map_chunks", run_in_reverse_and_save_last)
    assert eprsteer("check batch.npy -o a.nc")[0] == 0 and load("a.nc").state.values.tolist() == [0, 1, 2]


def test_the_same_command_resumes_after_kill_9(eprsteer):
    np.save("many.npy", draw_states("rank1", 100, np.random.default_rng(0)))
    script = "from eprsteer.cli import checkpoint, main; checkpoint._SAVE_INTERVAL_SECONDS = 0; main.main()"
    with subprocess.Popen([sys.executable, "-c", script, "check", "many.npy", "-o", "a.csv"]) as process:
        while not any(Path().glob("a.csv.unfinished-*/part-*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    code, _, message = eprsteer("check many.npy -o a.csv")
    assert code == 0 and "resuming" in message
    eprsteer("check many.npy -o b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
def test_names_that_are_not_utf8(eprsteer):
    name = os.fsdecode(b"caf\xe9")
    shutil.copy("resources/examples/counts.csv", f"{name}.csv")
    assert eprsteer(f"check {name}.csv --out {name}.nc --out {name}-out.csv")[0] == 0
    assert eprsteer(f"verify {name}.nc")[0] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe raises another error there")
def test_a_closed_pipe_does_not_change_the_exit_code(eprsteer):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from eprsteer.cli.main import main; main()", "check"]
    run = subprocess.run([*command, "resources/examples/counts.csv"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")
