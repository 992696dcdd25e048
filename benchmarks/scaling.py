"""Time and peak memory of each call and command, on one core and two: python benchmarks/scaling.py [NAME...]

Every figure comes from a fresh process on Bures states. Calls are timed after a warm-up, commands from the shell.
Run it once beforehand, or the first rows of a call include compiling.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import eprsteer
from eprsteer.states.ensembles import draw_states

DIRECTIONS = np.random.default_rng(0).normal(size=(4, 3))


def write_csv(path):
    """A row for each state, with its entries' real and imaginary parts to eight decimals."""
    table = Path(path).with_suffix(".csv")
    np.savetxt(table, np.load(path).reshape(-1, 16).view(float), "%.8f", ",")
    return table


def interpolate_to_singlet(path):
    """A family from a noisy version of the file's state, which is separable, to the singlet."""
    start, singlet = (np.load(path)[0] + np.eye(4)) / 5, np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    return lambda t: (1 - t) * start + t * singlet


# name: (sizes, what to prepare from the states' file, the call)
CALLS = {
    "visibility, m=4": ((1, 1000, 10**5, 10**6), np.load, lambda rho: eprsteer.visibility(rho, DIRECTIONS)),
    "best_measurements, m=2": ((1, 1000, 10**5), np.load, lambda rho: eprsteer.best_measurements(rho, 2)),
    "best_measurements, m=8": ((1, 1000), np.load, lambda rho: eprsteer.best_measurements(rho, 8)),
    "assemblage, m=4": ((1, 10**5), np.load, lambda rho: eprsteer.assemblage(rho, DIRECTIONS, 0.7)),
    "quantify, weight, m=4": (
        (1, 10**5),
        lambda path: eprsteer.assemblage(np.load(path), DIRECTIONS),
        lambda assemblage: eprsteer.quantify(assemblage, "weight"),
    ),
    "critical_efficiency, m=4": ((1, 1000), np.load, lambda rho: eprsteer.critical_efficiency(rho, 4)),
    "threshold, m=4": ((1,), interpolate_to_singlet, lambda family: eprsteer.threshold(family, 0, 1, 4)),
    "threshold, all settings": (
        (1,),
        interpolate_to_singlet,
        lambda family: eprsteer.threshold(family, 0, 1),
    ),
    "features, F2": ((1, 10**6), np.load, lambda rho: eprsteer.features(rho, "F2")),
    "predict": ((1, 1000, 10**5, 10**6), np.load, lambda rho: eprsteer.predict(rho)),
    "classify": ((1, 1000), np.load, lambda rho: eprsteer.classify(rho)),
    "critical_radius": ((1, 10), np.load, lambda rho: eprsteer.critical_radius(rho)),
    "verify, witnesses at m=2": (
        (1, 1000, 10**5),
        lambda path: eprsteer.best_measurements(np.load(path), 2, effort=0),
        lambda result: eprsteer.verify(result),
    ),
    "verify, of classify": (
        (1000, 10**4),
        lambda path: eprsteer.classify(np.load(path)),
        lambda result: eprsteer.verify(result),
    ),
    "predict, from CSV": (
        (1000, 10**5),
        write_csv,
        lambda path: eprsteer.predict(eprsteer.read_states(path)),
    ),
    "read_states, .npy": ((1, 1000, 10**5), str, lambda path: eprsteer.read_states(path)),
}
COMMANDS = {
    "eprsteer check": ((1, 300), "check {states} --out {directory}/checked.nc"),
    "eprsteer verify": ((1, 300), "verify {directory}/checked.nc"),
    "eprsteer predict": ((1, 1000, 10**5), "predict {states} --out {directory}/predicted.csv"),
    "eprsteer --help": ((1,), "--help"),
}


def write_states(path, count):
    np.save(path, draw_states("bures", count, np.random.default_rng(count)))


def get_states_path(root, count):
    path = root / str(count) / "states.npy"
    if not path.exists():
        path.parent.mkdir()
        with ProcessPoolExecutor(1) as elsewhere:  # children inherit this process's peak memory
            elsewhere.submit(write_states, path, count).result()
    return path


def time_call(name, small, path):
    _, prepare, call = CALLS[name]
    call(prepare(small))
    argument = prepare(path)
    start = time.perf_counter()
    call(argument)
    print(time.perf_counter() - start)


def measure_process(arguments, cores):
    """The output, the seconds and the peak megabytes of a Python process."""
    threads = {f"{library}_NUM_THREADS": str(cores) for library in ("NUMBA", "OMP")}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | threads, stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def main(root, chosen):
    print("| | states | one core, s | two cores, s | speed-up | peak MB |")
    for name, (sizes, *_) in (CALLS | COMMANDS).items():
        for count in sizes if not chosen or any(each in name for each in chosen) else ():
            path, seconds = get_states_path(root, count), []
            for cores in (1, 2):
                if name in CALLS:
                    output, _, peak = measure_process(
                        [__file__, "--call", name, get_states_path(root, 1), path], cores
                    )
                    seconds.append(float(output))
                else:
                    words = [
                        word.format(states=path, directory=path.parent) for word in COMMANDS[name][1].split()
                    ]
                    _, elapsed, peak = measure_process(["-m", "eprsteer", *words], cores)
                    seconds.append(elapsed)
            one, two = seconds
            print(
                f"| {name} | {count:,} | {one:.3g} | {two:.3g} | {one / two:.1f} | {peak:.0f} |", flush=True
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        time_call(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as directory:
            main(Path(directory), sys.argv[1:])
