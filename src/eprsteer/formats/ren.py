"""The rows of Ren and Chen's data set (Phys. Rev. A 100, 022314): a label and 15 reals of ρ."""

import os
import warnings

import numpy as np

from eprsteer.arrays import Bools, Complexes, Floats
from eprsteer.errors import InputError


def convert_ren_features(features: Floats) -> Complexes:
    """Return matrices (n, 4, 4) from rows (n, 15) that list the lower triangle column by column, without ρ44."""
    rho = np.zeros((len(features), 4, 4), np.complex128)
    entries = iter(features.T)
    for column in range(3):
        rho[:, column, column] = next(entries)
        for row in range(column + 1, 4):
            rho[:, row, column] = next(entries) + 1j * next(entries)
            rho[:, column, row] = rho[:, row, column].conj()
    rho[:, 3, 3] = 1 - np.trace(rho, axis1=1, axis2=2)
    return rho


def read_ren(path: str | os.PathLike[str]) -> tuple[Complexes, Bools]:
    """Return the states (n, 4, 4) of one of their F1 files, and whether each is labelled steerable (−1)."""
    try:
        with warnings.catch_warnings(action="ignore"):  # an empty file is refused below
            rows = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as Ren's rows: {error}") from error
    if rows.shape[1] != 16:
        raise InputError(f"{path} does not hold Ren's rows: each has a label and 15 numbers")
    is_valid = (np.abs(rows[:, 0]) == 1) & np.isfinite(rows).all(axis=1)
    if not is_valid.all():
        raise InputError(
            f"{path}, row {np.argmin(is_valid) + 1}: expected the label ±1 and 15 finite numbers"
        )
    return convert_ren_features(rows[:, 1:]), rows[:, 0] == -1
