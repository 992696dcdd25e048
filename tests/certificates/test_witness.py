from itertools import product

import numpy as np
import pytest

from eprsteer.certificates.algebra import States
from eprsteer.certificates.cone_conditions import PATCH_TOLERANCE, minimize_slack_on_ball
from eprsteer.certificates.witness import prove_witnesses

SINGLET = States.from_matrices(np.outer([0, 1, -1, 0], [0, 1, -1, 0])[None] / (2 + 0j))


@pytest.mark.parametrize("seed", range(5))
def test_the_patches_agree_with_all_signs(seed):
    rng = np.random.default_rng(seed)
    offset, rows = np.array([1, 0.1, -0.2, 0]), rng.normal(size=(10, 4)) / 10
    sums = offset + np.array(list(product([1, -1], repeat=10))) @ rows
    exact = (sums[:, 0] - np.linalg.norm(sums[:, 1:], axis=1)).min()
    assert exact - PATCH_TOLERANCE <= minimize_slack_on_ball(offset, rows) <= exact


@pytest.mark.parametrize("copies", [1, 7])
@pytest.mark.parametrize("offset", [1.0, 0.1])
def test_three_axes_give_root_three_even_with_too_small_an_offset(copies, offset):
    directions = np.tile(np.eye(3), (1, copies, 1))
    rows = np.insert(directions, 0, 0, axis=2) / np.sqrt(3) / copies
    g = prove_witnesses(SINGLET, directions, rows, np.array([[offset, 0, 0, 0]])).g.item()
    assert np.sqrt(3) - 1e-4 < g <= np.sqrt(3)
