"""Train neural networks with torch: the fold models as one batch, and then the model on all rows."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from eprsteer.arrays import Floats, Ints
from eprsteer.learn.device import select_training_device
from eprsteer.learn.layers import Forward, Layers, compute_logits
from eprsteer.learn.protocols import Labels
from eprsteer.learn.rows import RowReader, Rows, get_chunk_size, split_indices
from eprsteer.learn.standardization import compute_standardization
from eprsteer.learn.training import compute_cosine_rates, minimize_loss


def initialize_layers(shapes: Sequence[tuple[int, int]], members: int, rng: np.random.Generator) -> Layers:
    """Return layers of these (inputs, outputs), with torch's default distribution but identical on every device."""

    def draw_uniform(inputs: int, *shape: int) -> Tensor:
        values = rng.uniform(-1, 1, (members, *shape)) / np.sqrt(inputs)
        return torch.tensor(values, dtype=torch.float32, device=select_training_device(), requires_grad=True)

    return [
        (draw_uniform(inputs, inputs, outputs), draw_uniform(inputs, 1, outputs))
        for inputs, outputs in shapes
    ]


def export_weights(layers: Layers) -> xr.Dataset:
    """Return the weights as NumPy arrays."""
    variables = {}
    for i, (weight, bias) in enumerate(layers):
        variables[f"weight{i}"] = ("member", f"inputs{i}", f"outputs{i}"), weight.detach().cpu().numpy()
        variables[f"bias{i}"] = ("member", "one", f"outputs{i}"), bias.detach().cpu().numpy()
    return xr.Dataset(variables, attrs={"layers": len(layers), "device": select_training_device().type})


def fit_classifier(
    forward: Forward,
    shapes: Sequence[tuple[int, int]],
    x: Rows,
    y: Labels,
    subsets: list[Ints],
    settings: dict[str, Any],
    rng: np.random.Generator,
) -> xr.Dataset:
    """Minimize the cross-entropy of one network for each subset of the rows.

    Each network standardizes its inputs with its own training rows only. The learning rate follows a cosine
    schedule. A `RowReader` gives the same batches as its array would.
    """
    device = select_training_device()
    batch_size = settings["batch_size"]

    def fit_group(group: list[Ints]) -> xr.Dataset:
        center, scale = map(np.array, zip(*(compute_standardization(x, rows) for rows in group), strict=True))
        # The buffers hold all rows of an array, or else a block of steps. A CUDA graph needs fixed addresses.
        block_steps = -(-get_chunk_size(x) // (len(group) * batch_size))
        length = block_steps * batch_size if isinstance(x, RowReader) else len(x)
        inputs = torch.empty((len(group), length, *x.shape[1:]), device=device)
        targets = torch.empty((len(group), length), dtype=torch.int64, device=device)

        def fill_buffers(rows: Ints) -> None:
            """Load rows (member, row), or (1, row) for all members."""
            inputs[:, : rows.shape[1]] = torch.from_numpy((x[rows] - center[:, None]) / scale[:, None])
            targets[:, : rows.shape[1]] = torch.from_numpy(y[rows].astype(np.int64))

        def load_blocks(order: Ints) -> Iterator[Ints]:
            if not isinstance(x, RowReader):
                yield order
                return
            for block in split_indices(order, block_steps):
                fill_buffers(block.swapaxes(0, 1).reshape(len(group), -1))
                yield np.arange(block[:, 0].size).reshape(-1, 1, batch_size).repeat(len(group), axis=1)

        if not isinstance(x, RowReader):
            fill_buffers(np.arange(len(x))[None])
        members = torch.arange(len(group), device=device)[:, None]
        layers = initialize_layers(shapes, len(group), rng)

        def compute_loss(rows: Tensor) -> Tensor:
            logits = forward(layers, inputs[members, rows]).flatten(0, 1)
            return torch.nn.functional.cross_entropy(logits, targets[members, rows].flatten()) * len(group)

        parameters, rates = [each for layer in layers for each in layer], compute_cosine_rates(settings)
        minimize_loss(
            compute_loss, parameters, group, rates, batch_size, rng, settings["weight_decay"], load_blocks
        )
        dims = ("member", "input")
        return export_weights(layers).assign(
            centre=(dims, center.reshape(len(group), -1)), spread=(dims, scale.reshape(len(group), -1))
        )

    # The folds take equally many steps; the model on all rows takes more.
    groups = groupby(subsets, key=lambda rows: len(rows) == len(x))
    return xr.concat([fit_group(list(group)) for _, group in groups], "member")


def classify_with(forward: Forward, model: xr.Dataset, x: Floats) -> Labels:
    """Return each member's class index (member, state), for a `forward` that takes only torch tensors."""

    def forward_with_torch(layers: Layers, batch: Floats) -> Any:
        tensors = [(torch.tensor(weight), torch.tensor(bias)) for weight, bias in layers]
        return forward(tensors, torch.tensor(batch)).numpy()

    return compute_logits(forward_with_torch, model, x).argmax(axis=2)
