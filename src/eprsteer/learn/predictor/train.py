"""Fit the predictor's net to best-measurement labels."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from eprsteer.arrays import Complexes, Floats
from eprsteer.learn.device import select_training_device
from eprsteer.learn.layers import forward_dense
from eprsteer.learn.networks import export_weights, initialize_layers
from eprsteer.learn.predictor.physics import INPUT_COUNT, compute_inputs_and_bounds, compute_targets
from eprsteer.learn.training import minimize_loss
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.settings import FEW_SETTINGS

_OUTPUT_SCALE = 0.1
# Often more settings add nothing to g, which puts many low-rank states exactly on the boundary. There any
# negative output is correct, and the loss requires a margin below zero.
_ZERO_GAIN_THRESHOLD, _ZERO_GAIN_MARGIN = 1e-6, 5e-4
_HUBER_THRESHOLD = 1e-4  # above this error the loss is the absolute error


def fit_predictor(
    rho: Complexes, visibility: Floats, settings: dict[str, Any], rng: np.random.Generator
) -> xr.Dataset:
    """Return weights that map `compute_inputs_and_bounds` to `compute_targets`, for visibilities (state, m)."""
    form = compute_canonical_form(rho)
    x, bounds = compute_inputs_and_bounds(form.a, form.t)
    y = compute_targets(1 / visibility, bounds)
    center, scale = x.mean(axis=0), x.std(axis=0)
    y[y < _ZERO_GAIN_THRESHOLD] = -_ZERO_GAIN_MARGIN
    inputs, targets = (
        torch.tensor(values, dtype=torch.float32, device=select_training_device())
        for values in ((x - center) / scale, y / _OUTPUT_SCALE)
    )
    layers = initialize_layers(list(pairwise([INPUT_COUNT, *settings["hidden"], len(FEW_SETTINGS)])), 1, rng)

    def compute_loss(rows: Tensor) -> Tensor:
        outputs = forward_dense(layers, inputs[rows], torch.nn.functional.hardswish)
        batch_targets = targets[rows]
        outputs = torch.where(batch_targets < 0, outputs.clamp(min=batch_targets), outputs)
        return torch.nn.functional.smooth_l1_loss(
            outputs, batch_targets, beta=_HUBER_THRESHOLD / _OUTPUT_SCALE
        )

    rates = settings["learning_rate"] * np.linspace(1, 0, settings["epochs"], endpoint=False) ** 2
    parameters = [each for layer in layers for each in layer]
    minimize_loss(compute_loss, parameters, [np.arange(len(x))], rates.tolist(), settings["batch_size"], rng)

    # Fold the standardization into the first and the last layer.
    weights, last = export_weights(layers), len(layers) - 1
    weights["weight0"] /= scale[:, None]
    weights["bias0"] -= center @ weights["weight0"].values
    weights[f"weight{last}"] *= _OUTPUT_SCALE
    weights[f"bias{last}"] *= _OUTPUT_SCALE
    return weights
