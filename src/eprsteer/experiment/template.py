"""A plan as the table that the lab fills in, and that `steering_test` reads."""

from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.experiment.cells import OUTCOMES
from eprsteer.experiment.checker.plan import Plan, load_plan, load_theta
from eprsteer.experiment.checker.recipe import read_retardance
from eprsteer.experiment.gates import compute_gate_angles
from eprsteer.experiment.waveplates import compute_plate_angles
from eprsteer.results import parts
from eprsteer.results.dataset import ensure_state_dimension
from eprsteer.results.migration import migrate_result

_DECIMALS = 8  # `steering_test` adds the directions' rounding to the misalignment; this makes it negligible
_MAX_DETECTIONS = 1e12


def _load_single_plan(planned: xr.Dataset) -> tuple[xr.Dataset, Plan]:
    if (
        not isinstance(planned, xr.Dataset)
        or not parts.DESIGN.is_declared_in(planned := migrate_result(planned))
        or planned.sizes.get("state", 1) != 1
    ):
        raise InputError(
            "`planned` holds no plan for a single state. `plan` returns one, unless it finds no steering"
        )
    result = ensure_state_dimension(planned).isel(state=0)
    return result, load_plan(result)


def _build_table(result: xr.Dataset, plan: Plan, counts: Floats) -> pd.DataFrame:
    k, is_bob = 2 + (plan.efficiency < 1), result["plan_steerer"].item() == "bob"
    cell, outcome = np.divmod(np.arange(k * len(plan.shares)), k)
    steering, trusted, prefix = ("b", "a", "bob_") if is_bob else ("a", "b", "")
    directions = {steering: plan.directions[plan.cells.setting[cell]], trusted: plan.cells.directions[cell]}
    columns = {
        f"{prefix}setting": plan.cells.setting[cell] + 1,
        f"{prefix}outcome": np.take(OUTCOMES, outcome),
    }
    columns |= {trusted + axis: directions[trusted][:, i] for i, axis in enumerate("xyz")}
    columns |= {"plus": counts[cell, outcome, 0], "minus": counts[cell, outcome, 1]}
    columns |= {steering + axis: directions[steering][:, i] for i, axis in enumerate("xyz")}
    for party in "ab":
        columns[f"{party}_qwp"], columns[f"{party}_hwp"] = np.round(
            compute_plate_angles(directions[party], read_retardance(result)), 4
        )
    for party in "ab":
        columns[f"{party}_rz"], columns[f"{party}_ry"] = compute_gate_angles(directions[party])
    return pd.DataFrame(columns | {"share": plan.shares[cell]}).round(_DECIMALS) + 0  # + 0 converts −0 to 0


def template(planned: xr.Dataset) -> pd.DataFrame:
    """The table for the counts of what `plan` returned, with `plus` and `minus` left empty.

    It has a row for each setting, outcome and direction of the trusted party, with both parties' Bloch directions,
    their plate angles in degrees, and in radians the gates Rz and then Ry that precede a measurement of Z. `share` is
    the fraction of all events that the setting and direction should get.

    >>> import eprsteer
    >>> template(eprsteer.plan([0.8, 0, 0, 0.6], efficiency=0.7, settings=2)).outcome.tolist()[:3]
    [1, -1, 0]
    """
    result, plan = _load_single_plan(planned)
    return _build_table(result, plan, np.full(plan.balanced_scores.shape, np.nan))


def simulated_counts(planned: xr.Dataset, detections: int, seed: int | None = None) -> pd.DataFrame:
    """The template, filled with counts drawn for the planned state and efficiency. They add up to `detections`.

    >>> import eprsteer
    >>> counts = simulated_counts(eprsteer.plan([0.8, 0, 0, 0.6], settings=2), 1000, seed=0)
    >>> int(counts[["plus", "minus"]].sum().sum())
    1000
    """
    if not (isinstance(detections, Real) and 1 <= detections <= _MAX_DETECTIONS):
        raise InputError(f"detections must be a number from 1 to {_MAX_DETECTIONS:g}, not {detections!r}")
    result, plan = _load_single_plan(planned)
    sizes = np.diff(np.rint(np.cumsum(plan.shares) * int(detections)), prepend=0).astype(np.int64)
    probabilities = plan.compute_probabilities(load_theta(result, result["plan_steerer"].item())).reshape(
        len(sizes), -1
    )
    counts = np.random.default_rng(seed).multinomial(
        sizes, probabilities / probabilities.sum(axis=1, keepdims=True)
    )
    return _build_table(result, plan, counts.reshape(plan.balanced_scores.shape))
