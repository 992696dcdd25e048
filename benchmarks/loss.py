"""Time `critical_radius`, `classify` and `verify` at a detection efficiency, and report the brackets' widths.

python benchmarks/loss.py [--states 4]
"""

import argparse
import time
import warnings

import numpy as np

import eprsteer
from eprsteer.states.ensembles import draw_states

EFFICIENCIES = (0.9, 0.6, 0.2, 0.05)
WIDTH = 0.005


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def report_brackets(name, states):
    rows = []
    for efficiency in EFFICIENCIES:
        for rho in states:
            result, seconds = time_call(eprsteer.critical_radius, rho, WIDTH, efficiency=efficiency)
            is_verified, verify_seconds = time_call(eprsteer.verify, result)
            assert is_verified.all()
            rows.append(((result.upper - result.lower).item(), seconds, verify_seconds))
    widths, seconds, verify_seconds = np.transpose(rows)
    print(
        f"{name}: {(widths <= WIDTH).sum()} of {len(rows)} brackets within {WIDTH}, "
        f"{((widths <= WIDTH) & (seconds <= 1)).sum()} of them within 1 s; widest {widths.max():.4f}; "
        f"median {np.median(seconds):.2f} s, longest {seconds.max():.2f} s; verify {np.median(verify_seconds):.3f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=4, help="of each random family")
    count, rng = parser.parse_args().states, np.random.default_rng(28)
    warnings.simplefilter("ignore", eprsteer.ConvergenceWarning)
    singlet = eprsteer.make_state("werner", p=1)
    noisy = 0.9 * singlet + 0.1 * draw_states("rank3", 5 * count, rng)
    eprsteer.critical_radius(noisy[-1], efficiency=0.5)  # loads the kernels
    report_brackets("singlet", [singlet])
    report_brackets("singlet with 10% random noise", noisy[:count])
    report_brackets("random states of rank 2", draw_states("rank2", count, rng))
    for efficiency in (0.6, 0.2, 0.0025):
        result, seconds = time_call(eprsteer.classify, noisy, efficiency=efficiency)
        counts = dict(
            zip(*map(np.ndarray.tolist, np.unique(result.verdict, return_counts=True)), strict=True)
        )
        print(f"classify at efficiency {efficiency}: {seconds / len(noisy):.3f} s a state; {counts}")


if __name__ == "__main__":
    main()
