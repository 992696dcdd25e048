"""The training loop: AdamW on device-resident data, for several networks at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam  # the optimizer class would add seconds of imports to each job

from eprsteer.arrays import Ints
from eprsteer.progress import track_progress

_STEPS_BEFORE_CAPTURE = 3


def compute_cosine_rates(settings: dict[str, Any]) -> list[float]:
    """Return each epoch's learning rate, which falls to zero along a cosine."""
    epochs = np.arange(settings["epochs"])
    return list((settings["learning_rate"] * (1 + np.cos(np.pi * epochs / len(epochs))) / 2).tolist())


def _wrap_in_cuda_graph(compute_step: Callable[[], None]) -> Callable[[], None]:
    """Return `compute_step`, captured as a CUDA graph after a few warm-up calls: one launch instead of dozens."""
    graph, stream, call_count = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0

    def replay_step() -> None:
        nonlocal call_count
        call_count += 1
        if call_count < _STEPS_BEFORE_CAPTURE:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                compute_step()
            torch.cuda.current_stream().wait_stream(stream)
            return
        if call_count == _STEPS_BEFORE_CAPTURE:
            with torch.cuda.graph(graph, stream=stream):
                compute_step()
        graph.replay()

    return replay_step


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Adam's moments of dead units decay into denormal numbers, which slow every step on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flush_denormals()
def minimize_loss(
    compute_loss: Callable[[Tensor], Tensor],
    parameters: list[Tensor],
    subsets: Sequence[Ints],
    rates: Sequence[float],
    batch_size: int,
    rng: np.random.Generator,
    weight_decay: float = 0.0,
    load_blocks: Callable[[Ints], Iterable[Ints]] = lambda order: [order],
    is_static: bool = True,
) -> None:
    """Train for one epoch at each learning rate. `compute_loss` takes row indices (member, batch), a row per subset.

    An epoch's last batch is padded from its first, so that every step has the same shape.

    `load_blocks` takes an epoch's row indices (step, member, batch). It may load consecutive blocks of steps into a
    buffer, and yield the indices into that buffer. `is_static` says that every step runs the same kernels on the same
    addresses, so that a GPU can replay it.
    """
    device = parameters[0].device
    rows = torch.zeros(len(subsets), batch_size, dtype=torch.int64, device=device)
    rate = torch.zeros((), device=device)
    first_moments, second_moments = ([torch.zeros_like(each) for each in parameters] for _ in range(2))
    step_counts = [torch.zeros((), device=device) for _ in parameters]

    def compute_step() -> None:
        derivatives = torch.autograd.grad(compute_loss(rows), parameters, materialize_grads=True)
        gradients = [each.contiguous() for each in derivatives]  # the fused update assumes that
        with torch.no_grad():
            adam(
                parameters, gradients, first_moments, second_moments, [], step_counts, fused=True, lr=rate,
                beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False,
                weight_decay=weight_decay, decoupled_weight_decay=True,
            )  # fmt: skip

    take_step = _wrap_in_cuda_graph(compute_step) if device.type == "cuda" and is_static else compute_step
    step_count = -(-max(map(len, subsets)) // batch_size)
    for epoch_rate in track_progress(rates, len(rates), "training"):
        rate.fill_(epoch_rate)
        order = np.stack(
            [np.resize(rng.permutation(each), (step_count, batch_size)) for each in subsets], axis=1
        )
        for block in load_blocks(order):
            for batch in torch.from_numpy(block).to(device):
                rows.copy_(batch)
                take_step()
