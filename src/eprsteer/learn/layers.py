"""Stacks of affine layers, with a leading axis over the ensemble members that are trained together.

They take torch tensors in training and NumPy arrays in inference, where importing torch would take longer than
scoring.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.learn.protocols import Predictions

type Array = Any  # of NumPy or of torch
Layers = list[tuple[Array, Array]]  # weight (member, inputs, outputs) and bias (member, 1, outputs)
Forward = Callable[[Layers, Array], Array]
Activation = Callable[[Array], Array]

_BATCH_SIZE = 128  # states at a time, so that a layer's values stay in the processor's cache


def relu(x: Array) -> Array:
    return x.clip(min=0)


def gelu(x: Floats) -> Array:
    """The GELU activation (Hendrycks and Gimpel, arXiv:1606.08415), in its tanh approximation."""
    return 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))


def forward_dense(layers: Layers, x: Array, activation: Activation = relu) -> Array:
    """Apply a fully connected network to x (member, batch, inputs)."""
    for index, (weight, bias) in enumerate(layers):
        x = (activation(x) if index else x) @ weight + bias
    return x


def compute_logits(forward: Forward, model: xr.Dataset, x: Floats) -> Floats:
    """Return each member's logits (member, state, class)."""
    layers = [(model[f"weight{i}"].values, model[f"bias{i}"].values) for i in range(model.attrs["layers"])]
    # Models in format 1 have no standardization.
    shape = (model.sizes["member"], 1, *x.shape[1:])
    center, scale = (
        model[name].values.reshape(shape) if name in model else np.full(shape, default, np.float32)
        for name, default in (("centre", 0), ("spread", 1))
    )
    batches = np.array_split(x.astype(np.float32), len(x) // _BATCH_SIZE + 1)
    return np.concatenate([forward(layers, (batch - center) / scale) for batch in batches], axis=1)


def apply_network(forward: Forward, model: xr.Dataset, x: Floats) -> Predictions:
    logits = compute_logits(forward, model, x)
    weights = np.exp(logits[-1] - logits[-1].max(axis=1, keepdims=True), dtype=float)
    probability = weights / weights.sum(axis=1, keepdims=True)
    return Predictions(logits.argmax(axis=2), logits[-1, :, 1] - logits[-1, :, 0], probability)
