"""The public call for the ideal local bound of a steering parameter."""

from typing import Any

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.experiment.checker.steering_parameter import Axes
from eprsteer.experiment.click_prices import compute_bound
from eprsteer.states.measurements import normalize_directions, validate_efficiency

MAX_AXES = 32


def parse_axes(directions: Any) -> Floats:
    """Validate the trusted party's Bloch directions (n, 3), and normalize them."""
    try:
        array = np.asarray(directions).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"directions must be an array (n, 3) of real numbers ({error})") from error
    if array.ndim != 2 or array.shape[1] != 3 or not 1 <= len(array) <= MAX_AXES:
        raise InputError(f"directions must have shape (n, 3) with n from 1 to {MAX_AXES}, got {array.shape}")
    return normalize_directions(array)


def compute_steering_bound(directions: Any, efficiency: Any = 1) -> float:
    """The largest steering parameter C_n(ε) of a local-hidden-state model, in an ideal laboratory.

    S_n = (1/n) Σ ⟨A_k σ_k⟩, where Bob measures along the Bloch `directions` (n, 3), and each mean is over the events in
    which Alice clicks. She clicks with the probability `efficiency`: one number, or one for each direction. The value
    is a proved upper bound, within about 10⁻⁶ of the maximum (Saunders et al., Nat. Phys. 6, 845; Bennet et al.,
    PRX 2, 031003). To judge measured counts, use `steering_test`, whose `steering_bound` allows for imperfections.

    >>> import numpy as np
    >>> round(compute_steering_bound(np.eye(3)), 4), round(compute_steering_bound(np.eye(3), 2 / 3), 4)
    (0.5774, 0.7071)
    """
    axes = parse_axes(directions)
    return compute_bound(Axes(axes, validate_efficiency(efficiency, len(axes)), 0))
