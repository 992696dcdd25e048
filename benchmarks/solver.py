"""`visibility` beside QOCO, its generated code, and cvxpy's solvers, on one core: python benchmarks/solver.py"""

import time
from functools import partial

import numba
import numpy as np
from qoco_peers import MAX_GENERATED, make_direct_solver, make_generated_solver
from threadpoolctl import threadpool_limits

import eprsteer
from eprsteer.conic.reference import compute_g_with_clarabel, compute_g_with_scs
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.filter import filter_states
from eprsteer.states.settings import FEW_SETTINGS

STATES, PEER_STATES = 8192, 64


def time_per_state(call, *arrays):
    """The best of three times per state, after a first call that compiles, and the values."""
    call(*(array[:1] for array in arrays))
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        values = call(*arrays)
        seconds.append(time.perf_counter() - start)
    return min(seconds) / len(values), values


def solve_each(peer, rho, directions):
    return np.array(list(map(peer, rho, directions, strict=True)))


def main():
    numba.set_num_threads(1)
    rng = np.random.default_rng(2027)
    rho = draw_states("ginibre", STATES, rng)
    print(
        "| m | ours, µs | the time over ours of: QOCO | qocogen | the faster of them | Clarabel | SCS | difference |"
    )
    rows = []
    for m in FEW_SETTINGS:
        directions = draw_directions((STATES, m), rng)
        eprsteer_seconds, g = time_per_state(
            lambda *build_programs: 1 / eprsteer.visibility(*build_programs).upper.values, rho, directions
        )
        peer_inputs = rho[:PEER_STATES], directions[:PEER_STATES]
        steered = peer_inputs[1] @ filter_states(peer_inputs[0])[0]
        peers = [
            time_per_state(make_direct_solver(m), steered),
            time_per_state(make_generated_solver(m), steered)
            if m <= MAX_GENERATED
            else (np.nan, g[:PEER_STATES]),
        ]
        peers += [
            time_per_state(partial(solve_each, peer), *peer_inputs)
            for peer in (compute_g_with_clarabel, compute_g_with_scs)
        ]
        qoco, qocogen, clarabel, scs = (seconds / eprsteer_seconds for seconds, _ in peers)
        rows.append([qoco, qocogen, np.fmin(qoco, qocogen), clarabel, scs])
        difference = max(np.abs(values - g[:PEER_STATES]).max() for _, values in peers[:3])
        print(
            f"| {m} | {eprsteer_seconds * 1e6:.1f} | {' | '.join(f'{x:.0f}' for x in rows[-1])} | {difference:.0e} |",
            flush=True,
        )
    print(f"| geometric mean | | {' | '.join(f'{x:.0f}' for x in np.exp(np.log(rows).mean(axis=0)))} | |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
