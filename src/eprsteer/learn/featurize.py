"""The public call for the paper's features."""

from typing import Any

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.learn.parsing import parse_study_states
from eprsteer.learn.protocols import compute_feature
from eprsteer.learn.registry import FEATURES, QUTRIT_FEATURES, Registry
from eprsteer.states.batch import get_state_size


def get_feature_registry(state_size: int) -> Registry:
    return QUTRIT_FEATURES if state_size == 9 else FEATURES


def compute_states_feature(reference: str, rho: Any, state_size: int, steerer: str) -> xr.Dataset:
    """Validate a user's states, and return the feature of each with the steering party on the left."""
    return compute_feature(reference, parse_study_states(rho, state_size, steerer), np.random.default_rng(0))


def features(rho: Any, name: str, *, matrix: bool = False, steerer: str = "alice") -> xr.DataArray:
    """A feature of states (4, 4) or (n, 4, 4), as the study's classifiers take it (Xin et al., arXiv:2606.04363).

    "F1" is the state itself: ρ11, Re ρ21, Im ρ21, Re ρ31, and so on down each column, without ρ44.
    "F2" is its canonical form (a1, a2, a3, t1, t2, t3), with t1 ≥ t2 ≥ |t3| and every a_i ≥ 0.
    Two qutrits (9, 9) have "F1", "F2" and "F2_spectra": see docs/qutrit_study.md.
    Your own feature is named as in a config: "file.py:name" or "package.module:name".
    Returns vectors (state, component), with the components' names as a coordinate. With `matrix`, it returns
    the CNN's input (state, complex, row, column).

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> (features(singlet, "F2").values.round(6) + 0).tolist()
    [[0.0, 0.0, 0.0, 1.0, 1.0, -1.0]]
    """
    size = 9 if get_state_size(rho) == 9 else 4
    reference = name if ":" in str(name) else get_feature_registry(size).get_entry(str(name)).reference
    result = compute_states_feature(reference, rho, size, steerer)
    if matrix and "matrix" not in result:
        raise InputError(f"the feature {name} returns no matrices")
    return result["matrix" if matrix else "vector"].rename(name)
