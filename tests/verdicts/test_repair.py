import cvxpy as cp
import numpy as np
import pytest

from eprsteer.errors import InputError
from eprsteer.states.batch import to_matrices
from eprsteer.states.ensembles import draw_states
from eprsteer.states.estimate import Estimate
from eprsteer.states.repair import repair_estimate


def repair_matrices(rho):
    given = to_matrices(rho)
    states = repair_estimate(Estimate(given)).states
    return states, np.linalg.norm(states - given, axis=(1, 2))


def test_a_state_is_left_alone():
    rho = draw_states("ginibre", 100, np.random.default_rng(0))
    states, distance = repair_matrices(rho)
    assert np.array_equal(states, rho)
    assert not distance.any()


def test_the_nearest_state_agrees_with_cvxpy():
    rng = np.random.default_rng(1)
    given = draw_states("rank1", 1, rng)[0] + rng.uniform(-0.006, 0.006, (4, 8)).view(complex)
    nearest = cp.Variable((4, 4), hermitian=True)
    problem = cp.Problem(cp.Minimize(cp.norm(nearest - given, "fro")), [nearest >> 0, cp.trace(nearest) == 1])
    states, distance = repair_matrices(given)
    assert distance.item() == pytest.approx(problem.solve(cp.CLARABEL), abs=1e-6)
    assert np.allclose(states[0], nearest.value, atol=1e-4)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.eye(4), "trace is 4"),
        (np.zeros((4, 4)), "trace is 0"),
        (np.diag([0.7, 0.5, 0, -0.2]), "negative eigenvalue"),
        (np.eye(4) / 4 + 0.1 * np.eye(4, k=1), "not Hermitian"),
        (np.full((4, 4), 1e300), "entry"),
    ],
)
def test_a_matrix_that_is_far_off_is_refused_by_row_and_cause(matrix, cause):
    with pytest.raises(InputError, match=f"state 1 .*{cause}"):
        repair_matrices([np.eye(4) / 4, matrix])
