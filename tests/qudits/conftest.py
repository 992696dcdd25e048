"""Random problems, and reference programs in cvxpy that share no code with the package."""

from itertools import product
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import null_space


def draw_state(rng, size, rank=None):
    factor = rng.normal(size=(size, rank or size, 2)).view(complex)[..., 0]
    return factor @ factor.conj().T / np.vdot(factor, factor).real


def draw_povms(rng, m, size, outcomes=None):
    """Effects of rank 1: projectors, unless there are more outcomes than dimensions."""
    kets = np.linalg.qr(rng.normal(size=(m, outcomes or size, size, 2)).view(complex)[..., 0])[0]
    return kets[..., None] * kets[..., None, :].conj()


def compute_members(rho, effects):
    size = effects.shape[-1]
    return np.einsum("xaji,ikjl->xakl", effects, rho.reshape(2 * (size, len(rho) // size)))


def solve_problem(objective, constraints, solver="SCS"):
    """Clarabel is more accurate, but fails on redundant equalities."""
    problem = cp.Problem(objective, constraints)
    problem.solve(solver=solver, **({"eps": 1e-8} if solver == "SCS" else {}))
    assert problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return problem.value


def compute_measure(sigma, measure, noise=None, fixes_marginal=False):
    """1/visibility, the weight or the robustness. For the weight, hidden states are restricted to their faces."""
    (m, k, size, _), hidden, constraints = sigma.shape, {}, []
    kernels = [
        [null_space(member, 1e-10) if member.any() else np.eye(size) for member in row] for row in sigma
    ]
    for strategy in product(range(k), repeat=m):
        selected = np.hstack([kernels[x][a] for x, a in enumerate(strategy)])
        face = null_space(selected.conj().T, 1e-8) if measure == "weight" and selected.size else np.eye(size)
        if rank := face.shape[1]:
            variable = cp.Variable((rank, rank), hermitian=rank > 1)
            hidden[strategy] = face @ variable @ face.conj().T
            constraints.append(variable >> 0)
    if not hidden:
        return 1.0
    total, g = sum(hidden.values()), cp.Variable()
    noise = np.einsum("xaii->xa", sigma).real if noise is None else noise
    for x, a in np.ndindex(m, k):
        local = sum((z for strategy, z in hidden.items() if strategy[x] == a), cp.Constant(0 * sigma[x, a]))
        support = np.linalg.eigh(sigma[x, a])[1][:, kernels[x][a].shape[1] :]
        if measure == "visibility":
            constraints.append(local == sigma[x, a] + (g - 1) * noise[x, a] * sigma[0].sum(axis=0))
        elif measure == "robustness":
            constraints.append(local >> sigma[x, a])
        elif support.size:
            constraints.append(support.conj().T @ (sigma[x, a] - local) @ support >> 0)
    if fixes_marginal:
        constraints.append(total == g * np.eye(size))
    trace = cp.real(cp.trace(total))
    objective = {"visibility": g, "weight": 1 - trace, "robustness": trace - 1}[measure]
    return solve_problem(
        cp.Minimize(objective),
        constraints,
        "SCS" if measure == "visibility" or fixes_marginal else "CLARABEL",
    )


@pytest.fixture
def reference():
    functions = draw_state, draw_povms, compute_members, solve_problem, compute_measure
    return SimpleNamespace(**{function.__name__: function for function in functions})
