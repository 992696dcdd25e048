import numpy as np
import pytest

from eprsteer.lab.classify import classify
from eprsteer.states.ensembles import draw_states


@pytest.fixture(scope="session")
def _classified():
    """Werner states after a rotation and a filter: PPT, ensemble, witness, many-setting witness, undecided."""
    singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    werner = np.array([p * singlet + (1 - p) * np.eye(4) / 4 for p in (0.2, 0.44, 0.8, 0.51, 0.72)])
    alice = np.linalg.qr(draw_states("ginibre", 1, np.random.default_rng(0))[0, :2, :2])[0]
    frame = np.kron(alice, [[1, 0.3j], [0.2, 0.6]])
    rho = frame @ werner @ frame.conj().T
    return classify(rho / np.trace(rho, axis1=1, axis2=2)[:, None, None], [0, 0, 0, 0, 0.05])


@pytest.fixture
def classified(_classified):
    return _classified.copy(deep=True)
