"""A result of `check_sample` as a table, as CSV and as records for JSON."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.states.batch import STEERERS

_STATE_FIELDS = (
    "name",
    "parameter",
    "one_way",
    "concurrence",
    "concurrence_error",
    "chsh",
    "chsh_error",
    "repair",
    "uncertainty",
)
_DIRECTION_FIELDS = (
    "verdict",
    "efficiency",
    "settings",
    "too_few_settings",
    "evidence",
    "all_povms",
    "margin",
    "reason",
    "tolerated_error",
    "counts_needed",
)
_SETTING_COUNT_FIELDS = ("visibility", "visibility_error")
_RECIPE_FIELDS = ("predicted", "estimate", "error", "significance", "quantum_maximum")
_PLAN_FIELDS = (
    *("plan_steerer", "plan_efficiency", "plan_verdict", "misalignment", "detector_ratio"),
    *("detections", "detections_90"),
    *("plan_score", "plan_critical_efficiency", "tolerated_misalignment"),
)
_TERM_FIELDS = (
    *("weight", "steerer_weight"),
    *(f"{party}_{quantity}" for party in ("steerer", "steered") for quantity in ("direction", "qwp", "hwp")),
)


def build_check_table(result: xr.Dataset) -> pd.DataFrame:
    """One row per state and steering party. Recipe terms that no state uses are left out."""
    names = ("state", "steerer", *_DIRECTION_FIELDS, *_STATE_FIELDS)
    columns = {name: result[name] for name in names if name in result.variables}
    for name in (name for name in _SETTING_COUNT_FIELDS if name in result):
        columns |= {f"{name}_m{m}": result[name].sel(m=m) for m in result["m"].values}
    columns |= {
        name: result[name] for name in ("recipe_settings", *_RECIPE_FIELDS, *_PLAN_FIELDS) if name in result
    }
    for term in np.flatnonzero(result["weight"].notnull().any(["state", "steerer"])):
        for name in _TERM_FIELDS:
            values = result[name].isel(term=term)
            if "axis" in values.dims:
                columns |= {f"term{term}_{name}_{x}": values.isel(axis=k) for k, x in enumerate("xyz")}
            else:
                columns[f"term{term}_{name}"] = values
    grid = result["verdict"]
    return pd.DataFrame({name: array.broadcast_like(grid).values.ravel() for name, array in columns.items()})


def to_json_value(value: Any) -> Any:
    """Convert `value` to built-in Python types. NaN and infinity, which JSON cannot represent, become None."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list):
        return [to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def build_check_records(result: xr.Dataset) -> list[dict[str, Any]]:
    """One record per state, with one part for each steering party."""
    arrays = {name: variable.values for name, variable in result.variables.items()}

    def get_fields(names: tuple[str, ...], *index: int) -> dict[str, Any]:
        return {name: to_json_value(arrays[name][index]) for name in names if name in arrays}

    def build_direction_record(state: int, party: int) -> dict[str, Any]:
        settings = int(arrays["recipe_settings"][state, party])
        recipe = {"settings": settings, "bound": 1.0} | get_fields(_RECIPE_FIELDS, state, party)
        recipe["terms"] = [get_fields(_TERM_FIELDS, state, party, term) for term in range(settings + 1)]
        by_m = {
            name: dict(zip(map(str, arrays["m"]), values, strict=True))
            for name, values in get_fields(_SETTING_COUNT_FIELDS, state, party).items()
        }
        return get_fields(_DIRECTION_FIELDS, state, party) | by_m | {"recipe": recipe if settings else None}

    def build_plan_record(state: int) -> dict[str, Any]:
        if "plan_m" not in arrays:
            return {}
        by_m = zip(
            map(str, arrays["plan_m"]), to_json_value(arrays["critical_efficiency"][state]), strict=True
        )
        cells = ("plan_direction", "cell_setting", "cell_direction", "share", "score")
        return {"plan": get_fields((*_PLAN_FIELDS, *cells), state) | {"critical_efficiency": dict(by_m)}}

    return [
        get_fields(("state", *_STATE_FIELDS), state)
        | {"one_way": {"yes": True, "no": False}.get(arrays["one_way"][state])}
        | {steerer: build_direction_record(state, party) for party, steerer in enumerate(STEERERS)}
        | build_plan_record(state)
        | {name: result.attrs[name] for name in ("parameter_name",) if name in result.attrs}
        | {"notes": result.attrs["notes"].split("\n")}
        for state in range(result.sizes["state"])
    ]
