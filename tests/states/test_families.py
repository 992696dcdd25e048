"""Named states, measurements and channels against their defining properties."""

from itertools import combinations

import numpy as np
import pytest

import eprsteer
from eprsteer.states.channels import apply_channel
from eprsteer.states.ensembles import draw_states
from eprsteer.states.families import FAMILIES, make_state
from eprsteer.states.measurement_sets import make_measurements
from eprsteer.states.measures import compute_concurrence
from eprsteer.states.pauli import PAULI, to_theta

GRID = {"p": np.linspace(0, 1, 5)[:, None], "theta": np.linspace(0, 1.5, 3)}
PARAMETERS = {
    "bell": {"label": "psi+"},
    "werner": {"p": [-0.5, 0.2, 1], "d": 3},
    "isotropic": {"p": [-1 / 8, 1], "d": 3},
    "bell_diagonal": {"t1": [0.1, 1], "t2": [0.2, -1], "t3": [0.3, 1]},
    "axial": {"s": [[0.1], [0.2]], "t": [-1, 0, 0.6]},
    "x": {"a": 0.4, "b": 0.1, "c": 0.1, "d": 0.4, "w": [0.4j, 0], "z": 0.1},
    "bowles_2014": {"p": [0, 0.5]},
    "mems": {"concurrence": [0, 0.5, 1]},
    "ghz": {"p": [0.3, 1], "n": 4},
    "w": {},
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_batch_holds_the_states_of_its_scalar_parameters(name):
    parameters = PARAMETERS.get(name, GRID)
    rho = make_state(name, **parameters)
    assert np.allclose(rho, rho.conj().mT) and np.allclose(np.trace(rho, axis1=-2, axis2=-1), 1)
    assert np.linalg.eigvalsh(rho).min() > -1e-15
    for index in np.ndindex(shape := rho.shape[:-2]):
        scalars = {key: np.broadcast_to(value, shape)[index].item() for key, value in parameters.items()}
        assert np.allclose(make_state(name, **scalars), rho[index], atol=1e-16)


def test_the_families_match_their_definitions():
    singlet, zero, one = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2, np.diag([1, 0]), np.diag([0, 1])
    cos, sin, half = np.cos(0.3), np.sin(0.3), np.eye(2) / 2
    pure = np.outer([cos, 0, 0, sin], [cos, 0, 0, sin])
    for name, parameters, state, noise in [
        ("werner", {}, singlet, np.eye(4) / 4),
        ("isotropic", {}, np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2, np.eye(4) / 4),
        ("tilted_werner", {"theta": 0.3}, pure, np.eye(4) / 4),
        ("bowles", {"theta": 0.3}, pure, np.kron(np.diag([cos**2, sin**2]), half)),
        ("bowles_2014", {}, singlet, (2 * np.kron(zero, half) + 3 * np.kron(half, one)) / 5),
        ("avn", {"theta": 0.3}, pure, np.outer([0, sin, cos, 0], [0, sin, cos, 0])),
        ("gisin", {"theta": 0.3}, np.outer([0, cos, sin, 0], [0, cos, sin, 0]), np.diag([0.5, 0, 0, 0.5])),
    ]:
        assert np.allclose(make_state(name, p=0.6, **parameters), 0.6 * state + 0.4 * noise), name
    assert np.allclose(
        to_theta(make_state("bell_diagonal", t1=0.1, t2=-0.2, t3=0.3)), np.diag([1, 0.1, -0.2, 0.3])
    )
    assert np.flatnonzero(make_state("ghz")[0]).tolist() == [0, 7]
    assert np.flatnonzero(make_state("w")[1]).tolist() == [1, 2, 4]


def test_mems_are_more_mixed_than_other_states_of_equal_concurrence():
    rho = draw_states("rank3", 2000, np.random.default_rng(0))
    concurrence = compute_concurrence(rho)
    rho, concurrence = rho[concurrence > 0], concurrence[concurrence > 0]
    mems = make_state("mems", concurrence=concurrence)
    assert np.allclose(compute_concurrence(mems), concurrence, atol=1e-7)
    assert (np.linalg.norm(mems, axis=(1, 2)) <= np.linalg.norm(rho, axis=(1, 2))).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("pauli", 0.5774), ("cube", 0.5774), ("icosahedron", 0.5393), ("dodecahedron", 0.5236), ("mub", 0.5774)],
)
def test_the_singlet_has_the_published_visibilities(name, expected):
    result = eprsteer.visibility(make_state("bell", label="psi-"), make_measurements(name))
    assert result.upper.item() == pytest.approx(expected, abs=1e-4)


def test_equatorial_settings_have_the_closed_form_visibility():
    result = eprsteer.visibility(make_state("bell"), make_measurements("equatorial", m=5))
    assert result.upper.item() == pytest.approx(1 / (5 * np.sin(np.pi / 10)), abs=1e-6)


@pytest.mark.parametrize("d", [2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 16, 25, 27, 32])
def test_bases_are_mutually_unbiased(d):
    effects = make_measurements("mub", d=d)
    assert len(effects) == (3 if d in (6, 10, 15) else d + 1)
    assert np.allclose(effects.sum(axis=1), np.eye(d)) and np.allclose(effects @ effects, effects)
    for first, second in combinations(effects.reshape(-1, d, d * d), 2):
        assert np.allclose(first @ second.conj().T, 1 / d)


@pytest.mark.parametrize(
    ("name", "parameters", "overlap"), [("trine", {}, 1 / 4), ("sic", {}, 1 / 3), ("sic", {"d": 3}, 1 / 4)]
)
def test_povms_are_equiangular(name, parameters, overlap):
    (effects,) = make_measurements(name, **parameters)
    k, d, _ = effects.shape
    assert np.allclose(effects.sum(axis=0), np.eye(d))
    assert np.allclose(
        np.einsum("aij,bji->ab", effects, effects) * (k / d) ** 2, overlap + (1 - overlap) * np.eye(k)
    )


LOWER = np.array([[0, 0.3**0.5], [0, 0]])
DAMPING = np.array([np.diag([1, 0.7**0.5]), LOWER])


@pytest.mark.parametrize(
    ("name", "parameters", "kraus"),
    [
        ("depolarizing", {}, np.sqrt([0.775, 0.075, 0.075, 0.075])[:, None, None] * PAULI),
        ("dephasing", {}, [0.85**0.5 * PAULI[0], 0.15**0.5 * PAULI[3]]),
        ("dephasing", {"axis": "y"}, [0.85**0.5 * PAULI[0], 0.15**0.5 * PAULI[2]]),
        ("bit_flip", {}, [0.7**0.5 * PAULI[0], 0.3**0.5 * PAULI[1]]),
        ("bit_phase_flip", {}, [0.7**0.5 * PAULI[0], 0.3**0.5 * PAULI[2]]),
        ("phase_flip", {}, [0.7**0.5 * PAULI[0], 0.3**0.5 * PAULI[3]]),
        ("amplitude_damping", {}, DAMPING),
        ("amplitude_damping", {"excitation": 0.2}, [*0.8**0.5 * DAMPING, *0.2**0.5 * DAMPING[:, ::-1, ::-1]]),
    ],
)
def test_channels_match_their_kraus_operators(name, parameters, kraus):
    rho = draw_states("ginibre", 3, np.random.default_rng(0))
    for party, left, right in [
        ("alice", kraus, PAULI[:1]),
        ("bob", PAULI[:1], kraus),
        ("both", kraus, kraus),
    ]:
        expected = sum(np.kron(a, b) @ rho @ np.kron(a, b).conj().T for a in left for b in right)
        assert np.allclose(apply_channel(rho, name, [[0], [0.3]], party=party, **parameters), [rho, expected])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_state("wener", p=1), "unknown state family 'wener': choose from bell, werner"),
        (lambda: make_state("werner", p=[0.5, 1.2]), r"p must be in \[-0.333333, 1\], got 1.2"),
        (lambda: make_state("werner", p=np.nan), "p must be finite"),
        (lambda: make_state("werner", p="0.5"), "p must be finite and real"),
        (lambda: make_state("werner", q=1), "the parameters are p, d, got q"),
        (
            lambda: make_state("bowles", p=[0, 1], theta=[0, 1, 2]),
            r"do not broadcast: p \(2,\), theta \(3,\)",
        ),
        (lambda: make_state("bell_diagonal", t1=1, t2=[-1, 1], t3=1), "t1=1, t2=1, t3=1 give the negative"),
        (lambda: make_state("x", a=1, b=1, c=0, d=0), "must be 1, got 2"),
        (lambda: make_state("ghz", n=40), "n must be an integer from 2 to 10"),
        (lambda: make_measurements("mub", d=6, m=4), "m must be an integer from 1 to 3"),
        (lambda: make_measurements("platonic", m=5), "m must be one of 2, 3, 4, 6, 10, 16"),
        (lambda: make_measurements("cube", m=4), "the parameters are none, got m"),
        (lambda: apply_channel(np.eye(4) / 4, "dephasing", 2, party="bob"), "strength must be in"),
        (lambda: apply_channel(np.eye(4) / 4, "dephasing", 1, party="eve"), "unknown party"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(eprsteer.InputError, match=message):
        call()
