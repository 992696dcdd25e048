"""Accuracies with 95% intervals, and arithmetic on them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit  # the quantile of Student's t; scipy.stats takes long to import

from eprsteer.learn.folds import FOLD_COUNT


class NotRunError(LookupError):
    """The study has no such score."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __neg__(self) -> Interval:
        return Interval(-self.value, -self.high, -self.low)


def combine_intervals(terms: Iterable[tuple[float, Interval]]) -> Interval:
    """Return a weighted sum of independent estimates; their errors add in quadrature."""
    signed = [(abs(weight), each if weight > 0 else -each) for weight, each in terms]
    value = sum(weight * each.value for weight, each in signed)
    below, above = np.linalg.norm(
        [(w * (each.value - each.low), w * (each.high - each.value)) for w, each in signed], axis=0
    )
    return Interval(value, value - below, value + above)


def average_intervals(estimates: Iterable[Interval]) -> Interval:
    terms = list(estimates)
    return combine_intervals((1 / len(terms), each) for each in terms)


def take_minimum(estimates: Iterable[Interval]) -> Interval:
    return Interval(*np.min([(each.value, each.low, each.high) for each in estimates], axis=0).tolist())


def take_maximum(estimates: Iterable[Interval]) -> Interval:
    return -take_minimum(-each for each in estimates)


def aggregate_seeds(runs: pd.DataFrame) -> Interval:
    """Return the mean accuracy of one configuration's runs. The interval combines test-set and training error.

    The training error is Student's interval over the seeds or, with one seed, over the fold models.
    """
    if runs.empty:
        raise NotRunError
    value = runs["accuracy"].mean()
    if "low" not in runs:  # a published number
        return Interval(value, value, value)
    if len(runs) > 1:
        training = stdtrit(len(runs) - 1, 0.975) * runs["accuracy"].sem()
    else:
        training = stdtrit(FOLD_COUNT - 1, 0.975) * runs["fold_spread"].fillna(0).item()
    below, above = (np.hypot(training, runs[end].mean() - value) for end in ("low", "high"))
    return Interval(value, max(0, value - below), min(100, value + above))
