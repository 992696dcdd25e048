"""Find swapped ports and flipped signs: those that would make the counts fit their prediction, or each other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.experiment.cells import Cells, compute_frequencies, format_direction
from eprsteer.experiment.checker.experiment import Experiment
from eprsteer.states.batch import PARTIES

_MIN_IMPROVEMENT = 30  # of χ², which chance does not give
_MIN_RATIO = 4  # by which a swap must lower the χ² of what it changes
_TIE = 10  # swaps whose χ² are this close cannot be told apart
_SYSTEMATIC_ERROR = 0.01  # of a mean; it keeps small flaws from counting at large numbers of events
_MAX_LISTED = 6


def _compute_means(probabilities: Floats) -> Floats:
    """⟨A⟩, ⟨B⟩ and ⟨A B⟩ (cells, 3), where no click counts as 0."""
    signed = probabilities[:, 0] - probabilities[:, 1]
    return np.column_stack([signed.sum(axis=1), probabilities.sum(axis=1) @ [1, -1], signed @ [1, -1]])


class _Swap(NamedTuple):
    subject: str
    location: str
    is_affected: Bools  # (cells,)
    signs: list[int]  # that it gives to those cells' means


def _list_swaps(cells: Cells, names: list[str], steerer: str) -> Iterator[_Swap]:
    (first, second), axis = PARTIES[steerer], cells.axis
    locations = {f"in setting {name}": cells.setting == x for x, name in enumerate(names)}
    for cell, (x, direction) in enumerate(zip(*cells, strict=True)):
        if (cells.setting == x).sum() > 1:
            locations[f"in setting {names[x]} along {format_direction(direction)}"] = (
                np.arange(len(axis)) == cell
            )
    for location, is_affected in locations.items():
        yield _Swap(f"{second}'s two ports", location, is_affected, [1, -1, -1])
        yield _Swap(f"{first}'s outcomes +1 and -1", location, is_affected, [-1, 1, -1])
    for index in range(axis.max() + 1):
        if len(set(cells.setting[axis == index])) > 1:
            location = f"on the axis {format_direction(cells.directions[axis == index][0])}"
            yield _Swap(f"{second}'s two ports", location, axis == index, [1, -1, -1])


def _make_residual_maps(cells: Cells) -> Floats:
    """(3, cells, cells), from each kind of mean to the part of it that no assemblage explains."""
    same = cells.setting[:, None] == np.arange(cells.settings)
    designs = (same, cells.directions, (same[..., None] * cells.directions[:, None]).reshape(len(same), -1))
    return np.array([np.eye(len(same)) - each @ np.linalg.pinv(each * 1.0, rtol=1e-3) for each in designs])


def describe_swaps(
    experiment: Experiment, planned: Floats | None, has_misfit: bool, names: list[str], steerer: str
) -> str:
    """A sentence, or "" if nothing looks swapped. Without `planned` probabilities, only a misfit can show a swap."""
    if planned is None and not has_misfit:
        return ""
    cells, counts = experiment.cells, experiment.counts
    means, variances = _compute_means(compute_frequencies(counts)), 1 / counts.sum(axis=(1, 2)).clip(1e-9)
    # Unequal detectors move ⟨A⟩ and ⟨B⟩ by up to their imbalance.
    variances = (
        variances[:, None]
        + experiment.imperfections.max_imbalance**2 * np.array([1, 1, 0])
        + _SYSTEMATIC_ERROR**2
    )
    expected = np.zeros(3) if planned is None else _compute_means(planned)
    maps = _make_residual_maps(cells) if planned is None else np.eye(len(means))
    swaps, found = list(_list_swaps(cells, names, steerer)), []

    def compute_chi2(values: Floats) -> Floats:
        residuals = np.matvec(maps, (values - expected).T).T
        return np.asarray((residuals**2 / variances).sum(axis=1))

    for _ in range(len(names) + 1):
        before = compute_chi2(means)
        trials = [np.where(is_affected[:, None], means * signs, means) for *_, is_affected, signs in swaps]
        after = np.array(list(map(compute_chi2, trials)))
        totals, best = after.sum(axis=1), int(after.sum(axis=1).argmin())
        is_affected = swaps[best].is_affected
        if before.sum() - totals[best] < _MIN_IMPROVEMENT or (
            _MIN_RATIO * after[best, is_affected].sum() > before[is_affected].sum()
        ):
            break
        tied = [
            swap
            for swap, total in zip(swaps, totals, strict=True)
            if total < totals[best] + _TIE
            and set(cells.setting[swap.is_affected]) == set(cells.setting[is_affected])
        ]
        subjects = " or ".join(dict.fromkeys(swap.subject for swap in tied))
        locations = " or ".join(dict.fromkeys(swap.location for swap in tied))
        found.append(f"{subjects} {locations}")
        means = trials[best]
    if not found:
        return ""
    listed = "; ".join(found[:_MAX_LISTED]) + f"; and {len(found) - _MAX_LISTED} more" * (
        len(found) > _MAX_LISTED
    )
    reference = "each other" if planned is None else "the recipe"
    return f"The counts would agree with {reference} far better if these were swapped, which flips a sign: {listed}."
