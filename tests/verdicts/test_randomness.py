import cvxpy as cp
import numpy as np
import pytest
from scipy.stats import unitary_group

import eprsteer

ZX = np.eye(3)[[2, 0]]


def certify_guessing_probability(sigma, setting=0):
    result = eprsteer.certify_randomness(sigma, setting)
    assert eprsteer.verify(result).all() and result.min_entropy.values == pytest.approx(
        -np.log2(result.guessing_probability.values)
    )
    return result.guessing_probability.item()


@pytest.mark.parametrize(
    ("p", "efficiency", "expected"),
    [
        (0.5, 1, 1),
        (0.8, 1, 0.9),
        (0.9, 1, 0.55 + 0.19**0.5 / 2),
        (1, 1, 0.5),
        (1, 0.5, 1),
        (1, 0.6, 0.9),
        (1, 0.8, 0.7),
    ],
)
def test_closed_forms(p, efficiency, expected):
    bound = certify_guessing_probability(
        eprsteer.assemblage(eprsteer.make_state("werner", p=p), ZX, efficiency)
    )
    assert expected <= bound < expected + 1e-5


def test_two_unbiased_bases_of_a_maximally_entangled_qutrit():
    sigma = eprsteer.make_measurements("mub", d=3)[:2] / 3
    assert 1 / 3 <= certify_guessing_probability(sigma) < 1 / 3 + 1e-4


def solve_with_cvxpy(sigma, setting):
    m, k, d, _ = sigma.shape
    members = np.empty((k, m, k), object)
    for index in np.ndindex(members.shape):
        members[index] = cp.Variable((d, d), hermitian=True)
    constraints = [member >> 0 for member in members.flat]
    constraints += [sum(members[:, x, a]) == sigma[x, a] for x, a in np.ndindex(m, k)]
    constraints += [sum(members[e, x]) == sum(members[e, 0]) for e in range(1, k) for x in range(1, m)]
    objective = cp.real(sum(cp.trace(members[e, setting, e]) for e in range(k)))
    return cp.Problem(cp.Maximize(objective), constraints).solve(cp.SCS, eps=1e-8)


@pytest.mark.parametrize(
    ("d", "m", "efficiency", "setting"), [(2, 3, 1, 2), (2, 4, 0.9, 1), (3, 2, 1, 0), (2, 1, 1, 0)]
)
def test_random_assemblages_against_cvxpy(d, m, efficiency, setting):
    rng = np.random.default_rng(m)
    ket = np.diag(rng.uniform(0.6, 1, d)).ravel()
    rho = 0.97 * np.outer(ket, ket) / (ket @ ket) + 0.03 * np.eye(d * d) / d**2
    bases = np.reshape(unitary_group.rvs(d, size=m, random_state=rng), (m, d, d))
    sigma = eprsteer.assemblage(rho, bases[..., :, None] * bases[..., None, :].conj(), efficiency)[0]
    assert certify_guessing_probability(sigma, setting) == pytest.approx(
        solve_with_cvxpy(sigma, setting), abs=2e-6
    )


def test_a_batch_with_a_product_state_and_rounded_entries():
    states = np.array([np.diag([1, 0, 0, 0]), eprsteer.make_state("werner", p=0.8)])
    result = eprsteer.certify_randomness(
        eprsteer.assemblage(states, eprsteer.make_measurements("icosahedron")).round(7)
    )
    assert result.min_entropy[0] == 0 < result.min_entropy[1] and eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(guessing_probability=result.guessing_probability - 1e-4)).any()


@pytest.mark.parametrize("setting", [2, -1, 0.5, True])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(eprsteer.InputError, match="setting must be a whole number from 0 to 1"):
        eprsteer.certify_randomness(eprsteer.assemblage(np.eye(4) / 4, ZX), setting)
