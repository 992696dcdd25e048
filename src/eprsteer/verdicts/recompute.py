"""Recompute the certificates that a result does not hold, so that `verify` can check its claims."""

import numpy as np
import xarray as xr

from eprsteer.certificates.algebra import States
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.given_measurements import read_assemblages
from eprsteer.certificates.measures.interface import Measure
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.results import kinds
from eprsteer.results.variables import read_matrices
from eprsteer.states.batch import orient_states
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.verdicts.best import compute_best_witnesses, critical_efficiency, stack_critical_efficiencies
from eprsteer.verdicts.brackets import compute_bracket

# relative to the first solve, so that the new model proves at least what the old one did
_WIDTH_FACTOR = 1e-3
_EFFORTS = (4, 8, 32, 128)  # tried in turn, on the states that are not yet confirmed
_G_TOLERANCE = 1e-4  # in g
_EFFICIENCY_TOLERANCE = 1e-3


def _read_states(result: xr.Dataset, steerer: str) -> States:
    """An invalid matrix fails verification anyway, and must not raise in the solver."""
    return States.from_matrices(orient_states(read_matrices(result, "rho"), steerer))


def recompute_models(result: xr.Dataset, steerer: str) -> xr.Dataset:
    """The local models of a very large result of `visibility` or `quantify`."""
    with np.errstate(all="ignore"):  # an invalid assemblage fails verification anyway
        states = None if kinds.QUANTIFY.is_kind_of(result) else _read_states(result, steerer)
        measure = get_measure(result.attrs.get("measure", "visibility"))
        return assign_models(result, measure, read_assemblages(result, states), "pauli")


def assign_models(result: xr.Dataset, measure: Measure, assemblages: Assemblages, basis: str) -> xr.Dataset:
    """Solve again, and add the models, with their components along the dimension `basis`."""
    hidden, strategies, visibility = compute_bracket(measure, assemblages, _WIDTH_FACTOR).model
    return result.assign(
        hidden_states=(("state", "strategy", basis), hidden),
        answers=(
            ("state", "strategy", "setting"),
            np.broadcast_to(strategies, (len(visibility), *strategies.shape[1:])),
        ),
        model_visibility=("state", visibility),
    )


def recompute_witnesses(result: xr.Dataset, steerer: str) -> xr.Dataset:
    """The witness for each m, which a `check` of format 1 did not store.

    No search repeats another exactly. So a visibility counts as confirmed if one is found that is at most a last
    printed digit higher, and that steers if it does. A lower one confirms it too.
    """
    rho, m_max = _read_states(result, steerer).rho, result.sizes["term"] - 1
    claimed = result["visibility"].transpose("state", ...).values.astype(float).reshape(len(rho), -1)
    setting_counts = np.atleast_1d(result["m"].values)
    confirmed, duals = claimed.copy(), np.zeros((*claimed.shape, m_max + 1, 4))
    is_open = np.ones(claimed.shape, bool)
    for effort in _EFFORTS:
        if not len(rows := np.flatnonzero(is_open.any(axis=1))):
            break
        recomputed = compute_best_witnesses(rho[rows], m_max, effort)[1].sel(m=setting_counts)
        recomputed_values, claims = recomputed["visibility"].values, claimed[rows]
        holds = (
            (claims > 0)
            & (compute_reciprocal(claims) <= compute_reciprocal(recomputed_values) + _G_TOLERANCE)
            & ((claims >= 1) | (recomputed_values < 1))
        )
        states, settings = np.nonzero(holds)
        confirmed[rows[states], settings] = recomputed_values[holds]
        duals[rows[states], settings] = recomputed["ladder_witness"].values[holds]
        is_open[rows] &= ~holds
    lowest = np.where(is_open, claimed, np.minimum.accumulate(confirmed, axis=1))
    variables = {
        "visibility": (("state", "m"), lowest),
        "ladder_witness": (("state", "m", "term", "pauli"), duals),
    }
    recomputed = xr.Dataset(variables, {"m": setting_counts}).sel(m=result["m"].values)
    return result.assign({name: recomputed[name].variable for name in variables})


def recompute_plan_witnesses(result: xr.Dataset) -> xr.Dataset:
    """The witnesses for the critical efficiencies of one state's plan, which format 2 did not store.

    As above, a claim counts as confirmed if an efficiency is found that is at most a last printed digit higher.
    """
    rho, steerer = read_matrices(result[["rho"]].expand_dims("state"), "rho"), result["plan_steerer"].item()
    results = [critical_efficiency(rho, m, steerer=steerer) for m in result["plan_m"].values.tolist()]
    stacked, claimed = stack_critical_efficiencies(results).isel(state=0), result["critical_efficiency"]
    proved = stacked["critical_efficiency"]
    is_confirmed = proved <= claimed + _EFFICIENCY_TOLERANCE
    return result.assign(stacked.assign(critical_efficiency=proved.where(is_confirmed, claimed)).data_vars)
