"""Alice's measurements as effects E = e·σ, each held as its 4-vector e. Then an element of Bob's assemblage is e Θ.

For a qudit, 4 is d², and σ is the basis of `hermitian.py`.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats


class MeasurementBatch(NamedTuple):
    """One set of measurements for each state: directions (n, m, 3) or effects (n, m, k, 4), and efficiencies (n, m)."""

    directions: Floats | None
    effects: Floats | None
    efficiency: Floats

    def select(self, rows: slice) -> MeasurementBatch:
        directions, effects, efficiency = self
        return MeasurementBatch(
            None if directions is None else directions[rows],
            None if effects is None else effects[rows],
            efficiency[rows],
        )


def build_effects(measured: MeasurementBatch, lossy: bool) -> Floats:
    """(n, m, k, 4). If they are `lossy`, no click is the last outcome."""
    directions, effects, efficiency = measured
    if effects is None:
        assert directions is not None
        effects = np.insert(directions[:, :, None] * [[0.5], [-0.5]], 0, 0.5, axis=3)
    if not lossy:
        return effects
    no_click = (1 - efficiency)[..., None, None] * np.eye(1, effects.shape[-1])
    return np.concatenate([efficiency[..., None, None] * effects, no_click], axis=2)
