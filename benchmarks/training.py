"""Four folds of each net, beside a plain DataLoader loop on the same device: python benchmarks/training.py [EPOCHS]"""

import sys
import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from eprsteer.learn.device import select_training_device
from eprsteer.learn.features import compute_f2
from eprsteer.learn.labels import label_by_best_settings
from eprsteer.learn.models import cnn, mlp
from eprsteer.states.ensembles import draw_states
from eprsteer.study.config import Cnn, Dp, Mlp, Training

ROWS = 8000


def build_baseline_net(size):
    if "channels" in size:
        sizes = zip(pairwise([2, *size["channels"]]), size["kernels"], strict=True)
        blocks = [(nn.Conv2d(*pair, kernel), nn.ReLU()) for pair, kernel in sizes]
        last = [nn.Flatten(), nn.Linear(size["channels"][-1], 2)]
    else:
        blocks = [(nn.Linear(*pair), nn.GELU("tanh")) for pair in pairwise([6, *size["hidden"]])]
        last = [nn.Linear(size["hidden"][-1], 2)]
    return nn.Sequential(*(layer for block in blocks for layer in block), *last).to(select_training_device())


def train_baseline(model, x, y, subsets, settings):
    """Each fold's predictions for all rows."""
    device, predictions = select_training_device(), []
    x = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-9)
    x, y = torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.int64)
    for rows in subsets:
        net = build_baseline_net(settings)
        optimizer = torch.optim.AdamW(
            net.parameters(), settings["learning_rate"], weight_decay=settings["weight_decay"]
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings["epochs"])
        loader = DataLoader(TensorDataset(x[rows], y[rows]), settings["batch_size"], shuffle=True)
        for _ in range(settings["epochs"]):
            for inputs, targets in loader:
                optimizer.zero_grad()
                nn.functional.cross_entropy(net(inputs.to(device)), targets.to(device)).backward()
                optimizer.step()
            schedule.step()
        predictions.append(net(x.to(device)).argmax(1).cpu().numpy())
    return np.array(predictions)


def train_eprsteer(model, x, y, subsets, settings):
    return model.decide(model.fit(x, y, subsets, settings, np.random.default_rng(0)), x)


def main(epochs):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    rho = draw_states("ginibre", ROWS, rng)
    y, (columns, matrix) = label_by_best_settings(rho, 4, 0, 0)["steerable"].values, compute_f2(rho)
    vector = np.column_stack(list(columns.values()))
    fold = np.arange(ROWS) * 4 // ROWS
    subsets = [np.flatnonzero(fold != k) for k in range(4)]
    on_gpu = select_training_device().type == "cuda"
    print(
        torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads",
        torch.__version__,
    )
    print("| net | plain, s | accuracy | ours, s | accuracy | ratio |")
    ratios = []
    for name, model, x, size in [
        ("MLP", mlp, vector, Mlp()),
        ("DP", mlp, vector, Dp()),
        ("CNN", cnn, matrix, Cnn()),
    ]:
        settings, seconds, cells = size.model_dump() | Training().model_dump(), [], []
        for train in (train_baseline, train_eprsteer):
            train(model, x, y, [rows[:512] for rows in subsets], settings | {"epochs": 1})
            start = time.perf_counter()
            predicted = train(model, x, y, subsets, settings | {"epochs": epochs})
            seconds.append(time.perf_counter() - start)
            cells.append(f"{seconds[-1]:.2f} | {100 * np.mean(predicted[fold, np.arange(ROWS)] == y):.1f}")
        ratios.append(seconds[0] / seconds[1])
        print(f"| {name} | {' | '.join(cells)} | {ratios[-1]:.1f} |", flush=True)
    print(f"geometric mean: {np.exp(np.log(ratios).mean()):.1f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
