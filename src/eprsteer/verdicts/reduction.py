"""Reduce the number of settings of a witness that has more than 8.

The radius search visits only 12, 16, 24, 32, ... settings, and favors speed over the best witness of each size.
"""

from collections.abc import Iterator

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.evidence import Witnesses
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.search.multistart import SearchResult, align_directions, optimize_measurements
from eprsteer.search.radius.witness import optimize_witness, scale_to_feasibility
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.states.visibility import is_steering

MAX_REDUCED_SETTINGS = 48  # the descent's cost grows with the count, and merging gains less

_MAX_SEESAW_SETTINGS = 11  # beyond, one see-saw search costs as much as classifying a hundred states
_MAX_SEESAW_GAIN = 0.003  # in g, over a merged witness with as many settings; 0.001 is typical
_DESCENT_STAGES, _DESCENT_POINTS = ((3.0, 100), (10.0, 100), (40.0, 60)), 1024
_CONE_SLACK = 1e-4  # spares the checker its finest subdivision


def _merge_closest_rows(dual: Floats) -> Floats:
    """Add up the two rows of a dual point (m + 1, 4) that are most nearly parallel, by Ward's criterion."""
    rows = dual[1:].copy()
    lengths = np.linalg.norm(rows, axis=1).clip(1e-100)
    products = np.outer(lengths, lengths)
    overlaps = rows @ rows.T
    costs = (products - np.abs(overlaps)) / np.add.outer(lengths, lengths)
    np.fill_diagonal(costs, np.inf)
    kept, removed = np.unravel_index(costs.argmin(), costs.shape)
    rows[kept] += np.sign(overlaps[kept, removed]) * rows[removed]
    return np.vstack([dual[:1], np.delete(rows, removed, axis=0)])


def propose_fewer_settings(form: CanonicalForm, witness: Witnesses) -> Iterator[SearchResult]:
    """Measurements that steer one state with fewer settings than its `witness`, in order of increasing count."""
    dual = np.linalg.solve(form.bob[0], np.vstack([witness.offset, witness.rows[0]]).T).T
    dual, candidates = dual / dual[0, 0], []
    for m in range(len(dual) - 2, MAX_FEW_SETTINGS, -1):
        dual = optimize_witness(
            form.correlations[0], _merge_closest_rows(dual), _DESCENT_STAGES, _DESCENT_POINTS
        )
        merged = align_directions(
            ProjectiveFormulation(m), form.correlations, scale_to_feasibility(dual, _CONE_SLACK)[None]
        )
        # A count just above the see-saw's range must not end the loop before the see-saw has had its turn.
        if not is_steering(merged.g[0] + _MAX_SEESAW_GAIN * (m <= _MAX_SEESAW_SETTINGS + 2)):
            break
        candidates.append((m, merged))
    for m, merged in reversed(candidates):
        if is_steering(merged.g[0]):
            yield merged
        if m <= _MAX_SEESAW_SETTINGS and is_steering((optimized := optimize_measurements(form, m)).g[0]):
            yield optimized
