"""The part that a bracket on the critical radius has if the steering party's detectors lose events."""

from functools import partial

import numpy as np
import xarray as xr

from eprsteer.results.pools import build_pool_variables
from eprsteer.results.schema import Part, Role, Variable

LOSS_POOLS = ("lossy", "hidden", "vertex", "facet")
_certificate = partial(Variable, Role.CERTIFICATE)

LOSSY_RADIUS = Part(
    "lossy_radius",
    {
        "efficiency": Variable(Role.INPUT, float, "state", "the steering party's detection efficiency"),
        "lossy_directions": _certificate(float, "lossy axis", "n_x of a witness at that efficiency"),
        "lossy_witness": _certificate(float, "lossy click pauli", "its terms F_±|x; that of no click is 0"),
        "lossy_offset": _certificate(float, "state pauli", "its offset"),
        "model_efficiency": _certificate(float, "state", "that of the response model; 1 for an ensemble"),
        "model_radius": _certificate(float, "state", "the bound that the model or ensemble proves there"),
        "hidden_weight": _certificate(float, "hidden", "the weights μ_i of a response model's hidden states"),
        "hidden_bloch": _certificate(
            float, "hidden axis", "their Bloch vectors, after the filter ρ_B^(−1/2)"
        ),
        "vertex_position": _certificate(float, "vertex axis", "each modelled axis, times its visibility"),
        "vertex_scores": _certificate(float, "vertex click pauli", "the scores Z_± of its response function"),
        "facet_vertices": _certificate(int, "facet corner", "the vertices' hull; M + x stands for −v_x"),
    }
    | {
        f"{pool}_{field}": _certificate(int, "state", meaning)
        for pool in LOSS_POOLS
        for field, meaning in (
            ("start", f"the state's first row along `{pool}`"),
            ("size", "its number of rows there"),
        )
    },
)


def get_efficiencies(result: xr.Dataset) -> tuple[float, float]:
    """Alice's and Bob's efficiencies in a result of `check`."""
    alice, bob = (
        result["efficiency"].values.reshape(-1, 2)[0].tolist()
        if LOSSY_RADIUS.is_declared_in(result)
        else (1, 1)
    )
    return alice, bob


def ensure_loss_variables[Dataset: xr.Dataset](result: Dataset) -> Dataset:
    """A result of `classify` or `critical_radius` with these variables, so that it can be joined to one with loss."""
    if LOSSY_RADIUS.is_complete_in(result):
        return result
    count, has_ensemble = result.sizes["state"], result["ensemble_size"] + result["cloud_size"] > 0
    variables = {
        "efficiency": ("state", np.ones(count)),
        "model_efficiency": ("state", np.ones(count)),
        "model_radius": result["lower"].where(has_ensemble, 0),
        "lossy_offset": (("state", "pauli"), np.zeros((count, 4))),
    }
    for pool in LOSS_POOLS:
        variables |= build_pool_variables(pool, {}, count)
    return result.assign(variables)
