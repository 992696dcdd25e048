from itertools import combinations

import numpy as np
import pytest

from eprsteer.search.radius.planes import search_planes
from eprsteer.states.ensembles import draw_directions

FLOAT32_TOLERANCE = 3e-6  # the search's rounding


@pytest.mark.parametrize("flatness", [1, 1e-2, 1e-4])
def test_the_bracket_holds_the_worst_plane_through_three_points(flatness):
    rng = np.random.default_rng(0)
    vectors = draw_directions((18,), rng) * [1, 1, flatness]
    members = np.column_stack([np.linalg.norm(vectors, axis=1), vectors]) / 18
    matrix = rng.uniform(-0.3, 0.3, (3, 4)) * [1, 1, 1, flatness]
    planes = np.linalg.svd(members[list(combinations(range(18), 3))])[2][:, 3]
    exact = (np.linalg.norm(planes @ matrix.T, axis=1) / np.abs(planes @ members.T).sum(axis=1)).max()
    estimate, bound, _ = search_planes(np.insert(members, 4, 0, axis=1), matrix, 1e-4)
    assert estimate <= exact * (1 + FLOAT32_TOLERANCE)
    assert exact * (1 - FLOAT32_TOLERANCE) <= bound <= estimate * (1 + 1e-4 + FLOAT32_TOLERANCE)


def test_one_cloud_at_the_centre_is_werners_model():
    estimate, bound, _ = search_planes(np.array([[1.0, 0, 0, 0, 1]]), np.eye(4)[1:], 1e-3)
    assert 2 - 2e-3 < estimate < 2 + FLOAT32_TOLERANCE and 2 - FLOAT32_TOLERANCE < bound < 2 + 2e-3
