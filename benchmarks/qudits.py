"""The visibility of random qudit problems beside SCS, Clarabel and QICS, on one core: python benchmarks/qudits.py

Our time is that of `eprsteer.visibility` on a batch, with validation and both proofs. A peer is called directly, on the
filtered program without redundant rows, and only its own setup and solve are timed. `--full` takes more problems, and
adds 20 qutrit bases. It needs `pip install qics`.
"""

import argparse
import resource
import time
from itertools import product

import clarabel
import numba
import numpy as np
import qics
import scs
from scipy import sparse
from threadpoolctl import threadpool_limits

import eprsteer
from eprsteer.states.hermitian import build_basis, to_components

TOLERANCE = 1e-6
SIZES = {3: range(2, 7), 4: range(2, 5)}
SKIP_FACTOR = (
    3  # a peer that takes this multiple of the fastest one's time gets no further problem of that size
)


def time_call(call, *arguments):
    """Processor time, so that other processes count less."""
    start = time.process_time()
    result = call(*arguments)
    return time.process_time() - start, result


def draw_problems(rng, count, d, m):
    """Hilbert-Schmidt states, and Haar-random bases."""
    factors = rng.normal(size=(count, d * d, d * d, 2)).view(complex)[..., 0]
    rho = factors @ factors.conj().mT
    kets = np.linalg.qr(rng.normal(size=(count, m, d, d, 2)).view(complex)[..., 0])[0]
    return rho / np.einsum("nii->n", rho)[:, None, None], kets[..., None] * kets[..., None, :].conj()


def build_program(rho, effects):
    """A and c of: minimize Σ z_0 subject to (A ⊗ I) z = c, whose first row is left out."""
    sigma, (m, d) = eprsteer.assemblage(rho, effects)[0], effects.shape[:2]
    values, vectors = np.linalg.eigh(d * sigma[0].sum(axis=0))
    root = vectors / np.sqrt(values) @ vectors.conj().T
    members = to_components(root @ sigma @ root)[:, 1:].reshape(-1, d * d)
    responses = np.eye(d)[list(product(range(d), repeat=m))][..., 1:].reshape(d**m, -1)
    # The noise enters only the rows' first components, which keeps A sparse.
    matrix = sparse.kron(np.insert(responses, 0, 1, axis=1).T, sparse.eye(d * d)).tocsr()
    noise = np.zeros(matrix.shape[0])
    noise[d * d :: d * d] = 1 / d
    centered = matrix - sparse.csr_matrix(noise[:, None]) @ matrix[[0]]
    return centered[1:], (np.append(np.zeros(d * d), members) - noise)[1:], d


def build_dual_data(matrix, vectorized_basis):
    """For slacks b − Ax in a product of cones, with the basis matrices vectorized as the peer expects."""
    count = matrix.shape[1] // len(vectorized_basis)
    constraints = -sparse.kron(sparse.eye(count), sparse.csr_matrix(vectorized_basis.T)) @ matrix.T
    return sparse.csc_matrix(constraints), np.tile(vectorized_basis[0], count), count


def run_scs(matrix, c, d):
    entries = [
        part
        for column in range(d)
        for row in range(column, d)
        for entry in [build_basis(d)[:, row, column]]
        for part in ([entry.real] if row == column else [2**0.5 * entry.real, 2**0.5 * entry.imag])
    ]
    constraints, b, count = build_dual_data(matrix, np.column_stack(entries))
    options = {"eps_abs": TOLERANCE, "eps_rel": TOLERANCE, "verbose": False}
    data, cones = {"A": constraints, "b": b, "c": c}, {"cs": [d] * count}
    return time_call(lambda: -scs.SCS(data, cones, **options).solve()["info"]["pobj"])


def run_clarabel(matrix, c, d):
    basis, (rows, columns) = build_basis(d), np.tril_indices(2 * d)
    real = np.block([[basis.real, -basis.imag], [basis.imag, basis.real]])
    constraints, b, count = build_dual_data(
        matrix, real[:, rows, columns] * np.where(rows == columns, 1, 2**0.5)
    )
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = TOLERANCE
    data = sparse.csc_matrix((len(c), len(c))), c, constraints, b, [clarabel.PSDTriangleConeT(2 * d)] * count
    return time_call(lambda: -clarabel.DefaultSolver(*data, settings).solve().obj_val)


def run_qics(matrix, c, d):
    constraints, b, count = build_dual_data(matrix, build_basis(d).view(float).reshape(d * d, -1) / d)
    cones = [qics.cones.PosSemidefinite(d, iscomplex=True) for _ in range(count)]
    model = qics.Model(c=b[:, None], A=sparse.csr_matrix(-constraints.T), b=c[:, None], cones=cones)
    options = {"tol_gap": TOLERANCE, "tol_feas": TOLERANCE, "verbose": 0}
    return time_call(lambda: qics.Solver(model, **options).solve()["p_obj"])


PEERS = {"SCS": run_scs, "Clarabel": run_clarabel, "QICS": run_qics}


def compare_with_peers(rng, d, m, peer_count):
    rho, effects = draw_problems(rng, max(128, 2**14 // d**m), d, m)
    eprsteer.visibility(rho[0], effects[0])
    seconds, result = time_call(eprsteer.visibility, rho, effects)
    assert result.converged.all()
    times, differences = {name: [] for name in PEERS}, []
    for index in range(peer_count):
        program, fastest = (
            build_program(rho[index], effects[index]),
            min(sum(each) or np.inf for each in times.values()),
        )
        for name, run_peer in PEERS.items():
            if len(times[name]) == index and sum(times[name]) <= SKIP_FACTOR * fastest:
                peer_seconds, g = run_peer(*program)
                times[name].append(peer_seconds)
                differences.append(abs(g - 1 / result.upper.values[index]))
    means = [np.mean(each) for each in times.values()]
    ratio, cells = min(means) / (seconds / len(rho)), " | ".join(f"{1e3 * each:.3g}" for each in means)
    print(
        f"| {d} | {m} | {1e6 * seconds / len(rho):.0f} | {cells} | {ratio:.0f} | {max(differences):.0e} |",
        flush=True,
    )
    return ratio


def benchmark_many_bases(rng, m, count):
    runs = [
        time_call(eprsteer.visibility, *problem)
        for problem in zip(*draw_problems(rng, count, 3, m), strict=True)
    ]
    seconds, converged_count = [each for each, _ in runs], sum(result.converged.item() for _, result in runs)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{m} qutrit bases: median {np.median(seconds):.2g} s, slowest {max(seconds):.2g} s, "
        f"{converged_count} of {count} converged; peak memory of the process {megabytes:.0f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    is_full, rng = parser.parse_args().full, np.random.default_rng(2029)
    numba.set_num_threads(1)
    eprsteer.visibility(*draw_problems(rng, 1, 3, 9))
    for m, count in [(12, 5), (20, 3)] if is_full else [(12, 3)]:
        benchmark_many_bases(rng, m, count)
    for run_peer in PEERS.values():
        run_peer(*build_program(*(each[0] for each in draw_problems(rng, 1, 3, 2))))
    print(
        f"| d | m | eprsteer, µs | {' | '.join(f'{name}, ms' for name in PEERS)} | ratio | largest difference |"
    )
    for d, settings in SIZES.items():
        ratios = [compare_with_peers(rng, d, m, 8 if is_full else 2) for m in settings]
        print(f"d = {d}: geometric mean {np.exp(np.log(ratios).mean()):.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
