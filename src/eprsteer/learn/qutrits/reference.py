"""The visibility's program for qudits in cvxpy: a second opinion that shares no code with the solver."""

from itertools import product

import cvxpy as cp
import numpy as np

from eprsteer.arrays import Complexes


def compute_qudit_g_with_scs(rho: Complexes, effects: Complexes) -> float:
    """Return 1/visibility for Alice's effects (m, k, d, d): the least g for which σ + (g − 1) noise is local."""
    setting_count, outcome_count, alice, _ = effects.shape
    bob = len(rho) // alice
    members = np.einsum("xaji,ikjl->xakl", effects, rho.reshape(alice, bob, alice, bob))
    noise = np.einsum("xaii,kl->xakl", effects, members[0].sum(axis=0)) / alice
    strategies = product(range(outcome_count), repeat=setting_count)
    hidden, g = {each: cp.Variable((bob, bob), hermitian=True) for each in strategies}, cp.Variable()
    constraints = [state >> 0 for state in hidden.values()] + [
        sum(state for each, state in hidden.items() if each[x] == a) == members[x, a] + (g - 1) * noise[x, a]
        for x, a in np.ndindex(setting_count, outcome_count)
    ]
    return float(cp.Problem(cp.Minimize(g), constraints).solve(solver="SCS", eps=1e-7))
