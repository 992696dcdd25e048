"""A bracket that is wider than its tolerance raises a warning that names the quantity and the states."""

import numpy as np
import pytest

import eprsteer
from eprsteer.conic.solver import solve_once
from eprsteer.verdicts.convergence import ConvergenceWarning

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2


@pytest.mark.parametrize("measure", ["visibility", "robustness"])
def test_quantify_warns_at_the_line_of_its_caller(measure, monkeypatch):
    def solve_two_steps(shape, batch, criteria, *arguments):
        return solve_once(shape, batch, criteria._replace(max_steps=2), *arguments)

    monkeypatch.setattr("eprsteer.verdicts.brackets.solve_programs", solve_two_steps)
    sigma = eprsteer.assemblage([np.eye(4) / 4, 0.8 * SINGLET + 0.05 * np.eye(4)], np.eye(3))
    with pytest.warns(
        ConvergenceWarning, match=rf"the {measure} did not .* 1 of 2 states \(index 1\)"
    ) as caught:
        result = eprsteer.quantify(sigma, measure)
    assert caught[0].filename == __file__
    assert result.converged.values.tolist() == [True, False] and eprsteer.verify(result).all()


def test_a_weight_that_the_input_leaves_undetermined_warns():
    """No model is certain to fit under singular members that are known only to 1e-7."""
    sigma = eprsteer.assemblage((1 + 4e-7) * SINGLET - 1e-7 * np.eye(4), np.eye(3), 0.6)
    with pytest.warns(ConvergenceWarning, match=r"the weight did not converge .* bracket is \[0\.39\d*, 1\]"):
        result = eprsteer.quantify(sigma, "weight")
    assert not result.converged.item() and eprsteer.verify(result).all()


def test_critical_radius_warns_if_rounding_exceeds_the_width():
    rounded = (1 + 4e-6) * SINGLET - 1e-6 * np.eye(4)
    with pytest.warns(ConvergenceWarning, match="critical radius did not converge to 1e-06 .* see `reached`"):
        assert not eprsteer.critical_radius(rounded, 1e-6).reached.item()
