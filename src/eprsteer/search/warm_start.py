"""A warm start for column generation with hundreds of projective settings, from L-BFGS on a witness.

That costs as much as one interior-point step. It saves the many short steps from the center to the optimum, which the
dual point needs because a working set models the feasible region only near it.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.program import ProgramBatch
from eprsteer.search.radius.witness import optimize_witness, scale_to_feasibility

_STAGES = tuple((sharpness, 100) for sharpness in np.geomspace(0.05, 15, 24))
_POINTS_PER_SETTING = 32


def compute_initial_duals(program: ProgramBatch) -> list[Floats]:
    """Feasible points (m + 1, 4) of one lossless program: that of L-BFGS, and that of the best single setting."""
    correlations, directions = program.correlations[0], program.directions[0]
    if not correlations.any():
        return []
    c, m = directions @ correlations, len(directions)
    norms = np.linalg.norm(c[:, 1:], axis=1).clip(1e-300)
    best = (np.abs(c[:, 0]) + norms).argmax()
    sign, single = np.copysign(1, c[best, 0]), np.zeros((m + 1, 4))
    single[0] = 1, *(sign * c[best, 1:] / norms[best])
    single[1 + best] = -sign * single[0]
    uniform = np.vstack([np.eye(1, 4), -2 * c * [0, 1, 1, 1] / norms.sum()])
    dual = optimize_witness(
        correlations, (uniform + single) / 2, _STAGES, _POINTS_PER_SETTING * m, directions
    )
    return [scale_to_feasibility(dual), single]
