"""The probabilities with which a user says that each trial's settings were drawn."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.experiment.cells import Cells, format_direction
from eprsteer.experiment.checker.experiment import Trials

_SUM_TOLERANCE = 0.011  # as of 0.33, 0.33, 0.33
_LOG_CHANCE = 25  # true probabilities are refused about once in 10¹⁰ times for each cell


def _describe_cell(cells: Cells, names: list[str], cell: int) -> str:
    return f"setting {names[cells.setting[cell]]} with {format_direction(cells.directions[cell])}"


def parse_probabilities(stated: Any, cells: Cells, names: list[str]) -> Floats:
    """Return each cell's probability from "uniform", a mapping by name, or a number for each setting or each cell.

    The directions of one setting share its probability equally. Text lists the numbers, as in "1/2,1/4,1/4".
    """
    m, cell_count = cells.settings, len(cells.setting)
    if isinstance(stated, Mapping):
        by_name = {str(name).lower(): value for name, value in stated.items()}
        if set(by_name) != set(map(str.lower, names)):
            raise InputError(
                f"setting_probabilities must have the keys {', '.join(names)}, got {list(stated)}"
            )
        stated = [by_name[name.lower()] for name in names]
    try:
        if isinstance(stated, str):
            stated = (
                [1 / m] * m if stated == "uniform" else list(map(Fraction, stated.replace(",", " ").split()))
            )
        values = np.asarray(stated, float)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"setting_probabilities must be numbers or 'uniform', got {stated!r}") from error
    if values.shape not in ((m,), (cell_count,)):
        pairs = "; ".join(_describe_cell(cells, names, cell) for cell in range(min(cell_count, 36)))
        raise InputError(
            f"setting_probabilities must have one number for each of the settings {', '.join(names)}"
            + f", or for each of the {cell_count} pairs, in the order {pairs}" * (cell_count > m)
            + f"; got shape {values.shape}"
        )
    if not (values.min() > 0 and abs(values.sum() - 1) < _SUM_TOLERANCE):
        raise InputError(f"setting_probabilities must be positive and sum to 1, got {values.tolist()}")
    values = values if len(values) == cell_count else (values / np.bincount(cells.setting))[cells.setting]
    return np.asarray(values / values.sum())


def _is_beyond_chance(count: float, total: float, probability: float, ratio: float) -> bool:
    """By Bernstein's inequality, if the detectors can change the odds by the factor `ratio`."""
    low, high = (total * probability * x / (1 - probability + probability * x) for x in (1 / ratio, ratio))
    return (
        not low - math.sqrt(2 * _LOG_CHANCE * low)
        <= count
        <= high + math.sqrt(2 * _LOG_CHANCE * high) + _LOG_CHANCE
    )


def validate_random_choices(
    cells: Cells, names: list[str], trials: Trials, sequence: Ints, detector_ratio: float
) -> None:
    """Refuse trials that contradict the stated probabilities, or that are not in a random order."""
    sizes, probabilities = trials.block_counts.sum(axis=(0, 2, 3)), trials.cell_probability
    for cell, (size, probability) in enumerate(zip(sizes, probabilities, strict=True)):
        if _is_beyond_chance(size, float(sizes.sum()), probability, detector_ratio):
            raise InputError(
                f"{_describe_cell(cells, names, cell)} has {size / sizes.sum():.1%} of the trials, and "
                f"setting_probabilities gives it {probability:.1%}"
            )
    settings = cells.setting[sequence]
    repeat_count, chance = (
        int((np.diff(settings) == 0).sum()),
        float((cells.sum_by_setting(probabilities) ** 2).sum()),
    )
    outcomes = ((repeat_count, chance), (len(settings) - 1 - repeat_count, max(1 - chance, 0)))
    if any(_is_beyond_chance(count, len(settings) - 1, each, detector_ratio**2) for count, each in outcomes):
        raise InputError(
            f"{repeat_count / (len(settings) - 1):.1%} of the trials repeat the setting before them, where random "
            f"choices give {chance:.1%}. Give the trials in the order of the experiment, or omit setting_probabilities"
        )
