"""Width and time of `critical_radius` on Porto et al.'s states and on awkward families.

Usage: NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/critical_radius.py porto_states.csv
"""

import argparse
import time

import numpy as np
from scipy.special import elliprg

from eprsteer import critical_radius, verify
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_states
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.pauli import build_diagonal_states


def report_timing(name, rho, width):
    started = time.perf_counter()
    result = critical_radius(rho, width)
    solved = time.perf_counter()
    verified = verify(result).sum()
    widths, n = (result.upper - result.lower).values, len(rho)
    print(
        f"{name:16} width mean {widths.mean():.5f}, largest {widths.max():.5f}; "
        f"reached {result.reached.values.sum()}/{n}, verified {verified}/{n}; "
        f"{(solved - started) / n:.2f} s a state, {(time.perf_counter() - solved) / n:.2f} s to verify",
        flush=True,
    )
    return result.lower.values, result.upper.values


def is_valid_state(a, t):
    rho = build_diagonal_states(a, t)
    return rho[np.linalg.eigvalsh(rho)[:, 0] > 0]


def draw_families(rng):
    rank3 = draw_states("rank3", 100_000, rng)
    lopsided = np.abs(np.linalg.norm(compute_canonical_form(rank3).a, axis=1) - 0.93) < 0.02
    x_states = draw_states("rank2", 2000, rng) * (np.eye(4) + np.eye(4)[::-1])
    flat = rng.uniform(0.3, 0.8, (20_000, 3)) * [1, 1, 1e-6]
    return {
        "Ginibre": draw_states("ginibre", 1000, rng),
        "|a| 0.91 to 0.95": rank3[lopsided],
        "rank 2": draw_states("rank2", 1000, rng),
        "X states": x_states[compute_partial_transpose_minimum(x_states) < 0],
        "singular T": is_valid_state(rng.uniform(-0.5, 0.5, (20_000, 3)), flat),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("porto_states")
    parser.add_argument("--width", type=float, default=0.003)
    parser.add_argument("--each", type=int, default=10, help="states of each family")
    options = parser.parse_args()
    rng = np.random.default_rng(2027)
    critical_radius(draw_states("rank2", 1, rng), 0.05)  # compile

    table = np.loadtxt(options.porto_states, delimiter=",", skiprows=1)
    lower, upper = report_timing(
        "Porto et al.", (table[:, 4:20] + 1j * table[:, 20:]).reshape(-1, 4, 4), options.width
    )
    for name, (low, high) in {"Nguyen's LP": table.T[:2], "Porto et al.": table.T[2:4]}.items():
        overlaps = ((lower <= high) & (upper >= low)).sum()
        print(f"  {name}: mean width {(high - low).mean():.5f}; overlaps ours on {overlaps}/{len(table)}")
    if options.each:
        for name, rho in draw_families(rng).items():
            report_timing(name, rho[: options.each], options.width)
        rho = is_valid_state(np.zeros((2000, 3)), -rng.uniform(0.2, 1, (2000, 3)))[: options.each]
        lower, upper = report_timing("a = 0", rho, options.width)
        exact = 1 / (2 * elliprg(*compute_canonical_form(rho).t.T ** 2))
        print(f"  contains the closed form on {((lower <= exact) & (exact <= upper)).sum()}/{len(rho)}")


if __name__ == "__main__":
    main()
