"""Train a user's torch module or skorch net, and convert its tensors to arrays for storage."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor, nn

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.learn.device import select_training_device
from eprsteer.learn.estimators.objects import iterate_objects, replace_objects
from eprsteer.learn.rows import Rows, get_chunk_size, split_indices
from eprsteer.learn.standardization import compute_standardization
from eprsteer.learn.training import compute_cosine_rates, minimize_loss

_INFERENCE_BATCH_SIZE = 1024


def _compute_outputs(module: nn.Module, x: Tensor) -> Tensor:
    """Return the outputs (batch, class). A single output is the logit of class 1."""
    outputs = module(x)
    outputs = (outputs[0] if isinstance(outputs, tuple) else outputs).reshape(len(x), -1)
    return nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs


@dataclass(eq=False, repr=False)
class TorchClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A trained module with scikit-learn's interface for inference."""

    module: nn.Module
    classes_: Ints
    center: Any = 0.0
    scale: Any = 1.0
    returns_logits: bool = True  # or else probabilities

    def fit(self, x: Floats, y: Ints) -> None:
        """scikit-learn's pipelines require this method of a step."""
        raise NotImplementedError("a stored network cannot be trained again")

    def predict_proba(self, x: Floats) -> Floats:
        device = next(self.module.parameters()).device
        inputs = torch.tensor((x - self.center) / self.scale, dtype=torch.float32, device=device)
        self.module.eval()
        with torch.no_grad():
            outputs = torch.cat(
                [_compute_outputs(self.module, x) for x in inputs.split(_INFERENCE_BATCH_SIZE)]
            )
        return (outputs.double().softmax(dim=1) if self.returns_logits else outputs.double()).cpu().numpy()

    def predict(self, x: Floats) -> Ints:
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


def fit_module(
    module: nn.Module, x: Rows, y: Ints, rows: Ints, settings: dict[str, Any], rng: np.random.Generator
) -> TorchClassifier:
    """Train on `rows` as the built-in nets do: standardized inputs, cross-entropy, AdamW and a cosine schedule."""
    device, batch_size, class_count = (
        select_training_device(),
        settings["batch_size"],
        settings["class_count"],
    )
    center, scale = compute_standardization(x, rows)

    def load_inputs(indices: Ints) -> Tensor:
        return torch.tensor((x[indices] - center) / scale, dtype=torch.float32, device=device)

    with torch.no_grad():  # this also initializes lazy layers
        output_count = _compute_outputs(module.to(device).eval(), load_inputs(rows[:2])).shape[1]
    if output_count != class_count:
        raise InputError(
            f"the module must return logits (batch, {class_count}), got {output_count} for each row. Its "
            "constructor may take `class_count`"
        )
    block: list[Tensor] = []

    def load_blocks(order: Ints) -> Iterator[Ints]:
        for indices in split_indices(order, -(-get_chunk_size(x) // batch_size)):
            block[:] = load_inputs(indices.ravel()), torch.tensor(y[indices.ravel()], device=device)
            yield np.arange(indices.size).reshape(indices.shape)

    def compute_loss(indices: Tensor) -> Tensor:
        return nn.functional.cross_entropy(
            _compute_outputs(module, block[0][indices[0]]), block[1][indices[0]]
        )

    parameters: list[Tensor] = [each for each in module.train().parameters() if each.requires_grad]
    rates, decay = compute_cosine_rates(settings), settings["weight_decay"]
    minimize_loss(
        compute_loss, parameters, [rows], rates, batch_size, rng, decay, load_blocks, is_static=False
    )
    return TorchClassifier(module, np.arange(class_count), center, scale)


def _is_skorch_net(item: Any) -> bool:
    return "skorch" in sys.modules and isinstance(item, sys.modules["skorch"].NeuralNet)


def prepare_skorch_nets(estimator: Any) -> tuple[type, type]:
    """Move the estimator's skorch nets to the training device. Return the dtypes of x and y that it needs."""
    nets = list(filter(_is_skorch_net, iterate_objects(estimator, _is_skorch_net)))
    for net in nets:
        net.device = select_training_device().type
    is_binary = any(isinstance(net, sys.modules["skorch"].NeuralNetBinaryClassifier) for net in nets)
    return np.float32 if nets else np.float64, np.float32 if is_binary else np.int64


@dataclass
class StoredTensor:
    values: Any  # an array, or None for a device
    is_parameter: bool = False


def _convert_net(net: Any) -> TorchClassifier | None:
    """skorch's own state is a pickle, so only the module is kept. A search's unfitted template is dropped."""
    if not net.initialized_:
        return None
    returns_logits = not isinstance(net.criterion_, nn.NLLLoss)
    return TorchClassifier(net.module_, np.asarray(net.classes_, np.int64), returns_logits=returns_logits)


def _convert_to_array(item: Any) -> StoredTensor | None:
    if isinstance(item, Tensor):
        return StoredTensor(item.detach().cpu().numpy(), isinstance(item, nn.Parameter))
    return StoredTensor(None) if isinstance(item, torch.device) else None  # inference needs no optimizer


def convert_to_arrays(estimator: Any) -> Any:
    """Return a copy of a fitted estimator without tensors, optimizers and skorch's nets."""
    types = Tensor, torch.device, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler
    estimator = replace_objects(estimator, _is_skorch_net, _convert_net)
    return replace_objects(estimator, lambda x: isinstance(x, types), _convert_to_array)


def _convert_to_tensor(stored: StoredTensor) -> Any:
    if stored.values is None:
        return torch.device("cpu")
    tensor = torch.tensor(stored.values)
    return nn.Parameter(tensor, requires_grad=False) if stored.is_parameter else tensor


def convert_to_tensors(estimator: Any) -> Any:
    return replace_objects(estimator, lambda x: isinstance(x, StoredTensor), _convert_to_tensor)
