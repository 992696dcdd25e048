"""Proved labels of the task `hierarchy`, and random states in equal numbers for its five classes."""

from itertools import count

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Ints
from eprsteer.errors import InputError
from eprsteer.learn.classes import HIERARCHY_CLASSES, get_labels
from eprsteer.progress import track_progress
from eprsteer.results.dataset import joined
from eprsteer.states.ensembles import draw_states
from eprsteer.states.entanglement import compute_partial_transpose_minimum
from eprsteer.states.estimate import Estimate
from eprsteer.states.measures import compute_chsh
from eprsteer.states.region import Region
from eprsteer.states.repair import repair_estimate
from eprsteer.verdicts.hierarchy import classify_estimate_hierarchy

_DRAW_SIZE = 5000  # states per batch, which closed forms screen
_MAX_CLASSIFIED, _MIN_CLASSIFIED = 1000, 50  # of those, in the classes that need the solver
_TRIAL_BATCHES, _MAX_BATCHES_PER_ROW = 4, 1


def label_by_level(rho: Complexes) -> xr.Dataset:
    """Return the result of `classify_hierarchy` for exact states, with its certificates."""
    return classify_estimate_hierarchy(repair_estimate(Estimate(rho, Region.from_errors(len(rho)))))


def _select_candidates(rho: Complexes, missing: Ints) -> Complexes:
    """Skip the states that closed forms put in a full class. Taking the first rows keeps each class unbiased."""
    is_separable, is_nonlocal = compute_partial_transpose_minimum(rho) >= 0, compute_chsh(rho) > 2
    needed = missing[1:-1].max()
    solver_count = np.clip(10 * needed, _MIN_CLASSIFIED, _MAX_CLASSIFIED) if needed else 0
    groups = (
        (is_separable, missing[0]),
        (~is_separable & ~is_nonlocal, solver_count),
        (is_nonlocal, missing[-1]),
    )
    return np.concatenate([rho[mask][:size] for mask, size in groups])


def generate_hierarchy_dataset(
    m: int, rows_per_class: int, rng: np.random.Generator, ensemble: str
) -> xr.Dataset:
    """Draw states of one ensemble until each class has `rows_per_class`, so that only its level tells a state apart.

    Undecided states are dropped. `m` is unused, since the labels hold for all projective measurements.
    """
    parts, missing, classified_count = [], np.full(len(HIERARCHY_CLASSES), rows_per_class), 0
    for batch_count in track_progress(count(1), None, "labelling"):
        if len(rho := _select_candidates(draw_states(ensemble, _DRAW_SIZE, rng), missing)):
            labels = get_labels(labeled := label_by_level(rho))
            rows = [np.flatnonzero(labels == label)[:size] for label, size in enumerate(missing)]
            missing -= list(map(len, rows))
            classified_count += len(rho)
            if len(selected := np.concatenate(rows)):
                parts.append(joined([labeled.isel(state=selected)]))
        if not missing.any():
            break
        # After the trial, a class that has not appeared is too rare; any other gets a fixed budget.
        is_absent = missing == rows_per_class
        is_trial_over = batch_count >= _TRIAL_BATCHES and (
            classified_count > 2000 or not is_absent[1:-1].any()
        )
        if (is_trial_over and is_absent.any()) or batch_count > _MAX_BATCHES_PER_ROW * rows_per_class + 50:
            name = HIERARCHY_CLASSES[missing.argmax()]
            raise InputError(
                f"the ensemble {ensemble} gave {rows_per_class - missing.max()} of {rows_per_class} states of the "
                f"class {name} in {batch_count * _DRAW_SIZE} draws: set generated.ensemble to ginibre"
            )
    return joined(parts)
