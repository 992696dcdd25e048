"""The public call for the hierarchy of correlations, on matrices, kets, files or samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.lab.arguments import prepare_estimate
from eprsteer.results.kinds import update_parts
from eprsteer.states.estimate import Estimate, Sample
from eprsteer.verdicts.efficiency import parse_efficiency
from eprsteer.verdicts.hierarchy import classify_estimate_hierarchy

_MAX_EXACT_REPAIR = 1e-13  # in the Frobenius norm: floating-point error


def _assume_valid_states_exact(estimate: Estimate) -> Estimate:
    """Keep the inferred rounding only for the matrices that are not states, and so cannot be exact."""
    is_rounded = np.linalg.norm(estimate.states - estimate.rho, axis=(1, 2)) > _MAX_EXACT_REPAIR
    region = estimate.region
    return replace(estimate, uncertainty=replace(region, rounding=region.rounding * is_rounded))


def _parse_efficiencies(efficiency: Any) -> tuple[float, float]:
    if not isinstance(efficiency, tuple | list | np.ndarray) or np.shape(np.array(efficiency, object)) != (
        2,
    ):
        raise InputError(f"efficiency must be a pair, Alice's and Bob's, got {efficiency!r}")
    return parse_efficiency(efficiency[0], "Alice's efficiency"), parse_efficiency(
        efficiency[1], "Bob's efficiency"
    )


def classify_hierarchy(rho: Any, efficiency: Any = (1, 1), *, uncertainty: Any = None) -> xr.Dataset:
    """Each state's level among entanglement, steering in both directions and CHSH, with certificates for `verify`.

    `level` is one of these, where steering refers to all projective measurements:

    - "separable";
    - "unsteerable": entangled, and neither party steers;
    - "one_way": one party steers and the other cannot;
    - "two_way": both steer, and no violation of CHSH is proved. This does not claim that the state is Bell local;
    - "chsh": it violates the CHSH inequality;
    - "undecided": too close to a boundary, for its errors or for a numerical proof.

    `rho` and `uncertainty` are as in `classify`, and the level holds for all states within the errors. But an array
    that is a valid state is taken as exact, unless `uncertainty` is given. A file's errors always count.

    `efficiency` holds Alice's and Bob's detection efficiencies. Each party steers with its own, and "chsh" needs a
    violation with both, without fair sampling: `detected_chsh` is that value, with no click counted as +1.

    The result also has `entangled` and `one_way` ("yes", "no" or "undecided"), `concurrence`, `negativity`, `chsh`,
    and the variables of `classify`, such as `verdict`, along (state, steerer). The hierarchy is that of Wiseman, Jones
    and Doherty, PRL 98, 140402.

    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> result = classify_hierarchy([p * singlet + (1 - p) * np.eye(4) / 4 for p in (0.3, 0.4, 0.6, 0.8)])
    >>> result.level.values.tolist()
    ['separable', 'unsteerable', 'two_way', 'chsh']
    """
    efficiencies, estimate = _parse_efficiencies(efficiency), prepare_estimate(rho, uncertainty)
    if not isinstance(estimate, Sample):
        return classify_estimate_hierarchy(_assume_valid_states_exact(estimate), efficiencies)
    result = classify_estimate_hierarchy(estimate, efficiencies).assign_attrs(notes="\n".join(estimate.notes))
    return result if estimate.names is None else update_parts(result.assign(name=("state", estimate.names)))
