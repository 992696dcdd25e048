"""Many settings, loss, weight and robustness, on one core: python benchmarks/measurements.py"""

import time

import numba
import numpy as np
from threadpoolctl import threadpool_limits

import eprsteer
from eprsteer.conic.reference import compute_measure_with_clarabel
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.settings import FEW_SETTINGS

EFFICIENCY = 0.6
# Settings, efficiency and the number of states.
LARGE = [(16, 1, 40), (32, 1, 20), (100, 1, 4), (300, 1, 2), (16, EFFICIENCY, 20), (30, EFFICIENCY, 10)]
STATES, PEER_STATES = 512, 4


def time_call(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def benchmark_many_settings(rng):
    print("| settings | efficiency | states | median, s | slowest, s | widest bracket |")
    for m, efficiency, count in LARGE:
        rho = draw_states("ginibre", count, rng)
        runs = [
            time_call(eprsteer.visibility, state, draw_directions((m,), rng), efficiency) for state in rho
        ]
        seconds = [each for each, _ in runs]
        width = max((1 / result.lower - 1 / result.upper).item() for _, result in runs)
        print(
            f"| {m} | {efficiency} | {count} | {np.median(seconds):.2g} | {max(seconds):.2g} | {width:.0e} |"
        )


def compare_with_clarabel(measure, rng):
    """The visibility is with loss."""
    ratios, differences = [], []
    for m in FEW_SETTINGS:
        rho = 0.8 * draw_states("rank1", STATES, rng) + 0.2 * draw_states("ginibre", STATES, rng)
        efficiency = EFFICIENCY if measure == "visibility" else 1
        sigma = eprsteer.assemblage(rho, draw_directions((STATES, m), rng), efficiency)
        own_seconds, result = time_call(eprsteer.quantify, sigma, measure)
        compute_measure_with_clarabel(sigma[-1], measure)  # compiles the problem
        peer = [time_call(compute_measure_with_clarabel, each, measure) for each in sigma[:PEER_STATES]]
        values = 1 / result.upper.values if measure == "visibility" else result.upper.values
        differences += [abs(value - own_value) for (_, value), own_value in zip(peer, values, strict=False)]
        ratios.append(np.mean([seconds for seconds, _ in peer]) / (own_seconds / STATES))
    cells = " | ".join(f"{ratio:.0f}" for ratio in [*ratios, np.exp(np.log(ratios).mean())])
    print(f"| {measure} | {cells} | {max(differences):.0e} |")


def main():
    numba.set_num_threads(1)
    rng = np.random.default_rng(2028)
    warm = draw_states("ginibre", 1, rng)
    for m, efficiency in [(3, 1), (3, EFFICIENCY), (14, 1)]:
        eprsteer.visibility(warm, draw_directions((m,), rng), efficiency)
    eprsteer.quantify(eprsteer.assemblage(warm, np.eye(3)), "weight")
    print("| Clarabel's time over ours | m = 2..8 | geometric mean | largest difference |")
    for measure in ("visibility", "weight", "robustness"):
        compare_with_clarabel(measure, rng)
    for m, efficiency in [(16, 1), (32, 1), (16, EFFICIENCY)]:
        seconds, _ = time_call(eprsteer.best_measurements, draw_states("ginibre", 1, rng), m, efficiency)
        print(f"best_measurements, m = {m}, efficiency {efficiency}: {seconds:.1f} s")
    benchmark_many_settings(rng)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
