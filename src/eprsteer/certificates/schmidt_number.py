"""The Schmidt number that a steering inequality proves.

A pure state of Schmidt rank n confines Alice's effects to n dimensions, and its steering robustness R is at most their
incompatibility robustness. R is convex, so a bound on that holds for every state of Schmidt number n.

- Two POVMs have R ≤ (√n − 1)/(√n + 1) (Designolle et al., PRL 126, 200404).
- For s POVMs, measure one on each of s optimal clones, of visibility η = (n + s)/(s (n + 1)). As Tr(E) I ≥ E, that
  gives 1/(1 + R) ≥ η + (1 − η)/n = (n + 2s − 1)/(s (n + 1)).
"""

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.tolerances import STEERING_MARGIN


def compute_schmidt_number(robustness: Floats, terms: Floats) -> Ints:
    """From the lower bound (n,) on the robustness that each inequality, with F = `terms` (n, m, k, D), proves."""
    settings = terms.any(axis=(2, 3)).sum(axis=1).clip(2)
    proved = (np.nan_to_num(robustness) - STEERING_MARGIN).clip(0, settings - 1 - 1e-3)
    with np.errstate(divide="ignore"):
        by_pair = ((1 + proved) / (1 - proved)) ** 2
    by_cloning = 1 + 2 * settings * proved / (settings - 1 - proved)
    return np.asarray(np.ceil(np.where(settings == 2, by_pair, by_cloning)), np.int64)
