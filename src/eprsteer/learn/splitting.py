"""Split a user's data set within each class and by state, so that no state is in two folds."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Ints
from eprsteer.errors import InputError
from eprsteer.learn.folds import FOLD_COUNT, assign_folds

EXCLUDED = -1  # the fold of a row that the data set omits

_RESOLUTION = 2.0**-30  # entries that round to the same multiple of this are equal


def compute_state_keys(rho: Complexes) -> Ints:
    """Return a 64-bit hash of each state, which the rounding errors of double precision almost never change."""
    parts = np.ascontiguousarray(rho).view(np.float64).reshape(len(rho), -1)
    multipliers = np.random.default_rng(0).integers(2**62, size=parts.shape[1]) * 2 + 1
    # The offset keeps binary fractions, which single precision gives, away from the ties of rounding.
    return np.asarray(np.floor(parts / _RESOLUTION + 1 / 3).astype(np.int64) @ multipliers)


def assign_state_folds(
    labels: Ints, keys: Ints, classes: tuple[str, ...], max_rows: int | None, rng: np.random.Generator
) -> Ints:
    """Return each row's fold. Rows with equal `keys` share one, and each fold has a fifth of each class's states.

    Rows with a negative label are `EXCLUDED`, and so are those beyond a random `max_rows` of their class.
    """
    groups = np.unique(keys, return_inverse=True)[1]
    ranks = rng.permutation(groups.max() + 1)[groups]
    order = np.argsort(ranks, kind="stable")
    group_folds, folds = np.full(ranks.max() + 1, EXCLUDED, np.int8), np.full(len(labels), EXCLUDED, np.int8)
    counts = {}
    for label, name in enumerate(classes):
        rows = order[labels[order] == label][:max_rows]
        states = np.unique(ranks[rows])
        states = states[group_folds[states] == EXCLUDED]  # a state with two labels is split with the first
        group_folds[states], counts[name] = assign_folds(len(states)), len(states)
        folds[rows] = group_folds[ranks[rows]]
    present = [count for count in counts.values() if count]
    if len(present) < 2 or min(present) <= FOLD_COUNT:
        raise InputError(
            f"a data set needs two classes, and each class needs {FOLD_COUNT + 1} distinct states, one for each "
            f"fold and the test set; got {', '.join(f'{count} {name}' for name, count in counts.items())}"
        )
    return folds


def attach_folds(chunks: Iterable[xr.Dataset], folds: Ints) -> Iterator[xr.Dataset]:
    """Add `fold` to consecutive chunks, and drop the rows that are `EXCLUDED`."""
    end = 0
    for chunk in chunks:
        fold = folds[end : (end := end + chunk.sizes["state"])].astype(np.int64)
        yield chunk.assign(fold=("state", fold)).compute().isel(state=fold != EXCLUDED)
