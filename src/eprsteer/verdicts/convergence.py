"""The warning for brackets that are wider than their tolerance."""

import os
import warnings
from pathlib import Path

import numpy as np

from eprsteer.arrays import Bools, Floats

_MAX_LISTED = 5  # state indices in a message


class ConvergenceWarning(UserWarning):
    """A bracket is wider than its tolerance. Its bounds are still proved."""


def warn_unconverged(
    quantity: str, flag_name: str, converged: Bools, lower: Floats, upper: Floats, tolerance: float
) -> None:
    """Warn, at the caller's line, of the states for which the result variable `flag_name` is false."""
    if len(indices := np.flatnonzero(~converged)):
        listed = ", ".join(map(str, indices[:_MAX_LISTED])) + ", ..." * (len(indices) > _MAX_LISTED)
        widest = max(indices, key=lambda index: float(upper[index]) - float(lower[index]))
        warnings.warn(
            f"the {quantity} did not converge to {tolerance:g} for {len(indices)} of {len(converged)} states "
            f"(index {listed}): see `{flag_name}`. The widest bracket is [{lower[widest]:.7g}, "
            f"{upper[widest]:.7g}], for state {widest}. Both bounds are proved, but neither is an estimate",
            ConvergenceWarning,
            skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",),
        )
