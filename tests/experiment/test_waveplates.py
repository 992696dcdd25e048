import numpy as np
import pytest

from eprsteer.experiment.waveplates import compute_plate_angles, compute_plate_directions
from eprsteer.states.ensembles import draw_directions
from eprsteer.states.pauli import PAULI


def build_jones_matrix(degrees, slow_phase):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation = np.array([[cos, -sin], [sin, cos]])
    return rotation @ np.diag([1, slow_phase]) @ rotation.T


@pytest.mark.parametrize("retardance", [1, -1])
def test_the_plates_measure_the_direction_by_jones_calculus(retardance):
    quarter_phase = 1j * retardance
    right = np.array([1, -1j * retardance]) / np.sqrt(2)
    assert abs(
        (build_jones_matrix(0, -1) @ build_jones_matrix(-45, quarter_phase) @ right)[0]
    ) == pytest.approx(1)  # the convention

    directions = np.vstack([np.eye(3), -np.eye(3), draw_directions((50,), np.random.default_rng(0))])
    for direction, quarter, half in zip(
        directions, *compute_plate_angles(directions, retardance), strict=True
    ):
        optics = build_jones_matrix(half, -1) @ build_jones_matrix(quarter, quarter_phase)
        measured = optics.conj().T @ PAULI[3] @ optics
        np.testing.assert_allclose(measured, np.tensordot(direction, PAULI[1:], 1), atol=1e-12)


@pytest.mark.parametrize("retardance", [1, -1])
def test_any_angles_give_the_direction_that_jones_calculus_does(retardance):
    for quarter, half in np.random.default_rng(1).uniform(-180, 180, (30, 2)):
        optics = build_jones_matrix(half, -1) @ build_jones_matrix(quarter, 1j * retardance)
        direction = compute_plate_directions(quarter, half, retardance)
        np.testing.assert_allclose(
            optics.conj().T @ PAULI[3] @ optics, np.tensordot(direction, PAULI[1:], 1), atol=1e-12
        )
