"""Appendix C: axially symmetric states that a model calls steerable, and measurements that prove it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.conic.reference import compute_g_with_scs
from eprsteer.errors import InputError
from eprsteer.learn.predictor.infer import estimate_visibility
from eprsteer.learn.predictor.shipped import SHIPPED_WEIGHTS
from eprsteer.results.netcdf import load
from eprsteer.search.multistart import make_trivial_result
from eprsteer.states.axial import build_axial_states, build_triangle_grid, interpolate_g
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.settings import FEW_SETTINGS
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.fewest import MAX_EXCLUDED_SETTINGS, prove_no_steering

_MIN_MARGIN = 2e-4  # in g: more than the error of SCS and of the interpolation between rays
_EFFORT = 16
_CANDIDATE_COUNT = 3  # states of each model that are searched before it counts as offering none
_PREDICTOR_CELLS = 200  # the narrowest band, that of m = 8, still holds dozens of grid points


def _rank_by_margin(s: Floats, g: Floats, one_fewer: Floats) -> Ints:
    """Return the states with s > 0 that are farthest inside the band where m settings steer and m − 1 do not."""
    margin = np.minimum(g - 1, 1 - one_fewer) * (s > 0)
    order = np.argsort(-margin, kind="stable")[:_CANDIDATE_COUNT]
    return order[margin[order] > _MIN_MARGIN]


def _propose_states(m: int, s: Floats, t: Floats, rays: xr.DataArray) -> Iterator[tuple[str, float, float]]:
    on_rays = (interpolate_g(rays["angle"].values, rays.sel(m=k).values, s, t) for k in (m, m - 1))
    yield from (("CNN-F2", s[row], t[row]) for row in _rank_by_margin(s, *on_rays))
    s, t = build_triangle_grid(_PREDICTOR_CELLS)
    visibility = estimate_visibility(load(SHIPPED_WEIGHTS), build_axial_states(s, t))[0]
    estimated = (1 / visibility[:, FEW_SETTINGS.index(k)] for k in (m, m - 1))
    yield from (("predictor", s[row], t[row]) for row in _rank_by_margin(s, *estimated))


def _is_proved_unsteerable(rho: Complexes, m: int) -> bool:
    if m > MAX_EXCLUDED_SETTINGS:
        return False
    _, lower = prove_no_steering(rho, compute_canonical_form(rho), make_trivial_result(1, m))["lower"]
    return bool(lower[0] >= 1)


def find_example(m: int, s: Floats, t: Floats, rays: xr.DataArray) -> pd.DataFrame:
    """Return a state that the search steers with m settings and not with m − 1, as one row for each direction.

    It is one of the states (s, t), which CNN-F2 calls steerable, or else one that the shipped predictor proposes.
    """
    for model, candidate_s, candidate_t in _propose_states(m, s, t, rays):
        rho = build_axial_states(np.array([candidate_s]), np.array([candidate_t]))
        result, one_fewer = (best_measurements(rho, k, effort=_EFFORT) for k in (m, m - 1))
        visibility, visibility_one_fewer = result["visibility"].item(), one_fewer["visibility"].item()
        if not visibility < 1 - _MIN_MARGIN < 1 <= visibility_one_fewer:
            continue
        directions = result["directions"].values[0].round(6)  # verify the digits that are printed
        reference_visibility = 1 / compute_g_with_scs(
            rho[0], directions / np.linalg.norm(directions, axis=1, keepdims=True), eps=1e-6
        )
        if not reference_visibility < 1:
            raise InputError(
                f"cvxpy + SCS finds no steering for m = {m}, s = {candidate_s}, t = {candidate_t}"
            )
        state = {
            "m": m,
            "s": candidate_s,
            "t": candidate_t,
            "visibility": visibility,
            "visibility_scs": reference_visibility,
        }
        state |= {"visibility_one_fewer": visibility_one_fewer, "needs_all_m": visibility_one_fewer >= 1}
        state |= {"proved_to_need_all": _is_proved_unsteerable(rho, m - 1), "setting": np.arange(1, m + 1)}
        return pd.DataFrame(state | dict(zip("xyz", directions.T, strict=True)) | {"proposed_by": model})
    raise InputError(f"no model proposes a state that {m} settings steer and {m - 1} do not")
