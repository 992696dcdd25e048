"""The multilayer perceptron. The model `dp` is the same network with more hidden layers."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.learn.layers import apply_network, forward_dense, gelu, relu
from eprsteer.learn.protocols import Labels, Predictions
from eprsteer.learn.rows import Rows

STREAMS = True
INPUT = "vector"


def fit(
    x: Rows, y: Labels, subsets: list[Ints], settings: dict[str, Any], rng: np.random.Generator
) -> xr.Dataset:
    import torch

    from eprsteer.learn.networks import fit_classifier

    # The boundary is smooth, and cross-validation prefers a smooth activation to ReLU.
    forward = partial(forward_dense, activation=partial(torch.nn.functional.gelu, approximate="tanh"))
    shapes = list(pairwise([x.shape[1], *settings["hidden"], int(y.max()) + 1]))
    return fit_classifier(forward, shapes, x, y, subsets, settings, rng).assign_attrs(activation="gelu")


def compute_outputs(model: xr.Dataset, x: Floats) -> Predictions:
    activation = gelu if model.attrs.get("activation") == "gelu" else relu  # models in format 1 use ReLU
    return apply_network(partial(forward_dense, activation=activation), model, x)


def decide(model: xr.Dataset, x: Floats) -> Labels:
    return np.asarray(compute_outputs(model, x).label)
