"""Make the table of `known_optima` from random starts alone: python -m eprsteer.search.tabulate_optima"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.parallel import map_chunks
from eprsteer.search.known_optima import TABLE, TABULATED
from eprsteer.search.multistart import optimize_measurements, refine_directions, run_multistart
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_directions, draw_states

_ENSEMBLES = ("ginibre", "rank3", "rank2", "shapes")
_SEED = 1406  # that of no test or benchmark
_MIN_GAIN = 1e-4  # over one setting; other states need no starts


def find_optima(m: int, count: int, starts: int) -> Floats:
    """The best rows w (count, m, 4) for random states."""
    rng, formulation = np.random.default_rng([_SEED, m]), ProjectiveFormulation(m)
    form = compute_canonical_form(
        rng.permutation(np.concatenate([draw_states(name, count, rng) for name in _ENSEMBLES]))
    )
    correlations, single = np.abs(form.correlations), optimize_measurements(form, 1).g
    directions = draw_directions((starts, m), rng)

    def optimize_chunk(chunk: slice) -> Floats:
        selected = correlations[chunk]
        coarse = run_multistart(
            formulation, selected, np.broadcast_to(directions, (len(selected), *directions.shape))
        )
        result = refine_directions(formulation, selected, coarse.directions)
        return result.dual[result.g > single[chunk] + _MIN_GAIN, 1:]

    return np.concatenate(map_chunks(optimize_chunk, 7 * count // 4, 32, f"{m} settings"))[:count]


if __name__ == "__main__":
    rows = np.concatenate([find_optima(m, 1024, 12 * m) for m in TABULATED], axis=1)
    np.save(TABLE, np.ascontiguousarray(rows.T, np.float16))
