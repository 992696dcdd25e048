"""The directions that maximize S = ⟨A₀B₀⟩ + ⟨A₀B₁⟩ + ⟨A₁B₀⟩ − ⟨A₁B₁⟩, where no click counts as +1."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.states.ensembles import draw_directions

_SIGNS = np.array([[1.0, 1], [1, -1]])
_RANDOM_START_COUNT, _START_STEP_COUNT, _FINAL_STEP_COUNT = 6, 12, 200


def _find_lossless_directions(theta: Floats) -> Floats:
    """The closed form of Horodecki, Horodecki and Horodecki, Phys. Lett. A 200, 340."""
    left, singular, right = np.linalg.svd(theta[:, 1:, 1:])
    angle = np.arctan2(singular[:, 1], singular[:, 0])
    bob = _SIGNS @ (np.column_stack([np.cos(angle), np.sin(angle)])[..., None] * right[:, :2])
    return np.concatenate([left.mT[:, :2], bob], axis=1)


def _run_seesaw(theta: Floats, bob: Floats, efficiency: Floats, step_count: int) -> tuple[Floats, Floats]:
    """Alternate the parties' best responses, from Bob's directions (n, 2, 3). Return all four directions, and S."""
    directions, observables = np.concatenate([bob, bob], axis=1), np.empty((2, len(bob), 2, 4))
    observables[..., 0] = 1 - efficiency[:, None, None]
    observables[1, ..., 1:] = efficiency[1] * bob
    for party in [0, 1] * step_count:
        gradients = _SIGNS @ observables[1 - party] @ (theta if party else theta.mT)
        norms = np.sqrt(np.einsum("nxi,nxi->nx", gradients[..., 1:], gradients[..., 1:]))[..., None]
        own = directions[:, 2 * party : 2 * party + 2]
        np.divide(gradients[..., 1:], norms, out=own, where=norms > 1e-100)
        observables[party, ..., 1:] = efficiency[party] * own
    return directions, np.einsum("nxi,nxi->n", gradients, observables[1])


def find_chsh_directions(theta: Floats, efficiency: Floats) -> Floats:
    """Alice's two directions and Bob's two (n, 4, 3), for states Θ and the parties' efficiencies (2,).

    Without loss they are optimal. With loss they are the best of a multistart see-saw, for the states that violate
    CHSH without loss: loss is local noise, so it creates no violation.
    """
    directions = _find_lossless_directions(theta)
    if (efficiency == 1).all():
        return directions
    correlations = directions[:, :2] @ theta[:, 1:, 1:] @ directions[:, 2:].mT
    rows = np.flatnonzero((correlations * _SIGNS).sum(axis=(1, 2)) > 2)
    theta, lossless = theta[rows], directions[rows, 2:]
    random_starts = draw_directions((_RANDOM_START_COUNT, 1, 2), np.random.default_rng(0))
    candidates, values = zip(
        *(
            _run_seesaw(theta, np.broadcast_to(start, lossless.shape), efficiency, _START_STEP_COUNT)
            for start in (lossless, -lossless, *random_starts)
        ),
        strict=True,
    )
    best = np.array(candidates)[np.argmax(values, axis=0), np.arange(len(rows))]
    directions[rows] = _run_seesaw(theta, best[:, 2:], efficiency, _FINAL_STEP_COUNT)[0]
    return directions
