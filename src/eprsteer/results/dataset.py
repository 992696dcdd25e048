"""A Dataset that preserves its certificates when it is selected, filtered, joined or tabulated."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.dtypes import NA

from eprsteer.errors import InputError
from eprsteer.results.estimates import ESTIMATE_VARIABLES
from eprsteer.results.kinds import KINDS, update_parts
from eprsteer.results.loss_parts import ensure_loss_variables
from eprsteer.results.pools import POOLS, concatenate_pool
from eprsteer.results.schema import Kind
from eprsteer.states.batch import STEERERS

_POINTERS = [f"{pool}_{part}" for pool in POOLS for part in ("start", "size")]
_STEERER_INDEPENDENT = [*ESTIMATE_VARIABLES, "repair", "uncertainty"]
_TABLE_DIMENSIONS = {"state", "steerer", "m", "x", "y"}
# Attributes that only describe. Results that differ in any other cannot be joined.
_DESCRIPTIVE_ATTRIBUTES = {"steerer", "notes", "provenance", "format_version", "parts"}


class Result(xr.Dataset):  # type: ignore[no-untyped-call]
    """A Dataset with certificates. Plain xarray would copy the pools to every state, and multiply them into tables."""

    __slots__ = ()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        """Also corrects xarray.concat's output: a copy of the pools for each state, and the first part's steerer."""
        super().__init__(*arguments, **options)
        for pool, names in POOLS.items():
            if all(name in self and {"state", pool} <= set(self.variables[name].dims) for name in names):
                packed = concatenate_pool([self], pool)
                for name in names:
                    del self[name]
                self.update(packed)
        if "steering_party" in self and np.any(self["steering_party"].values != self.attrs.get("steerer")):
            self.attrs.pop("steerer", None)

    def _repr_html_(self) -> str:
        from eprsteer.results.summary import format_summary

        return format_summary(self, super()._repr_html_())

    def where(self, cond: Any, other: Any = NA, drop: bool = False) -> Self:
        """As in xarray. Dropping whole states or steering parties keeps the types and the certificates."""
        mask = cond(self) if callable(cond) else cond
        if drop and isinstance(mask, xr.DataArray) and mask.ndim == 1:
            mask = mask.reindex_like(self, fill_value=False)
            return self.isel({mask.dims[0]: mask.values.astype(bool)})
        if (
            "steering_party" not in self and "anchor" not in self.dims
        ):  # there are no certificates to preserve
            return super().where(mask, other, drop)
        shared = [name for name, array in self.data_vars.items() if not {"state", "x", "y"} & set(array.dims)]
        masked = xr.Dataset.where(self.drop_vars(shared), mask, other, drop)
        return masked.assign({name: self.variables[name] for name in shared})

    def to_dataframe(self, dim_order: Any = None) -> pd.DataFrame:
        """One row per state (and steering party and m, where there are several), without matrices and certificates."""
        kind = KINDS.get(str(self.attrs.get("kind")))
        is_whole = kind is not None and all(part.is_complete_in(self) for part in kind.required)
        if not (is_whole or "rho" in self or "assemblage" in self):  # the user has chosen the variables
            return super().to_dataframe(dim_order)
        table = self if "anchor" in self.dims else ensure_state_dimension(self)
        table = table.drop_dims(set(self.dims) - _TABLE_DIMENSIONS)
        table = table.drop_vars(_POINTERS, errors="ignore")
        order = dim_order or sorted(table.dims, key=lambda dim: dim in ("steerer", "m"))
        return xr.Dataset.to_dataframe(table, order)


def create_result(kind: Kind, variables: dict[str, Any], steerer: str, **attributes: Any) -> Result:
    """A result for one steering party. Each state carries that too, since an attribute cannot be concatenated."""
    result = Result(variables, attrs={"steerer": steerer, **attributes})
    result["steering_party"] = "state", np.broadcast_to(steerer, result.sizes["state"])
    return kind.declare(result)


def ensure_state_dimension(result: xr.Dataset) -> xr.Dataset:
    """The result with its `state` dimension, also if that was indexed away."""
    if "state" in result.dims:
        return result
    pools = {name: array.variable for name, array in result.data_vars.items() if set(array.dims) & set(POOLS)}
    return result.drop_vars(pools).expand_dims("state").assign(pools)


def _ensure_covariance(result: xr.Dataset) -> xr.Dataset:
    zeros = np.zeros((result.sizes["state"], 15, 15))
    return (
        result
        if "covariance" in result
        else result.assign(covariance=(("state", "mean", "other_mean"), zeros))
    )


def joined(results: Iterable[xr.Dataset]) -> Result:
    """Concatenate results of one kind along `state`, with their certificates. `xarray.concat` cannot always.

    >>> import eprsteer
    >>> both = joined([eprsteer.classify([1, 0, 0, 0]), eprsteer.classify([0.6, 0, 0, 0.8])])
    >>> both.verdict.values.tolist(), eprsteer.verify(both).tolist()
    (['unsteerable', 'steerable'], [True, True])
    """
    parts = [ensure_state_dimension(result).drop_encoding() for result in results]
    if not parts:
        raise InputError("there are no results to join")
    if any("anchor" in part.dims for part in parts):
        raise InputError("cannot join phase diagrams: compute one on the whole grid")
    if any("covariance" in part for part in parts):
        parts = list(map(_ensure_covariance, parts))
    if any("lossy_offset" in part for part in parts):
        parts = [ensure_loss_variables(part) if "ensemble_size" in part else part for part in parts]
    first = parts[0]
    for part in parts[1:]:
        differences = set(part.data_vars) ^ set(first.data_vars)
        differences |= {dim for dim, _ in part.sizes.items() ^ first.sizes.items()} - {"state", *POOLS}
        differences |= {
            name for name, x in part.attrs.items() if x != first.attrs.get(name, x)
        } - _DESCRIPTIVE_ATTRIBUTES
        if differences:
            raise InputError(f"cannot join results that differ in {', '.join(sorted(map(str, differences)))}")
    pools = [pool for pool in POOLS if pool in first.dims]
    without_pools = [part.drop_dims(pools).reset_coords(drop=True) for part in parts]
    combined = xr.concat(
        without_pools, "state", "minimal", "minimal", "override", join="exact", combine_attrs="drop_conflicts"
    )
    for pool in pools:
        combined = combined.assign(concatenate_pool(parts, pool))
    if notes := [line for part in parts for line in str(part.attrs.get("notes", "")).splitlines()]:
        combined.attrs["notes"] = "\n".join(dict.fromkeys(notes))
    return update_parts(Result(combined.data_vars, combined.coords, combined.attrs))


def stack_steerers(alice: xr.Dataset, bob: xr.Dataset) -> Result:
    """Give the variables of two results a `steerer` dimension, over shared pools of certificates."""
    combined, count = joined([alice, bob]), alice.sizes["state"]
    stacked: dict[Any, Any] = {
        name: (
            ("state", "steerer", *array.dims[1:]),
            np.stack([array.values[:count], array.values[count:]], axis=1),
        )
        for name, array in combined.data_vars.items()
        if "state" in array.dims
    }
    stacked |= {name: alice.variables[name] for name in _STEERER_INDEPENDENT if name in alice}
    pools = {name: combined.variables[name] for names in POOLS.values() for name in names if name in combined}
    return Result(stacked | pools, {"steerer": list(STEERERS), **alice.coords})
