"""A user's measure, registered without any edit to the package."""

import os
import runpy
import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import eprsteer
from eprsteer.certificates.measures import registry, weight
from eprsteer.states.ensembles import draw_states

MODULE = '''
"""The least Tr W(Σz − ρ_B) over local assemblages Z ≥ σ, with W = I + σ_z/2."""

import numpy as np

from eprsteer.certificates.inequality import compute_shortfall, evaluate_terms
from eprsteer.certificates.local_model import compute_max_eigenvalue, raise_into_cone, sum_hidden_states
from eprsteer.certificates.measures.interface import Program

slack_sign, uses_filter = -1, False
W = np.array([1.0, 0, 0, 0.5])


def formulate_program(sigma, probabilities, trace):
    return Program(sigma, W[None], 2 * np.ones_like(probabilities), center_shift=-0.25)


def compute_lower_bound(assemblages, offset, terms):
    terms = -raise_into_cone(-terms)
    shortfall, error = compute_shortfall(assemblages, offset, terms, assemblages.marginal)
    scale = 1 + 2 * (compute_max_eigenvalue(offset + shortfall - W).clip(0) + error)  # offset ≤ scale · W
    return (-evaluate_terms(terms, assemblages.sigma) - error) / scale - assemblages.marginal @ W


def compute_upper_bound(assemblages, model):
    local, total, rounding = sum_hidden_states(assemblages, model.hidden_states, model.strategies)
    deficit = compute_max_eigenvalue(assemblages.sigma - local).clip(0).sum(axis=2).max(axis=1)
    return (total - assemblages.marginal) @ W + deficit + 8 * (rounding + assemblages.imprecision)
'''


@pytest.fixture
def sigma(monkeypatch, tmp_path):
    """Assemblages, with the measure "tilted" registered for the duration of a test."""
    monkeypatch.setattr(registry, "_MEASURES", dict(registry._MEASURES))
    (tmp_path / "tilted.py").write_text(MODULE, encoding="utf-8")
    eprsteer.register_measure("tilted", SimpleNamespace(**runpy.run_path(tmp_path / "tilted.py")))
    return eprsteer.assemblage(
        0.9 * draw_states("rank1", 3, np.random.default_rng(0)) + 0.025 * np.eye(4), np.eye(3)
    )


def solve_with_cvxpy(sigma):
    hidden = {strategy: cp.Variable((2, 2), hermitian=True) for strategy in product((0, 1), repeat=3)}
    constraints = [z >> 0 for z in hidden.values()]
    for x, a in product(range(3), range(2)):
        constraints.append(sum(z for strategy, z in hidden.items() if strategy[x] == a) >> sigma[x, a])
    cost = cp.real(cp.trace(np.diag([1.5, 0.5]) @ (sum(hidden.values()) - sigma[0].sum(axis=0))))
    return cp.Problem(cp.Minimize(cost), constraints).solve("SCS", eps=1e-8)


def test_quantify_and_verify_take_a_registered_measure(sigma):
    result, expected = eprsteer.quantify(sigma, "tilted"), [solve_with_cvxpy(each) for each in sigma]
    assert min(expected) > 0.01 and result.converged.all() and eprsteer.verify(result).all()
    np.testing.assert_allclose([result.lower, result.upper], [expected] * 2, atol=2e-6)
    for shift in (1e-4, -1e-4):
        assert not eprsteer.verify(
            result.assign(lower=result.lower + shift, upper=result.upper + shift)
        ).any()


def test_a_new_process_verifies_through_an_entry_point_without_a_solver(sigma, tmp_path):
    eprsteer.save(eprsteer.quantify(sigma, "tilted"), tmp_path / "result.nc")
    (metadata := tmp_path / "tilted-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: tilted\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[eprsteer.measures]\ntilted = tilted\n")
    script = """
import sys, eprsteer
print(eprsteer.verify(eprsteer.load("result.nc")).all(), {"numba", "cvxpy", "eprsteer.conic"} & set(sys.modules))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.split() == ["True", "set()"]


def test_bad_registrations_and_names_are_refused(sigma):
    with pytest.raises(eprsteer.InputError, match="'robustness' is already registered"):
        eprsteer.register_measure("robustness", weight)
    with pytest.raises(eprsteer.InputError, match="'partial' lacks uses_filter, formulate_program"):
        eprsteer.register_measure("partial", SimpleNamespace(slack_sign=1))
    for name in ("partial", ["weight"]):
        with pytest.raises(eprsteer.InputError, match="one of visibility, weight, robustness, tilted, not"):
            eprsteer.quantify(sigma, name)
