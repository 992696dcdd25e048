import numpy as np
import pytest

from eprsteer.errors import InputError
from eprsteer.states.batch import to_matrices
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import PAULI
from eprsteer.states.region import Region
from eprsteer.states.rounding import compute_rounding_error
from eprsteer.verdicts.uncertainty import Statistical, parse_uncertainty

RHO = draw_states("ginibre", 50, np.random.default_rng(0))


@pytest.mark.parametrize("decimals", [2, 3, 4, 8])
def test_the_grid_is_inferred_for_each_state(decimals):
    mixed = np.concatenate([RHO.round(decimals), RHO])
    assert compute_rounding_error(mixed) == pytest.approx(
        [0.5 / 10**decimals] * 50 + [0] * 50, rel=1e-9, abs=0
    )


def test_single_precision_hides_no_grid():
    assert compute_rounding_error(to_matrices(RHO.round(3).astype(np.complex64))) == pytest.approx(5e-4)
    assert (compute_rounding_error(to_matrices(RHO.astype(np.complex64))) >= 2**-24).all()


def test_significant_digits_count_as_decimals():
    printed = np.vectorize(lambda x: float(f"{x:.3g}"))(RHO.view(float)).view(complex)
    assert compute_rounding_error(printed) == pytest.approx(5e-4)


def test_a_textbook_matrix_is_exact_unless_a_separable_state_rounds_to_it():
    werner = [[0.4, 0, 0, 0.3], [0, 0.1, 0, 0], [0, 0, 0.1, 0], [0.3, 0, 0, 0.4]]
    doubtful = [[0.9, 0, 0, 0.1], [0, 0, 0, 0], [0, 0, 0, 0], [0.1, 0, 0, 0.1]]
    no_state = np.diag([0.5, 0.3, 0.1, 0])
    assert compute_rounding_error(to_matrices([werner, doubtful, no_state])).tolist() == [0, 0.05, 0.05]
    assert 0 < compute_rounding_error(to_matrices(np.float32(werner))) < 1e-7


def test_the_error_of_a_box_sums_the_operator():
    coefficients = np.random.default_rng(1).normal(size=(4, 4))
    operator = sum(coefficients[i, j] * np.kron(PAULI[i], PAULI[j]) for i in range(4) for j in range(4))
    expected = 0.01 * (np.abs(operator.real) + np.abs(operator.imag)).sum()
    assert Region.from_errors(1, 0.01).compute_max_error(coefficients[None]) == pytest.approx(expected)


def test_swapping_the_qubits_transposes_the_statistical_model():
    rng = np.random.default_rng(2)
    root, coefficients = rng.normal(size=(1, 15, 15)), rng.normal(size=(1, 4, 4))
    model = Region.from_errors(1, covariance=root @ root.mT)
    assert model.swap_qubits().compute_max_error(coefficients.mT) == pytest.approx(
        model.compute_max_error(coefficients)
    )


@pytest.mark.parametrize(
    "bad", [-0.1, np.nan, np.inf, "0.1", 1j, [0.1, 0.2], Statistical(-np.eye(15)), Statistical(np.eye(16))]
)
def test_a_bad_uncertainty_is_refused(bad):
    with pytest.raises(InputError, match=r"uncertainty|covariance"):
        parse_uncertainty(bad, (len(RHO),))
