import numpy as np
import pytest
from scipy.linalg import expm

import eprsteer
from eprsteer.states.pauli import PAULI
from eprsteer.states.solids import PLATONIC


@pytest.mark.parametrize(("n", "efficiency"), [(2, 1), (6, 0.3)])
def test_a_plan_keeps_the_axes_and_predicts_its_test(lab, n, efficiency):
    rotation = np.kron(expm(0.4j * PAULI[1] + 0.7j * PAULI[3]), np.eye(2))
    planned = eprsteer.plan(
        rotation @ lab.make_werner_state(0.97) @ rotation.conj().T, efficiency, directions=PLATONIC[n]
    )
    cosines = (planned.cell_direction.values[0] * PLATONIC[n][planned.cell_setting.values[0]]).sum(axis=1)
    assert np.abs(cosines) == pytest.approx(1, abs=1e-12) and planned.sizes["plan_setting"] == n
    result = eprsteer.steering_test(
        eprsteer.simulated_counts(planned, 3 * planned.detections.item(), 0), planned
    )
    assert result.verdict == "steerable" and eprsteer.verify(planned).all()
    assert result.steering_parameter.item() == pytest.approx(
        0.97, abs=4 * result.steering_parameter_error.item()
    )


def test_axes_that_cannot_show_steering_give_no_plan(lab):
    planned = eprsteer.plan(lab.make_werner_state(0.68), directions="xz")
    assert "detections" not in planned and eprsteer.verify(planned).all()
    assert "detections" in eprsteer.plan(lab.make_werner_state(0.68), directions="1,0,0; 0,1,0; 0,0,1")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"directions": [[0, 0, 1], [0, 0, -1]]}, "different axes"),
        ({"directions": "1,0;0,1"}, "shape"),
        ({"directions": "1,0,a;0,1,0"}, "real numbers"),
        ({"directions": "pyramid"}, "icosahedron"),
        ({"directions": "xyz", "settings": 2}, "3 directions"),
    ],
)
def test_bad_axes_are_refused(lab, options, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.plan(lab.make_werner_state(1), **options)


def test_the_gates_measure_the_planned_directions(planned):
    for row, party in zip(eprsteer.template(planned).to_dict("records"), "ab" * 99, strict=False):
        gate = expm(-0.5j * row[f"{party}_ry"] * PAULI[2]) @ expm(-0.5j * row[f"{party}_rz"] * PAULI[3])
        expected = np.tensordot([row[party + axis] for axis in "xyz"], PAULI[1:], 1)
        assert gate.conj().T @ PAULI[3] @ gate == pytest.approx(expected, abs=1e-6)
