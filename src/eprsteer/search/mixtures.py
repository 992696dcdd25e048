"""For many points v ≥ 0 at once, the weights w ≥ 0 that minimize cost·w + ‖(v − Σ w_k v_k)₊‖₁.

This is a linear program with one row for each coordinate. The revised simplex method runs on all points in lockstep.
"""

import numpy as np

from eprsteer.arrays import Floats, Ints

_MAX_PIVOT_COUNT = 40  # every basis is feasible, so stopping early only weakens the bound
_MIN_PIVOT, _MIN_GAIN = 1e-8, 1e-9
_BLOCK_SIZE = 1 << 20  # reduced costs in a block of points


def _run_simplex(points: Floats, columns: Floats, costs: Floats) -> tuple[Ints, Floats]:
    """The optimal bases and their values. The first columns are the identity, which is a feasible basis."""
    count, size = points.shape
    bases, values = np.tile(np.arange(size), (count, 1)), points.copy()
    # Each tableau holds the inverse of the basis, and the values as a last column.
    tableaus = np.concatenate([np.broadcast_to(np.eye(size), (count, size, size)), points[..., None]], axis=2)
    active = np.arange(count)
    for _ in range(_MAX_PIVOT_COUNT):
        gains = np.einsum("ni,nij->nj", costs[bases[active]], tableaus[..., :-1]) @ columns.T - costs
        entering = gains.argmax(axis=1)
        steps = np.einsum("nij,nj->ni", tableaus[..., :-1], columns[entering])
        improves = (gains[np.arange(len(active)), entering] > _MIN_GAIN) & (steps > _MIN_PIVOT).any(axis=1)
        active, tableaus, entering, steps = (array[improves] for array in (active, tableaus, entering, steps))
        if not len(active):
            break
        # The offset prefers the largest pivot among ratios that differ only by rounding.
        ratios = (tableaus[..., -1].clip(0) + 1e-14) / steps.clip(_MIN_PIVOT)
        rows, leaving = np.arange(len(active)), np.where(steps > _MIN_PIVOT, ratios, np.inf).argmin(axis=1)
        pivot_rows = tableaus[rows, leaving] / steps[rows, leaving, None]
        tableaus -= steps[..., None] * pivot_rows[:, None]
        tableaus[rows, leaving], bases[active, leaving] = pivot_rows, entering
        values[active] = tableaus[..., -1]
    return bases, values


def find_cheapest_mixtures(points: Floats, members: Floats, costs: Floats) -> tuple[Ints, Floats]:
    """For `points` (n, d), indices (n, d) into `members` (k, d) and their weights. The index −1 is padding."""
    size = points.shape[1]
    useful = np.flatnonzero(costs < members.sum(axis=1))
    # The unit vectors pay for a deficit, and their negatives absorb a surplus.
    columns = np.vstack([np.eye(size), -np.eye(size), members[useful]])
    column_costs = np.concatenate([np.ones(size), np.zeros(size), costs[useful]])
    blocks = np.array_split(points, 1 + len(points) * len(columns) // _BLOCK_SIZE)
    bases, values = zip(*(_run_simplex(block, columns, column_costs) for block in blocks), strict=True)
    indices = np.append(np.full(2 * size, -1), useful)[np.concatenate(bases)]
    return indices, np.concatenate(values).clip(0) * (indices >= 0)
