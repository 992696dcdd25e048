"""The convolutional net: three convolutions without padding, each with ReLU, and then a linear classifier."""

from functools import partial
from math import isqrt
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.learn.layers import Activation, Array, Layers, apply_network, forward_dense, relu
from eprsteer.learn.protocols import Labels, Predictions
from eprsteer.learn.rows import Rows

STREAMS = True
INPUT = "matrix"


def _extract_patches(cells: Array, kernel: int) -> Array:
    """Return the patch at each kernel position (im2col), for cells (member, batch, row, column, channel).

    It uses slices, since a CUDA graph cannot capture an index array in host memory.
    """
    output_side = cells.shape[2] - kernel + 1
    if 1 in (kernel, output_side):  # the cells are in order already
        return cells
    parts = [
        cells[:, :, i : i + output_side, j : j + output_side] for i in range(kernel) for j in range(kernel)
    ]
    if isinstance(cells, np.ndarray):
        return np.concatenate(parts, axis=-1)
    import torch

    return torch.cat(parts, dim=-1)


def forward(layers: Layers, x: Array, activation: Activation = relu) -> Array:
    """Return logits for x (member, batch, 2, 4, 4). Each convolution is one matrix product over the patches."""
    members, batch = x.shape[:2]
    cells = x.swapaxes(2, 3).swapaxes(3, 4)
    for weight, bias in layers[:-1]:
        inputs, outputs = weight.shape[1:]
        kernel = isqrt(inputs // cells.shape[4])
        side = cells.shape[2] - kernel + 1
        cells = activation(_extract_patches(cells, kernel).reshape(members, -1, inputs) @ weight + bias)
        cells = cells.reshape(members, batch, side, side, outputs)
    return forward_dense(layers[-1:], cells.reshape(members, batch, -1))


def fit(
    x: Rows, y: Labels, subsets: list[Ints], settings: dict[str, Any], rng: np.random.Generator
) -> xr.Dataset:
    import torch

    from eprsteer.learn.networks import fit_classifier

    shapes, (channels, side) = [], x.shape[1:3]
    for kernel, outputs in zip(settings["kernels"], settings["channels"], strict=True):
        shapes.append((kernel**2 * channels, outputs))
        channels, side = outputs, side - kernel + 1
    shapes.append((side**2 * channels, int(y.max()) + 1))
    return fit_classifier(partial(forward, activation=torch.relu_), shapes, x, y, subsets, settings, rng)


def compute_outputs(model: xr.Dataset, x: Floats) -> Predictions:
    return apply_network(forward, model, x)


def decide(model: xr.Dataset, x: Floats) -> Labels:
    return np.asarray(compute_outputs(model, x).label)
