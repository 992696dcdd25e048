from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch
import xarray as xr
from sklearn.svm import SVC

from eprsteer.learn.device import claim_slot
from eprsteer.learn.folds import TEST_FOLD, assign_folds, list_training_subsets
from eprsteer.learn.layers import forward_dense, gelu
from eprsteer.learn.models import cnn, mlp, svm
from eprsteer.learn.networks import classify_with, initialize_layers
from eprsteer.learn.protocols import load_model
from eprsteer.learn.rows import RowReader
from eprsteer.learn.training import minimize_loss
from eprsteer.study.locations import WORKFLOW

SETTINGS = {
    "epochs": 40,
    "batch_size": 32,
    "learning_rate": 3e-3,
    "weight_decay": 0.1,
    "hidden": [16, 16],
    "channels": [8, 8, 8],
    "kernels": [2, 3, 1],
    "log2_c": [-10, 15],
    "log2_gamma": [-5, 10],
}


def make_disk_data(model, rng):
    """Points inside and outside a circle, as vectors or in two cells of a matrix."""
    points = rng.uniform(-1, 1, (500, 2))
    matrices = np.zeros((500, 2, 4, 4))
    matrices[:, 0, 0, 0], matrices[:, 1, 2, 1] = points.T
    return points if model.INPUT == "vector" else matrices, np.linalg.norm(points, axis=1) < 0.8


@pytest.mark.parametrize("model", [svm, mlp, cnn])
def test_every_member_learns_and_a_seed_repeats(model):
    x, y = make_disk_data(model, np.random.default_rng(0))
    subsets = list_training_subsets(assign_folds(500)[:400], cross_validate=True)
    first, second = (
        model.fit(x[:400], y[:400], subsets, SETTINGS, np.random.default_rng(1)) for _ in range(2)
    )
    assert first.identical(second)
    accuracies = (model.decide(first, x[400:]) == y[400:]).mean(axis=1)
    assert len(accuracies) == 5 and accuracies.min() > 0.85


def test_a_fold_model_never_sees_its_fold():
    x, y = make_disk_data(mlp, np.random.default_rng(0))
    fold = assign_folds(625)[:500]
    assert TEST_FOLD not in fold
    subsets = list_training_subsets(fold, cross_validate=True)
    clean, perturbed = (
        mlp.fit(*data, subsets, SETTINGS | {"epochs": 2}, np.random.default_rng(1))
        for data in ((x, y), (x + (fold == 2)[:, None], y ^ (fold == 2)))
    )
    assert [clean.isel(member=k).equals(perturbed.isel(member=k)) for k in range(5)] == [
        False,
        False,
        True,
        False,
        False,
    ]


def test_stored_svm_decides_like_scikit_learn():
    x, y = make_disk_data(svm, np.random.default_rng(0))
    fixed = {"log2_c": [0, 0], "log2_gamma": [-1, -1]}
    stored = svm.fit(x[:200], y[:200], [np.arange(200)], fixed, np.random.default_rng(1))
    classifier = SVC(C=1, gamma=0.5).fit(x[:200], y[:200])
    np.testing.assert_array_equal(svm.decide(stored, x)[0], classifier.predict(x))
    np.testing.assert_allclose(svm.score(stored, x)[0], classifier.decision_function(x), atol=1e-10)


def test_stored_svm_votes_like_scikit_learn_among_more_classes():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    y = np.array([0, 1, 3, 4])[np.digitize(np.linalg.norm(x, axis=1), [0.4, 0.7, 1])]
    fixed = {"log2_c": [2, 2], "log2_gamma": [1, 1]}
    stored = svm.fit(x[:200], y[:200], [np.arange(200)], fixed, np.random.default_rng(1))
    expected = SVC(C=4, gamma=2).fit(x[:200], y[:200]).predict(x)
    np.testing.assert_array_equal(svm.decide(stored, x)[0], expected)


@pytest.mark.parametrize("model", [mlp, cnn])
def test_a_streamed_net_equals_one_trained_in_memory(model):
    x, y = make_disk_data(model, np.random.default_rng(0))
    subsets = list_training_subsets(assign_folds(500)[:400], cross_validate=True)
    resident, streamed = (
        model.fit(rows, y[100:], subsets, SETTINGS | {"epochs": 2}, np.random.default_rng(1))
        for rows in (x[100:], RowReader(xr.DataArray(x), np.arange(100, 500), 150))
    )
    xr.testing.assert_allclose(resident, streamed)


def test_a_net_is_invariant_to_the_units_of_its_inputs():
    x, y = make_disk_data(mlp, np.random.default_rng(0))
    unscaled, rescaled = (
        mlp.compute_outputs(
            mlp.fit(z, y, [np.arange(500)], SETTINGS | {"epochs": 3}, np.random.default_rng(1)), z
        ).score
        for z in (x, x * [1e-3, 50] + [0.01, -7])
    )
    np.testing.assert_allclose(unscaled, rescaled, atol=1e-3)


def test_numpy_scores_as_torch_trained():
    x, y = make_disk_data(mlp, np.random.default_rng(0))
    trained = mlp.fit(x, y, [np.arange(500)], SETTINGS | {"epochs": 5}, np.random.default_rng(1))
    torch_gelu = partial(torch.nn.functional.gelu, approximate="tanh")
    values = torch.linspace(-6, 6, 101)
    np.testing.assert_allclose(gelu(values.numpy()), torch_gelu(values), atol=1e-6)
    predicted = classify_with(partial(forward_dense, activation=torch_gelu), trained, x)
    assert 0 < predicted.mean() < 1 and (predicted == mlp.decide(trained, x)).all()


@pytest.mark.parametrize(("kernels", "cells"), [((2, 2, 2), 1), ((2, 3, 1), 1), ((1, 2, 2), 4)])
def test_cnn_is_torchs_convolution(kernels, cells):
    shapes = [(side**2 * a, b) for side, (a, b) in zip(kernels, pairwise([2, 3, 5, 7]), strict=True)]
    layers = initialize_layers([*shapes, (7 * cells, 2)], 2, np.random.default_rng(0))
    layers = [(weight.cpu().double(), bias.cpu().double()) for weight, bias in layers]
    x = torch.tensor(np.random.default_rng(1).normal(size=(2, 6, 2, 4, 4)))
    expected = x[1]
    for side, (weight, bias) in zip(kernels, layers, strict=False):
        kernel = weight[1].reshape(side, side, -1, weight.shape[2]).permute(3, 2, 0, 1)
        expected = torch.nn.functional.conv2d(expected, kernel, bias[1, 0]).relu()
    expected = expected.permute(0, 2, 3, 1).flatten(1) @ layers[3][0][1] + layers[3][1][1]
    torch.testing.assert_close(cnn.forward(layers, x)[1], expected)
    arrays = [(weight.detach().numpy(), bias.detach().numpy()) for weight, bias in layers]
    np.testing.assert_allclose(cnn.forward(arrays, x.numpy())[1], expected.detach())


def test_loop_takes_the_steps_of_torchs_adamw():
    actual_layers, expected_layers = (
        initialize_layers([(3, 4), (4, 1)], 1, np.random.default_rng(0)) for _ in range(2)
    )
    x = torch.tensor(
        np.random.default_rng(1).normal(size=(16, 3)), dtype=torch.float32, device=actual_layers[0][0].device
    )
    rates = np.linspace(0.05, 0.01, 12).tolist()
    actual, expected = (
        [each for layer in layers for each in layer] for layers in (actual_layers, expected_layers)
    )
    minimize_loss(
        lambda rows: forward_dense(actual_layers, x[rows]).square().mean(),
        actual,
        [np.arange(16)],
        rates,
        16,
        np.random.default_rng(2),
        weight_decay=0.3,
    )
    optimizer = torch.optim.AdamW(expected, weight_decay=0.3)
    for rate in rates:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        forward_dense(expected_layers, x[None]).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_simultaneous_jobs_take_different_gpu_slots(tmp_path):
    assert [claim_slot(tmp_path) for _ in range(3)] == [0, 1, 2]


def test_the_example_model_learns():
    model = load_model(f"{WORKFLOW}/resources/examples/extensions/my_study.py:Nearest")
    x, y = make_disk_data(model, np.random.default_rng(0))
    trained = model.fit(x[:400], y[:400], [np.arange(200), np.arange(400)], {"k": 3}, None)
    assert (model.decide(trained, x[400:]) == y[400:]).mean(axis=1).min() > 0.85
