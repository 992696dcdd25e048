"""Lower bounds on the singlet's visibility for m settings, from a cover that is built in parts."""

import numpy as np
import xarray as xr

from eprsteer.certificates.algebra import States
from eprsteer.certificates.cover import Cells, build_cover_variables, read_covers
from eprsteer.errors import InputError
from eprsteer.results import kinds
from eprsteer.search.multistart import make_trivial_result
from eprsteer.states.batch import to_matrices
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.study.ladders import SINGLET
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.covering import CoverBuilder, join_covers
from eprsteer.verdicts.fewest import build_lower_bound_variables


def _get_partition(roots: Cells, part: int, parts: int) -> slice:
    return slice(roots.size * part // parts, roots.size * (part + 1) // parts)


def build_partial_cover(m: int, bound: float, part: int, parts: int) -> xr.Dataset:
    """Return the cover of partition `part` out of `parts` of all sets of m directions."""
    rho = to_matrices(SINGLET)
    covering, result = (
        CoverBuilder(States.from_matrices(rho), compute_canonical_form(rho), m),
        make_trivial_result(1, m),
    )
    rows = _get_partition(covering.roots, part, parts)
    if rows.start == rows.stop:
        return xr.Dataset(build_cover_variables({}, 1))
    cover, g = covering.build_cover(result, lambda _: 1 / bound, np.inf, rows)
    if g > 1 / bound:
        raise InputError(
            f"singlet.bounds: {bound} cannot be proved, since {m} settings reach {1 / result.g[0]:.6f}"
        )
    return xr.Dataset(build_cover_variables({0: cover}, 1))


def join_singlet_bound(m: int, bound: float, parts: list[xr.Dataset]) -> xr.Dataset:
    """Join the partial covers into a result like that of `best_measurements`, for `verify`."""
    roots = Cells.build_roots(m, "isotropic")
    covers = [
        (_get_partition(roots, k, len(parts)), cover)
        for k, part in enumerate(parts)
        for cover in read_covers(part).values()
    ]
    result = best_measurements(SINGLET, m)
    variables = build_lower_bound_variables(np.array([bound]), {0: join_covers(roots, covers)}, {})
    return kinds.update_parts(result.assign(variables))
