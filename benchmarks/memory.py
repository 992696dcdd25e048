"""Peak memory of each rule in a study of N states: `python benchmarks/memory.py [N ...]`. Linux only.

It labels a file of N random states for two settings, trains four streaming models for one epoch, and scores them.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from eprsteer.states.ensembles import draw_states

CONFIG = """
m: [2]
datasets: [{name: own, path: states.npy, chunk_size: 50000}]
features: [F2]
models:
  - mlp
  - cnn
  - {name: sgd, estimator: sklearn.linear_model.SGDClassifier, passes: 1}
  - {name: module, estimator: "module.py:make_module"}
cnn: {channels: [8, 8, 8]}
training: {epochs: 1, batch_size: 1024}
families: {names: [werner], size: 50}
predictor: {weights: shipped, held_out: {states: 20}, unseen: {ensembles: []}}
"""
MODULE = """
from torch import nn

def make_module(feature_count):
    return nn.Sequential(nn.Linear(feature_count, 32), nn.GELU(), nn.Linear(32, 2))
"""


def write_states(path, count):
    states, rng = np.lib.format.open_memmap(path, "w+", complex, (count, 4, 4)), np.random.default_rng(0)
    for start in range(0, count, 50_000):
        states[start : start + 50_000] = draw_states("rank2", min(50_000, count - start), rng)


def get_job_name(process):
    """A job's shell has its specification on the command line."""
    command = " ".join(process.parent().cmdline())
    rule, model = re.search(r"scripts/(\w+)\.py", command), re.search(r'"model": "(\w+)"', command)
    return rule and rule[1] + (f" ({model[1]})" if model and rule[1] == "train_model" else "")


def measure_peaks(directory):
    """Run the study, and return the largest resident set of each rule's jobs in MB."""
    command = [sys.executable, "-m", "eprsteer", "run", "--cores", "1", "--configfile", "config.yaml"]
    peaks = {}
    with (directory / "log").open("w") as log:
        workflow = psutil.Popen(command, cwd=directory, stdout=log, stderr=subprocess.STDOUT)
        while workflow.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):  # a process may end at any time
                for process in [workflow, *workflow.children(recursive=True)]:
                    if name := "snakemake" if process is workflow else get_job_name(process):
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        peaks[name] = max(
                            peaks.get(name, 0), int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1000
                        )
            time.sleep(0.1)
    if workflow.returncode:
        print((directory / "log").read_text()[-3000:], file=sys.stderr)
    return peaks


def main(counts):
    peaks = {}
    for count in counts:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            write_states(directory / "states.npy", count)
            (directory / "config.yaml").write_text(CONFIG)
            (directory / "module.py").write_text(MODULE)
            peaks[count] = measure_peaks(directory)
        print(pd.DataFrame(peaks).rename_axis("peak MB").to_string(), flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10_000])
