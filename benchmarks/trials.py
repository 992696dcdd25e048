"""Time `eprsteer test` on a file with one row for each trial: python benchmarks/trials.py [TRIALS]"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CHUNK_SIZE = 100_000
OUTCOMES = {"1,{},1": 0.3, "1,{},-1": 0.01, "-1,{},1": 0.01, "-1,{},-1": 0.3, "0,{},1": 0.19, "0,{},-1": 0.19}


def write_trials(path, trial_count):
    lines = np.array(
        [f"{x + 1},{row.format(axis)}\n" for x, axis in enumerate("XYZ") for row in OUTCOMES], object
    )
    probabilities, rng = np.tile(list(OUTCOMES.values()), 3) / 3, np.random.default_rng(0)
    with path.open("w") as file:
        file.write("setting,outcome,bob_setting,bob_outcome\n")
        for start in range(0, trial_count, CHUNK_SIZE):
            file.write("".join(rng.choice(lines, min(CHUNK_SIZE, trial_count - start), p=probabilities)))


if __name__ == "__main__":
    print("| trials | wall time, s | CPU time, s | peak memory, MB | result |")
    with tempfile.TemporaryDirectory() as directory:
        for count in (10_000, int(float([*sys.argv, 1e7][1]))):
            write_trials(path := Path(directory, "trials.csv"), count)
            command = [sys.executable, "-m", "eprsteer", "test", path, "--setting-probabilities", "uniform"]
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            result = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[
                0
            ]
            seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu_seconds = sum(usage[:2]) - sum(before[:2])
            print(
                f"| {count:,} | {seconds:.1f} | {cpu_seconds:.1f} | {usage.ru_maxrss / 1024:.0f} | {result} |"
            )
