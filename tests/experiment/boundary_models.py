"""Experiments whose weight, robustness or guessing probability is known, and which use the default imperfections.

Bob's axes are off by 2° in the direction that favors each hidden state, and his detectors differ by a factor of 1.5.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

TILT = np.radians(2)


class Model(NamedTuple):
    axes: str  # one for each setting
    probabilities: np.ndarray  # (settings, outcome, result), among the detected events
    limits: dict  # that each bound must not exceed
    efficiencies: np.ndarray  # (settings, result), of Bob's detectors

    def draw_table(self, event_count, rng):
        flat = self.probabilities.reshape(len(self.axes), -1)
        counts = rng.multinomial(event_count // len(self.axes), flat).reshape(self.probabilities.shape)
        rows = [
            (x + 1, outcome, axis, *pair)
            for x, axis in enumerate(self.axes)
            for outcome, pair in zip((1, -1, 0), counts[x], strict=True)
        ]
        return pd.DataFrame(rows, columns=["setting", "outcome", "bob_axis", "plus", "minus"])


def make_model(axes, click_rate, products, ratios, **limits):
    """With unbiased outcomes. `products` is each setting's mean of a·b, with 0 for no click."""
    signs = np.multiply.outer(np.broadcast_to(products, len(axes)), [[1, -1], [-1, 1], [0, 0]])
    probabilities = signs / 4 + np.array([[click_rate / 4], [click_rate / 4], [(1 - click_rate) / 2]])
    efficiencies = np.column_stack([np.resize(ratios, len(axes)), np.ones(len(axes))])
    efficiencies /= efficiencies.max(axis=1, keepdims=True)
    detected = probabilities * efficiencies[:, None]
    return Model(axes, detected / detected.sum(axis=(1, 2), keepdims=True), limits, efficiencies)


def compute_local_product(click_rate):
    """The highest mean of a·b for X, Y and Z. A strategy that answers j settings lies between their axes."""
    clicks = np.arange(1, 4)
    return np.interp(click_rate, clicks / 3, clicks / 3 * np.cos((np.arccos(clicks**-0.5) - TILT).clip(0)))


def make_models():
    lossless, lossy, alternating = compute_local_product(1), compute_local_product(0.55), [1.5, 1 / 1.5]
    zero = dict.fromkeys(("weight_lower", "robustness_lower", "min_entropy_lower"), 0)
    # Eve knows which of cos θ|00⟩ + sin θ|11⟩ and its mirror image was sent, and guesses Alice's Z.
    angle = np.radians(55)
    entropy = -np.log2((1 + np.cos(angle)) / 2)
    return {
        "local": make_model("XYZ", 1, lossless, 1.5, **zero),
        "local, with loss": make_model("XYZ", 0.55, lossy, alternating, **zero),
        # 0.7 local + 0.3 singlet, which is also (1 + r) local − r singlet with Alice's outcomes inverted.
        "30% singlet": make_model(
            "XYZ",
            1,
            product := 0.7 * lossless + 0.3,
            alternating,
            weight_lower=0.3,
            robustness_lower=(product - lossless) / (1 + lossless),
        ),
        "20% singlet, with loss": make_model("XYZ", 0.64, 0.8 * lossy + 0.2, 1.5, weight_lower=0.2),
        "robustness 0.03, with loss": make_model(
            "XYZ", 1.03 * 0.55 - 0.03, 1.03 * lossy + 0.03, 1 / 1.5, robustness_lower=0.03
        ),
        "Eve holds a label": make_model("ZX", 1, [1, np.sin(angle + TILT)], 1.5, min_entropy_lower=entropy),
        # Half the time a singlet. Else Alice answers only one setting, and Eve knows her outcome.
        "Eve uses the loss": make_model("ZX", 0.75, 0.75, alternating, min_entropy_lower=-np.log2(0.75)),
    }


def draw_trials_with_memory(models, trial_count, rng, probabilities=(0.5, 0.25, 0.25)):
    """The source switches to the next model after each anticorrelated trial. Bob's loss depends on his axis."""
    axes, shape = np.array([*models[0].axes]), models[0].probabilities.shape
    detection_rates = models[0].efficiencies.mean(axis=1)
    weights = [
        (each.probabilities * (detection_rates * probabilities)[:, None, None]).ravel() for each in models
    ]
    draws = [iter(rng.choice(len(each), trial_count, p=each / each.sum())) for each in weights]
    events, state = [], 0
    for _ in range(trial_count):
        events.append(event := next(draws[state]))
        state = (state + (event % 6 in (1, 2))) % len(models)
    x, a, b = np.unravel_index(events, shape)
    columns = {
        "setting": x + 1,
        "outcome": np.take([1, -1, 0], a),
        "bob_setting": axes[x],
        "bob_outcome": 1 - 2 * b,
    }
    return pd.DataFrame(columns)
