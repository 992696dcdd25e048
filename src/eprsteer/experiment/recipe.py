"""A witness as a lab recipe: what each party measures, and the inequality that the results violate.

With outcomes ±1, every local-hidden-state model obeys

    S = Σ_x (weight_x ⟨A_x B_x⟩ + steerer_weight_x ⟨A_x⟩) ≤ 1,

where A_x is the steering party's measurement and B_x the other's. In term 0 the steering party measures
nothing: A_0 = 1. So `term` runs from 0 to m, and S = 1 − Tr Wρ once W is scaled to offset_0 = 1.
"""

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.experiment.waveplates import compute_plate_angles

_TERM_DIMENSIONS = ("state", "term")


def build_recipes(directions: Floats, rows: Floats, offset: Floats, retardance: int) -> xr.Dataset:
    """Recipes from witnesses: directions (n, m, 3), rows (n, m, 4), offset (n, 4). Unused terms are NaN."""
    steering = np.insert(directions, 0, 0, axis=1)
    setting_counts = directions.any(axis=2).sum(axis=1)
    padding_factor = np.where(
        (np.arange(steering.shape[1]) <= setting_counts[:, None]) & (setting_counts[:, None] > 0), 1, np.nan
    )
    terms = (
        -np.concatenate([offset[:, None], rows], axis=1)
        * (padding_factor / offset[:, :1].clip(1e-300))[..., None]
    )
    terms[:, 0, 0] *= 0  # the constant term is the bound, not a part of S
    weight = np.linalg.norm(terms[..., 1:], axis=2, keepdims=True)
    steered = np.where(weight == 0, [0.0, 0, 1], terms[..., 1:] / weight.clip(1e-300))
    steering[:, 0] = np.nan
    steering *= padding_factor[..., None]

    recipe = xr.Dataset({"recipe_settings": ("state", setting_counts)})
    recipe["weight"], recipe["steerer_weight"] = (
        (_TERM_DIMENSIONS, weight[..., 0]),
        (_TERM_DIMENSIONS, terms[..., 0]),
    )
    for party, vectors in (("steerer", steering), ("steered", steered)):
        quarter, half = compute_plate_angles(vectors, retardance)
        recipe[f"{party}_direction"] = ((*_TERM_DIMENSIONS, "axis"), vectors)
        recipe[f"{party}_qwp"], recipe[f"{party}_hwp"] = (_TERM_DIMENSIONS, quarter), (_TERM_DIMENSIONS, half)
    return recipe
