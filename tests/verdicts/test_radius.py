import numpy as np
import pytest
from scipy.special import elliprg

from eprsteer.errors import InputError
from eprsteer.lab.verify import verify
from eprsteer.states.pauli import build_diagonal_states
from eprsteer.verdicts.radius import critical_radius


def make_state(a, t):
    return build_diagonal_states(np.array([a], float), np.array([t], float))[0]


def assert_reached(result, width):
    assert (result.lower <= result.upper).all()
    assert (result.upper - result.lower <= width).all()
    assert result.reached.all()
    assert verify(result).all()


@pytest.mark.parametrize("t", [(-1, -1, -1), (0.3, 0.3, -0.9), (0.6, 0.4, 0), (0.7, 0.25, -1e-7)])
def test_the_bracket_holds_the_closed_form(t):
    exact = 1 / (2 * elliprg(*np.square(t)))  # Carlson's R_G is the mean of |Tn| over the sphere
    result = critical_radius(make_state([0, 0, 0], t))
    assert result.lower.item() <= exact <= result.upper.item()
    assert_reached(result, 0.003)


@pytest.mark.parametrize(
    ("a", "t"),
    [
        ((0, 0, 0.95), (0.2, 0.2, -0.05)),
        ((0.015, 0.395, 0.178), (0.66, 0.134, -0.108)),  # a witness that only descends sticks here
        ((0.367, 0.124, 0.099), (0.39, 0.369, 1e-7)),
        ((0.06, 0.19, 0.19), (0.54, 0.36, -0.05)),  # the witness takes long to find its shape
        ((0, 0, 0.36), (0.8, 0.8, -0.64)),  # rank 2
    ],
)
def test_the_width_is_reached_on_awkward_states(a, t):
    assert_reached(critical_radius(make_state(a, t)), 0.003)


def test_product_states_have_one_over_a():
    alices = [np.diag([1, 0]), np.diag([0.7, 0.3])]
    rho = [np.kron(alice, bob) for alice in alices for bob in (np.diag([1, 0]), np.diag([0.6, 0.4]))]
    result = critical_radius(rho)
    assert np.allclose([result.lower, result.upper], [1, 1, 2.5, 2.5])
    assert_reached(result, 0.003)
    mixed = critical_radius(np.eye(4) / 4)
    assert mixed.lower.item() == np.inf
    assert mixed.reached.item()
    assert verify(mixed).all()


@pytest.mark.parametrize(("angle", "reached"), [(1e-2, True), (1e-4, True), (1e-6, False), (1e-8, False)])
def test_a_nearly_pure_marginal_widens_the_bracket_but_never_moves_it(angle, reached):
    ket = np.array([np.cos(angle), 0, 0, np.sin(angle)])
    result = critical_radius(np.outer(ket, ket), width=0.01)
    assert result.lower.item() <= 0.5 <= result.upper.item()
    assert result.reached.item() == reached
    assert verify(result).all()


def test_brackets_overlap_the_published_ones(outside_data):
    table = np.loadtxt(outside_data / "critical-radius/porto_states.csv", delimiter=",", skiprows=1)[::17]
    result = critical_radius((table[:, 4:20] + 1j * table[:, 20:]).reshape(-1, 4, 4))
    assert (result.lower <= table[:, [1, 3]].min(axis=1)).all()
    assert (result.upper >= table[:, [0, 2]].max(axis=1)).all()
    assert_reached(result, 0.003)


@pytest.mark.parametrize("width", [0, -1, np.nan, np.inf, "0.01", True])
def test_a_bad_width_is_refused(width):
    with pytest.raises(InputError, match="width"):
        critical_radius(np.eye(4) / 4, width)


def test_a_matrix_that_needs_repair_is_refused():
    with pytest.raises(InputError, match="state 1"):
        critical_radius([np.eye(4) / 4, np.diag([0.51, 0.5, 0, -0.01])])
