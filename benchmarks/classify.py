"""Time and undecided share of `classify` on random states, and its verdicts on states with known local models.

Usage: python benchmarks/classify.py [--states 10000] [--povm examplesPOVM.mat]
"""

import argparse
import time
from collections import Counter

import numba
import numpy as np
import scipy.io

from eprsteer import classify, verify
from eprsteer.states.ensembles import ENSEMBLES, draw_states


def report_timing(name, rho):
    started = time.perf_counter()
    result = classify(rho)
    solved = time.perf_counter()
    verified = verify(result).sum()
    print(
        f"{name}: {len(rho)} states in {solved - started:.1f} s on {numba.get_num_threads()} threads, "
        f"{(result.verdict == 'undecided').values.mean():.2%} undecided, {result.nbytes / 1e6:.1f} MB; "
        f"{verified} verified in {time.perf_counter() - solved:.1f} s"
    )
    for (verdict, evidence), count in Counter(
        zip(result.verdict.values, result.evidence.values, strict=True)
    ).items():
        print(f"  {count:7} {verdict} ({evidence})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=10_000)
    parser.add_argument("--ensemble", choices=ENSEMBLES, default="ginibre")
    parser.add_argument("--povm", help="examplesPOVM.mat of Cavalcanti, Guerini, Rabelo and Skrzypczyk")
    options = parser.parse_args()
    classify(draw_states("ginibre", 100, np.random.default_rng(0)))  # compile
    report_timing(
        options.ensemble, draw_states(options.ensemble, options.states, np.random.default_rng(2027))
    )
    if options.povm:
        report_timing("known local models", np.moveaxis(scipy.io.loadmat(options.povm)["rholist"], 2, 0))


if __name__ == "__main__":
    main()
