"""Check a data set's labels with an independent solver."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.conic.reference import compute_g_with_scs
from eprsteer.errors import InputError
from eprsteer.lab.verify import verify
from eprsteer.learn.qutrits.reference import compute_qudit_g_with_scs
from eprsteer.results.chunked import list_slices
from eprsteer.results.netcdf import extract_states


def cross_check_labels(
    labelled: xr.Dataset, rows: int, tolerance: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Re-solve rows of both classes with cvxpy + SCS, and verify every stored witness. Raises on a disagreement."""
    for chunk in list_slices(labelled.sizes["state"]) if "witness" in labelled else ():
        if not (is_valid := verify(labelled.isel(state=chunk).compute())).all():
            row = chunk.start + np.argmin(is_valid)
            raise InputError(f"the witness of row {row} does not prove its visibility")
    labels = labelled["steerable"].values
    indices = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == x))[: -(-rows // 2)] for x in (True, False)]
    )
    sample = labelled.isel(state=indices)
    g = 1 / sample["visibility"].values
    solve: Callable[[Any, Any], float] = compute_g_with_scs
    if "effects" in sample:
        solve, measurements = compute_qudit_g_with_scs, sample["effects"].values @ [1, 1j]
    else:
        measurements = sample["directions"].values
    reference_g = np.array(list(map(solve, extract_states(sample), measurements, strict=True)))
    table = pd.DataFrame({"row": indices, "steerable": labels[indices], "g": g, "g_scs": reference_g})
    agree = (np.abs(g - reference_g) <= tolerance) & (
        (labels[indices] == (reference_g > 1)) | (np.abs(reference_g - 1) <= tolerance)
    )
    if not agree.all():
        raise InputError(
            f"cvxpy + SCS disagrees on 1/visibility or the label:\n{table[~agree].to_string(index=False)}"
        )
    return table
