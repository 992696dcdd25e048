"""Lower bounds for m settings, on Ginibre states and one core: python benchmarks/fewest_settings.py"""

import time

import numba
import numpy as np
from threadpoolctl import threadpool_limits

import eprsteer
from eprsteer.states.ensembles import draw_states

CASES = [(2, 0.001, 41), (3, 0.01, 21), (4, 0.03, 11)]  # settings, gap and the number of states


def main():
    numba.set_num_threads(1)
    rng = np.random.default_rng(2030)
    eprsteer.best_measurements(draw_states("ginibre", 3, rng), 3, prove=0.05)
    print("| m | gap | states | by a cover | reached | median, s | slowest, s | slowest verify, s |")
    for m, gap, count in CASES:
        rows = []
        for state in draw_states("ginibre", count, rng):
            start = time.perf_counter()
            result = eprsteer.best_measurements(state, m, prove=gap)
            proved = time.perf_counter()
            assert eprsteer.verify(result).all()
            rows.append(
                [
                    result.sizes["cover"] > 0,
                    result.reached.item(),
                    proved - start,
                    time.perf_counter() - proved,
                ]
            )
        covered, reached, proving, verifying = np.transpose(rows)
        times = f"{np.median(proving):.2g} | {proving.max():.2g} | {verifying.max():.2g}"
        print(f"| {m} | {gap} | {count} | {covered.sum():.0f} | {reached.sum():.0f} | {times} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
