"""Add a plan to a result of `check`, for the first numbers of settings that give one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.experiment.checker.plan import (
    compute_plan_figures,
    decide_at_efficiency,
    find_tolerated_misalignment,
    load_theta,
)
from eprsteer.experiment.imperfections import Imperfections
from eprsteer.experiment.planning import find_plan_for_axes, find_strongest_plan
from eprsteer.results import kinds
from eprsteer.search.multistart import optimize_per_setting_count
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.pauli import from_theta
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.states.visibility import is_steering
from eprsteer.verdicts.best import prove_critical_efficiency, stack_critical_efficiencies

_DEFAULT_MAX_SETTINGS = 6  # more are tried only if these give no plan


class PlanOptions(NamedTuple):
    efficiency: float
    settings: int | None
    steerer: str
    imperfections: Imperfections
    directions: Floats | None = None  # the trusted party's axes, if they are fixed


def _find_starts(
    theta: Floats, efficiency: float, max_settings: int
) -> Iterator[tuple[list[Floats], xr.Dataset]]:
    """For m from 1: the best directions against noise and loss, if they steer; and the critical efficiency."""
    rho = from_theta(theta[None])
    form = compute_canonical_form(rho)
    searches = (
        optimize_per_setting_count(form, max_settings, efficiency=each) for each in (efficiency, None)
    )
    for noisy, lossy in zip(*searches, strict=True):
        candidates = ((noisy, noisy.g[0]), (lossy, lossy.g[0] * efficiency))
        starts = [result.directions[0] @ form.alice[0].T for result, g in candidates if is_steering(g)]
        yield starts, prove_critical_efficiency(rho, form, lossy, "alice")


def add_plan(result: xr.Dataset, options: PlanOptions) -> xr.Dataset:
    """Add a plan to one state's result of `check_sample`."""
    efficiency, settings, steerer, imperfections, axes = options
    settings = settings if axes is None else min(len(axes), _DEFAULT_MAX_SETTINGS)
    theta, starts, critical_efficiencies = load_theta(result.isel(state=0), steerer), [], []
    variables: dict[str, Any] = {"plan_steerer": steerer, "plan_efficiency": float(efficiency)}
    for m, (directions, critical) in enumerate(
        _find_starts(theta, efficiency, settings or MAX_FEW_SETTINGS), start=1
    ):
        starts += directions if settings in (None, m) else []
        critical_efficiencies.append(critical)
        if m < (settings or _DEFAULT_MAX_SETTINGS):
            continue
        if axes is None:
            design = find_strongest_plan(theta, efficiency, imperfections, starts)
        else:
            design = find_plan_for_axes(theta, efficiency, imperfections, axes, starts[-2:])
        if design:
            figures = compute_plan_figures(design, theta)
            if figures["detections_90"] < np.inf:
                variables |= design.to_variables() | figures
                variables["tolerated_misalignment"] = find_tolerated_misalignment(design, theta)
                break
        starts = []
    added = xr.Dataset(variables | imperfections._asdict()).expand_dims("state")
    added = added.assign(stack_critical_efficiencies(critical_efficiencies[1:]).data_vars)
    result = kinds.PLAN.declare(result.assign(added.data_vars))
    result = result if axes is None else result.assign_attrs(fixed_axes=len(axes))
    return result.assign(plan_verdict=("state", [decide_at_efficiency(result.isel(state=0))]))
