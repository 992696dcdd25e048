"""Time `compute_phase_diagram` against `classify_hierarchy` at every point, and compare their levels.

python benchmarks/phase_diagram.py [--family bowles] [--size 200] [--sample 2000]

`classify_hierarchy` runs on a random sample of the points, and its time is scaled to the grid. `--sample 0` takes all.
"""

import argparse
import time
from collections import Counter

import numpy as np

import eprsteer
from eprsteer import apply_channel, make_state

FAMILIES = {
    "bowles": lambda p, y: make_state("bowles", p=p, theta=y * np.pi / 4),
    "tilted_werner": lambda p, y: make_state("tilted_werner", p=p, theta=y * np.pi / 4),
    "damped_werner": lambda p, y: apply_channel(
        make_state("werner", p=p), "amplitude_damping", y, party="bob"
    ),
    "bell_diagonal": lambda x, y: make_state("bell_diagonal", t1=-x, t2=-y, t3=-x * y),
    "gisin": lambda p, y: make_state("gisin", p=p, theta=y * np.pi / 4),
}


def measure_time(function, *arguments):
    """The result, the wall time and the CPU time."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall_start, time.process_time() - cpu_start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, default="bowles")
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--sample", type=int, default=2000)
    options = parser.parse_args()
    family, axis = FAMILIES[options.family], np.linspace(0, 1, options.size)
    eprsteer.compute_phase_diagram(FAMILIES["bowles"], [0.49, 0.51], [0.5, 1])  # loads the kernels

    diagram, wall, cpu = measure_time(eprsteer.compute_phase_diagram, family, axis, axis)
    levels = diagram.level.values.ravel()
    print(f"{options.family}, {options.size} × {options.size}: {wall:.1f} s ({cpu:.1f} s of CPU time)")
    print(f"{diagram.sizes['anchor']} anchors; levels: {dict(Counter(levels.tolist()))}")
    is_verified, verify_wall, verify_cpu = measure_time(eprsteer.verify, diagram)
    print(
        f"verify: {is_verified.sum()} of {len(levels)} in {verify_wall:.1f} s ({verify_cpu:.1f} s of CPU time)"
    )

    rows = np.sort(np.random.default_rng(0).permutation(len(levels))[: options.sample or None])
    rho = (diagram.rho.values @ [1, 1j]).reshape(-1, 4, 4)[rows]
    direct, direct_wall, direct_cpu = measure_time(eprsteer.classify_hierarchy, rho)
    scale = len(levels) / len(rows)
    print(
        f"classify_hierarchy on {len(rows)} points, scaled to the grid: {scale * direct_wall:.0f} s, "
        f"{scale * direct_wall / wall:.1f} times as long ({scale * direct_cpu / cpu:.1f} in CPU time)"
    )
    pairs = zip(levels[rows].tolist(), direct.level.values.tolist(), strict=True)
    print("differing levels (diagram, direct):", dict(Counter(pair for pair in pairs if pair[0] != pair[1])))


if __name__ == "__main__":
    main()
