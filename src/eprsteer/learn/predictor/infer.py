"""Run the predictor, without torch."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.compiled import kernel
from eprsteer.learn.predictor.physics import compute_inputs_and_bounds, constrain_outputs
from eprsteer.parallel import map_chunks
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.settings import FEW_SETTINGS
from eprsteer.states.visibility import compute_reciprocal, is_steering

_ZERO, _HALF, _SIXTH, _ONE = (np.float32(value) for value in (0, 1 / 2, 1 / 6, 1))


@kernel
def _apply_bias_hardswish(values: Floats, bias: Floats) -> None:
    for n in range(values.shape[0]):
        for k in range(values.shape[1]):
            x = values[n, k] + bias[k]
            values[n, k] = x * min(max(x * _SIXTH + _HALF, _ZERO), _ONE)


def estimate_visibility(weights: xr.Dataset, rho: Complexes) -> tuple[Floats, Bools]:
    """Return the estimated best visibility (state, m), and whether it is below 1."""
    *hidden, (last_weight, last_bias) = (
        (weights.variables[f"weight{i}"].values[0], weights.variables[f"bias{i}"].values[0, 0])
        for i in range(weights.attrs["layers"])
    )
    visibility, steerable = (
        np.empty((len(rho), len(FEW_SETTINGS))),
        np.empty((len(rho), len(FEW_SETTINGS)), bool),
    )

    def estimate_chunk(chunk: slice) -> None:
        form = compute_canonical_form(rho[chunk], chunk.start)
        values, bounds = compute_inputs_and_bounds(form.a, form.t)
        for weight, bias in hidden:
            values = values @ weight
            _apply_bias_hardswish(values, bias)
        g = np.empty((len(form), len(FEW_SETTINGS)))
        constrain_outputs(values @ last_weight + last_bias, bounds, g)
        g -= form.slack[:, None]
        visibility[chunk], steerable[chunk] = compute_reciprocal(g), is_steering(g)

    map_chunks(estimate_chunk, len(rho), 4096, "predict")
    return visibility, steerable
