"""Draw labelled states until both classes are full."""

from collections.abc import Callable
from itertools import count

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.progress import track_progress

_MAX_DRAWS_PER_ROW = 200


def draw_balanced(
    draw_labeled: Callable[[int], xr.Dataset], rows_per_class: int, ensemble: str
) -> xr.Dataset:
    """Keep the first `rows_per_class` states of each class. `draw_labeled` returns a batch of the given size."""
    parts, missing = [], {True: rows_per_class, False: rows_per_class}
    batch_size = min(max(rows_per_class, 50), 1000)
    for batch_count in track_progress(count(1), None, "labelling"):
        labeled = draw_labeled(batch_size)
        for label in missing:
            rows = np.flatnonzero(labeled["steerable"].values == label)[: missing[label]]
            parts.append(labeled.isel(state=rows))
            missing[label] -= len(rows)
        if not any(missing.values()):
            break
        if batch_count * batch_size > _MAX_DRAWS_PER_ROW * rows_per_class:
            raise InputError(
                f"the ensemble {ensemble} gave fewer than {rows_per_class} states of one class "
                f"in {batch_count * batch_size} draws"
            )
    return xr.concat(parts, "state")
