"""Joint measurability, the Schmidt number and three parties."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import eprsteer
from eprsteer import (
    bound_schmidt_number,
    make_measurements,
    make_state,
    quantify_incompatibility,
    quantify_tripartite,
)

XYZ, ZX = np.eye(3), np.eye(3)[[2, 0]]
pytestmark = [
    pytest.mark.xdist_group("qudits"),
    pytest.mark.filterwarnings("error::eprsteer.ConvergenceWarning"),
]


def assert_encloses(result, expected, tolerance):
    assert result.lower.item() - tolerance <= expected <= result.upper.item() + tolerance
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize(
    ("measure", "expected"), [("visibility", 3**-0.5), ("robustness", 2 - 3**0.5), ("weight", 1)]
)
def test_incompatibility_of_three_pauli_measurements(measure, expected):
    assert_encloses(quantify_incompatibility(XYZ, measure), expected, 1e-12)


@pytest.mark.parametrize("measure", ["visibility", "weight", "robustness"])
@pytest.mark.parametrize(
    ("d", "m", "noise"), [(2, 3, "random"), (3, 2, "random"), (3, 2, "loss"), (2, 2, "loss")]
)
def test_incompatibility_against_cvxpy(reference, measure, d, m, noise):
    rng = np.random.default_rng(d)
    effects = reference.draw_povms(rng, m, d, d + 1)
    if noise == "random":
        effects = 0.95 * effects + 0.05 * sum(reference.draw_povms(rng, m, d, d + 1) for _ in range(4)) / 4
    else:
        effects = np.concatenate([0.8 * effects, np.tile(0.2 * np.eye(d), (m, 1, 1, 1))], axis=1)
    expected = reference.compute_measure(effects / d, measure, fixes_marginal=measure != "visibility")
    assert_encloses(
        quantify_incompatibility(effects, measure),
        1 / expected if measure == "visibility" else expected,
        3e-7,
    )
    if measure == "robustness" and noise == "random":
        assert expected > eprsteer.quantify(effects / d, measure).upper.item() + 1e-5


def test_commuting_measurements_are_compatible():
    effects = np.tile(make_measurements("mub", d=3)[1], (2, 2, 1, 1, 1))
    for measure, expected in (("visibility", 1), ("weight", 0), ("robustness", 0)):
        assert_encloses(quantify_incompatibility(effects, measure).isel(state=[1]), expected, 1e-12)


@pytest.mark.parametrize("d", [2, 3, 5])
def test_a_maximally_entangled_state_shows_its_schmidt_rank(d):
    ranks = np.arange(1, d + 1)
    kets = [np.diag(np.arange(d) < rank).ravel() / rank**0.5 for rank in ranks]
    bases = np.zeros((d, 2, d, d, d), complex)
    for rank, pair in zip(ranks, bases, strict=True):
        fourier = np.eye(d, dtype=complex)
        fourier[:rank, :rank] = np.fft.fft(np.eye(rank), norm="ortho")
        pair[:] = np.einsum("xai,xaj->xaij", [np.eye(d), fourier], [np.eye(d), fourier.conj()])
    result = bound_schmidt_number(eprsteer.assemblage(kets, bases))
    assert result.schmidt_number.values.tolist() == ranks.tolist()
    assert eprsteer.verify(result).all()
    assert not eprsteer.verify(result.assign(schmidt_number=result.schmidt_number + 1)).any()


def test_the_schmidt_number_uses_the_best_pair_or_all_settings():
    bases = make_measurements("mub", d=3)
    states = [make_state("isotropic", p=p, d=3) for p in (0.45, 0.55, 0.95)]
    result = bound_schmidt_number(eprsteer.assemblage(states, bases[[0, 0, 1, 2, 3]]))
    assert result.schmidt_number.values.tolist() == [1, 2, 3]
    assert result.witness.any(["outcome", "component"]).sum("setting").values.tolist()[1:] == [5, 2]
    assert eprsteer.verify(result).all()


def test_the_schmidt_number_is_never_too_high(reference):
    rng, isometry = np.random.default_rng(0), np.eye(3, 2)
    state = np.kron(isometry, isometry) @ make_state("isotropic", p=1, d=2) @ np.kron(isometry, isometry).T
    effects = np.array([reference.draw_povms(rng, 4, 3) for _ in range(16)])
    assert bound_schmidt_number(eprsteer.assemblage([state] * 16, effects)).schmidt_number.max() == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [("ghz", (0.6667, 0.4286, 0.3333, 0.2612, 0.5419)), ("w", (0.58, 0.4645, 0.2727, 0.2703, 0.5684))],
)
def test_published_tripartite_values(name, values):
    scenarios = ([ZX, ZX], False), ([XYZ, XYZ], False), ([ZX], False), ([XYZ], False), ([XYZ], True)
    for (measurements, genuine), expected in zip(scenarios, values, strict=True):
        assert_encloses(quantify_tripartite(make_state(name), measurements, genuine), expected, 5.1e-5)


def solve_tripartite(reference, rho, parties, genuine):
    w, size = cp.Variable(), 8 // 2 ** len(parties)
    strategies = list(product(*(product(range(each.shape[1]), repeat=len(each)) for each in parties)))
    hidden = [cp.Variable((size, size), hermitian=True) for _ in strategies]
    members = list(product(*(np.ndindex(each.shape[:2]) for each in parties)))
    extra = {member: cp.Variable((size, size), hermitian=True) for member in members if genuine}
    constraints = [z >> 0 for z in [*hidden, *extra.values()]]
    if len(parties) == 1:
        constraints += [
            cp.partial_transpose(z, (2, 2), 1) >> 0 for z in (extra.values() if genuine else hidden)
        ]
    for member in members:
        effect = (
            parties[0][member[0]]
            if len(parties) == 1
            else np.kron(parties[0][member[0]], parties[1][member[1]])
        )
        sigma, noise = (
            reference.compute_members(each, effect[None, None])[0, 0] for each in (rho, np.eye(8) / 8)
        )
        responds = [all(own[x] == a for own, (x, a) in zip(each, member, strict=True)) for each in strategies]
        local = sum(z for z, is_used in zip(hidden, responds, strict=True) if is_used) + extra.get(member, 0)
        constraints.append(local == w * sigma + (1 - w) * noise)
    return reference.solve_problem(cp.Maximize(w), constraints)


@pytest.mark.parametrize(("party_count", "genuine"), [(2, False), (1, False), (1, True)])
def test_tripartite_povms_against_cvxpy(reference, party_count, genuine):
    rng = np.random.default_rng(0)
    rho = reference.draw_state(rng, 8, 2)
    parties = [reference.draw_povms(rng, 2, 2, 3), reference.draw_povms(rng, 1, 2)][:party_count]
    expected = solve_tripartite(reference, rho, parties, genuine)
    assert_encloses(quantify_tripartite(rho, parties, genuine), expected, 3e-7)
    parties[0] = np.insert(parties[0][[0, 1, 1]], 1, 0, axis=1)  # a repeated setting and a zero effect
    assert_encloses(quantify_tripartite(rho, parties, genuine), expected, 3e-7)


def test_a_biseparable_state_shows_no_genuine_steering():
    rho = np.kron(make_state("isotropic", p=1, d=2), np.diag([1, 0]))
    assert quantify_tripartite(rho, [XYZ]).upper.item() < 1
    assert quantify_tripartite(rho, [XYZ], genuine=True).upper.item() >= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(8) / 8, XYZ), "must be a list"),
        ((np.eye(8) / 8, [XYZ] * 3), "one or two untrusted"),
        ((np.eye(8) / 8, [XYZ] * 2, True), "genuine=True needs one"),
        ((np.eye(4) / 4, [XYZ]), r"\(\.\.\., 8, 8\)"),
        (
            (np.eye(8) / 8, [np.tile(XYZ, (3, 1))]),
            "9 settings of 2 outcomes.*512 strategies and 8352 unknowns",
        ),
    ],
)
def test_bad_tripartite_input_is_refused_by_name(arguments, message):
    with pytest.raises(eprsteer.InputError, match=message):
        quantify_tripartite(*arguments)
