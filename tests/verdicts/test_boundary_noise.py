"""Noise on entangled states that are just unsteerable, or just steerable, must not carry them across."""

import os
from itertools import product

import numpy as np
import pytest

import eprsteer
from eprsteer.states.pauli import from_theta, to_theta
from eprsteer.verdicts.uncertainty import Statistical

COUNT = int(os.environ.get("EPRSTEER_NOISE_STATES", 8))  # of each kind
WRONG = {0.5: "steerable", 0.5001: "unsteerable"}


def make_werner_states(p, strength, rng):
    """In random frames, after Bob's filter diag(1, strength). They steer exactly if p > 1/2."""
    alice, bob = np.linalg.qr(rng.normal(size=(2, COUNT, 2, 4)).view(complex))[0]
    local = np.array([np.kron(a, b * [1, strength]) for a, b in zip(alice, bob, strict=True)])
    rho = local @ from_theta(np.diag([1, -p, -p, -p])) @ local.conj().mT
    return rho / np.trace(rho, axis1=1, axis2=2).real[:, None, None]


@pytest.mark.parametrize("p", WRONG)
@pytest.mark.parametrize(
    ("noise", "strength"),
    [
        *product(["two decimals", "stated", "gaussian"], [1, 0.3, 0.05]),
        *product(["three decimals", "half precision"], [0.15, 0.05]),
    ],
)
def test_no_verdict_crosses_the_boundary(noise, p, strength):
    rng = np.random.default_rng(0)
    rho, errors = make_werner_states(p, strength, rng), None
    if noise == "half precision":
        rho = rho.view(float).astype(np.float16).astype(float).view(complex)
    elif noise == "stated":
        rho, errors = rho + rng.choice([-0.003, 0.003], (COUNT, 4, 8)).view(complex), 0.003
    elif noise == "gaussian":
        errors = Statistical(1e-4 * np.eye(15))
        rho = from_theta(
            to_theta(rho) + np.insert(rng.normal(0, 0.01, (COUNT, 15)), 0, 0, axis=1).reshape(-1, 4, 4)
        )
    else:
        rho = rho.round(2 if noise == "two decimals" else 3)
    result = eprsteer.classify(rho, errors)
    assert WRONG[p] not in result.verdict
    assert eprsteer.verify(result).all()
