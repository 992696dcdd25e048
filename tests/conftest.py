import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

BASES = ("HV", "DA", "RL")
ALL_SETTINGS = [a + b for left in BASES for right in BASES for a in left for b in right]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    """The directory of third-party data: ren/, critical-radius/ and lab/."""
    if not os.environ.get("EPRSTEER_DATA"):
        pytest.skip("EPRSTEER_DATA is not set")
    return Path(os.environ["EPRSTEER_DATA"]).resolve()


@pytest.fixture(scope="session")
def probabilities():
    """Born's rule from Jones vectors: (states, settings) -> array (n, k)."""

    def compute_probabilities(rho, settings=ALL_SETTINGS, handedness=1):
        root = np.sqrt(0.5)
        jones = {"H": [1, 0], "V": [0, 1], "D": [root, root], "A": [root, -root]}
        jones |= {"R": [root, 1j * handedness * root], "L": [root, -1j * handedness * root]}
        kets = np.array([np.kron(jones[alice], jones[bob]) for alice, bob in settings])
        return np.einsum("ki,nij,kj->nk", kets.conj(), rho.reshape(-1, 4, 4), kets).real.clip(0)

    return compute_probabilities


@pytest.fixture(scope="session")
def simulated_counts(probabilities):
    """Counts (n, 36) of a fixed number of shots in each of the nine bases."""

    def draw_counts(rho, shots, rng):
        cells = probabilities(rho).reshape(-1, 9, 4)
        return rng.multinomial(shots, cells / cells.sum(axis=2, keepdims=True)).reshape(-1, 36).astype(float)

    return draw_counts
