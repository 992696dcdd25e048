"""Reference implementations in cvxpy for given measurements. They share no code with the solver or the filter."""

from functools import cache
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.states.pauli import PAULI


def _compute_filtered_differences(rho: Complexes, directions: Floats) -> Floats:
    """The Pauli means (m, 4) of σ(+|x) − σ(−|x), after the filter that makes Bob's marginal I/2."""
    blocks = rho.reshape(2, 2, 2, 2)
    weights, vectors = np.linalg.eigh(np.einsum("ajak->jk", blocks))
    differences = np.einsum("xi,iba,ajbk->xjk", directions, PAULI[1:], blocks)
    if weights[0] < 1e-13:
        return np.asarray(np.einsum("xjj->x", differences).real[:, None] * [1, 0, 0, 0])
    root = (vectors / np.sqrt(2 * weights)) @ vectors.conj().T
    return np.asarray(np.einsum("xjk,ikj->xi", root @ differences @ root, PAULI).real)


@cache
def _build_witness_sdp(m: int) -> tuple[Any, Any]:
    """Each Hermitian block is written out as a real one, which cvxpy would take twenty times as long to do."""
    as_real = np.array([np.block([[s.real, -s.imag], [s.imag, s.real]]).ravel() for s in PAULI])
    data, witness = cp.Parameter((m, 4)), cp.Variable((m + 1, 4))
    constraints = [witness[0, 0] == 1 / 2**m]  # with this scaling SCS is twice as fast
    for signs in product((1, -1), repeat=m):
        constraints.append(cp.reshape(np.array([1, *signs]) @ witness @ as_real, (4, 4), order="C") >> 0)
    return cp.Problem(cp.Maximize(-cp.sum(cp.multiply(witness[1:], data))), constraints), data


@cache
def _build_witness_socp(m: int) -> tuple[Any, Any]:
    data, dual = cp.Parameter((m, 4)), cp.Variable((m + 1, 4))
    slacks = np.array([(1, *signs) for signs in product((1, -1), repeat=m)]) @ dual
    constraints = [dual[0, 0] == 1, cp.SOC(slacks[:, 0], slacks[:, 1:], axis=1)]
    return cp.Problem(cp.Maximize(-cp.sum(cp.multiply(dual[1:], data))), constraints), data


def _solve_problem(problem: Any, solver: str, **options: float) -> float:
    problem.solve(solver=solver, **options)
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise RuntimeError(f"{solver} ended with status {problem.status}")
    return float(problem.value)


def compute_g_with_scs(rho: Complexes, directions: Floats, **options: float) -> float:
    """1/visibility of one state from the witness SDP on 2×2 Hermitian blocks, compiled once for each m."""
    problem, data = _build_witness_sdp(len(directions))
    data.value = _compute_filtered_differences(rho, directions)
    return 2.0 ** len(directions) * _solve_problem(problem, "SCS", **options)


def compute_g_with_clarabel(rho: Complexes, directions: Floats) -> float:
    """1/visibility of one state from the cone form, compiled once for each m."""
    problem, data = _build_witness_socp(len(directions))
    data.value = _compute_filtered_differences(rho, directions)
    return _solve_problem(problem, "CLARABEL")


@cache
def _build_measure_socp(measure: str, m: int, k: int) -> tuple[Any, Any, Any]:
    sigma, noise, hidden = cp.Parameter((m * k, 4)), cp.Parameter((m * k, 4)), cp.Variable((k**m, 4))
    strategies = np.array(list(product(range(k), repeat=m)))
    local = (strategies[..., None] == np.arange(k)).reshape(k**m, m * k).T @ hidden
    total, constraints = cp.sum(hidden[:, 0]), [cp.SOC(hidden[:, 0], hidden[:, 1:], axis=1)]
    if measure == "visibility":
        # The other equalities follow from these, and Clarabel fails if they are included.
        g, rows = cp.Variable(), [row for row in range(m * k) if row % k or row == 0]
        constraints.append(local[rows] == (sigma + (g - 1) * noise)[rows])
        return cp.Problem(cp.Minimize(g), constraints), sigma, noise
    slack, cost = (sigma - local, 1 - total) if measure == "weight" else (local - sigma, total - 1)
    constraints.append(cp.SOC(slack[:, 0], slack[:, 1:], axis=1))
    return cp.Problem(cp.Minimize(cost), constraints), sigma, noise


def compute_measure_with_clarabel(
    assemblage: Complexes, measure: str, probabilities: Floats | None = None
) -> float:
    """1/visibility, the weight or the robustness of one assemblage (m, k, 2, 2), on all k^m strategies.

    It is compiled once for each size. The noise has the outcome `probabilities` (m, k); by default, their own.
    """
    problem, sigma, noise = _build_measure_socp(measure, *assemblage.shape[:2])
    vectors = np.einsum("xajk,ikj->xai", assemblage, PAULI).real
    sigma.value = vectors.reshape(-1, 4)
    noise.value = np.outer(
        vectors[..., 0] if probabilities is None else probabilities, vectors[0].sum(axis=0)
    )
    return _solve_problem(problem, "CLARABEL")
