"""The steering party's measurements on the Bloch sphere."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.plots.sphere import draw_sphere
from eprsteer.plots.style import BLUE, ensure_axes
from eprsteer.results.dataset import ensure_state_dimension
from eprsteer.results.pools import read_pool
from eprsteer.states.measurements import parse_measurements

_MIN_EFFECT_WEIGHT = 1e-6  # a lighter outcome is padding, or one that an optimal POVM does not use


def _label_directions(directions: Floats) -> dict[str, Floats]:
    return {str(x): direction for x, direction in enumerate(directions[directions.any(axis=1)], start=1)}


def _label_effects(effects: Floats) -> dict[str, Floats]:
    """The Bloch vectors of effects (m, k, 4), each scaled to unit trace and labelled outcome|setting."""
    indices = np.argwhere(effects[..., 0] > _MIN_EFFECT_WEIGHT)
    return {f"{a + 1}|{x + 1}": effects[x, a, 1:] / effects[x, a, 0] for x, a in indices}


def _select_single_result(result: xr.Dataset) -> xr.Dataset:
    """One state and one steering party: Alice, unless only Bob has a witness."""
    if "anchor" in result.dims or (
        "directions" not in result and "pauli" not in result.get("effects", result).dims
    ):
        raise InputError("result holds no measurements of a qubit for one state")
    if (count := (result := ensure_state_dimension(result)).sizes["state"]) != 1:
        raise InputError(f"result has {count} states: select one, as in result.isel(state=0)")
    return (
        result.isel(steerer=int(result["settings"].values.astype(bool).argmax()))
        if "steerer" in result.dims
        else result
    )


def _read_directions(result: xr.Dataset) -> Floats:
    """A witness with many settings, or with loss, has its directions in a pool."""
    pooled = [read_pool(result, pool) for pool in ("lossy", "many") if f"{pool}_size" in result]
    return np.asarray(next((entries[0][0] for entries in pooled if entries), result["directions"].values[0]))


def plot_measurements(result: Any, ax: Axes | None = None) -> Axes:
    """Draw a qubit's measurements on the Bloch sphere, and return the axes.

    `result` is a result for one state, such as that of `best_measurements`, `visibility` or `classify`; or directions
    (m, 3) or effects (m, k, 2, 2). A projective setting is an axis with a dot at its + end, hollow on the far side. An
    effect is its Bloch vector, labelled outcome|setting. A new pyplot figure is made unless `ax` is given, which may be
    three-dimensional.
    """
    title = ""
    if isinstance(result, xr.Dataset):
        single = _select_single_result(result)
        is_projective, party = "directions" in single, str(single["steering_party"].item()).title()
        vectors = (
            _label_directions(_read_directions(single))
            if is_projective
            else _label_effects(single["effects"].values[0])
        )
        if not vectors:
            raise InputError(f"result holds no measurements, since none were found with which {party} steers")
        title = f"{party}'s {len(vectors) if is_projective else single.sizes['setting']} settings"
    else:
        directions, effects, _ = parse_measurements(result, 1, ())
        is_projective = directions is not None
        vectors = (
            _label_directions(directions[0])
            if directions is not None
            else _label_effects(np.asarray(effects)[0])
        )
    ax = ensure_axes(ax, (4, 4))
    draw_sphere(ax, vectors, BLUE, has_antipodes=is_projective)
    if title:
        ax.set_title(title)
    return ax
