"""Parse and validate the states of a study, which are of two qubits or of two qutrits."""

import math
from typing import Any

from eprsteer.arrays import Complexes
from eprsteer.states import qudits
from eprsteer.states.batch import parse_oriented_states
from eprsteer.states.validity import validate_states


def parse_study_states(rho: Any, size: int, steerer: str = "alice") -> Complexes:
    """Return valid states (n, size, size), with the steering party on the left."""
    if size != 4:
        return qudits.orient_states(
            qudits.parse_states(rho, size)[0], (math.isqrt(size), math.isqrt(size)), steerer
        )
    validate_states(states := parse_oriented_states(rho, steerer))
    return states
