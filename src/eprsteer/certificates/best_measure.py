"""Check the weight or the robustness that `best_measurements` has found."""

import xarray as xr

from eprsteer.certificates.algebra import CLAIM_TOLERANCE, States
from eprsteer.certificates.given_measurements import MEMBER_DIMENSIONS, Checks, read_assemblages
from eprsteer.certificates.measures.bounds import prove_lower_bound
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.errors import InputError
from eprsteer.results.variables import read_floats


def check_best_measure(result: xr.Dataset, states: States, name: str) -> Checks:
    """Whether the stored inequality proves at least the value of the variable `name`, for the stored measurements."""
    assemblages, terms = read_assemblages(result, states), read_floats(result, "witness", *MEMBER_DIMENSIONS)
    if terms.shape != assemblages.sigma.shape:
        raise InputError(f"witness must have the shape {assemblages.sigma.shape}, got {terms.shape}")
    proved = prove_lower_bound(
        get_measure(name), assemblages, read_floats(result, "offset", "state", "pauli"), terms
    )
    claimed = read_floats(result, name, "state")
    is_proved = (claimed == 0) | (claimed > 0) & (proved > 0) & (claimed <= proved + CLAIM_TOLERANCE)
    return {"the assemblage": assemblages.valid, name: is_proved}
