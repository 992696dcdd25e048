"""Read the inputs of an untrusted result for qudits, and validate their sizes."""

import math

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.qudit_states import QuditStates
from eprsteer.errors import InputError
from eprsteer.results import qudit_parts
from eprsteer.results.qudit_parts import EFFECT_DIMENSIONS, MATRIX_DIMENSIONS, MEMBER_DIMENSIONS, read_complex
from eprsteer.results.variables import read_floats
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.hermitian import to_components
from eprsteer.states.qudits import orient_states, validate_dimension, validate_program_size
from eprsteer.tolerances import VALID_STATE


def get_steered_dimension(result: xr.Dataset) -> int:
    sizes = result.sizes
    size = validate_dimension(math.isqrt(sizes["component"]), "the steered party")
    if size**2 != sizes["component"]:
        raise InputError(f"the dimension 'component' must be a square, got {sizes['component']}")
    if size > 2:
        validate_program_size(sizes["setting"], sizes["outcome"], size)
    return size


def read_states(result: xr.Dataset, steerer: str) -> QuditStates:
    dims = validate_dimension(result.sizes["effect_ket"], "the steering party"), get_steered_dimension(result)
    rho = read_complex(result, "rho", MATRIX_DIMENSIONS)
    if rho.shape[1:] != (math.prod(dims),) * 2:
        raise InputError(
            f"variable 'rho' must have size {math.prod(dims)} for dimensions {dims}, got {rho.shape[1:]}"
        )
    return QuditStates.from_matrices(orient_states(rho, dims, steerer), dims, safety_factor=1)


def read_effects(
    result: xr.Dataset, name: str = "effects", dims: tuple[str, ...] = EFFECT_DIMENSIONS
) -> Floats:
    """The components (n, m, k, d²) of effects, before loss. Those of a matrix that is not Hermitian are NaN."""
    matrices = read_complex(result, name, dims)
    if matrices.shape[-1] != validate_dimension(matrices.shape[-2], "an effect"):
        raise InputError(f"variable {name!r} must hold square matrices, got {matrices.shape[-2:]}")
    is_hermitian = np.abs(matrices - matrices.conj().mT).max(axis=(3, 4)) <= 4 * VALID_STATE
    return np.where(is_hermitian[..., None], to_components(matrices) / matrices.shape[-1], np.nan)


def read_lossy_effects(result: xr.Dataset) -> Floats:
    """`effects` after loss."""
    measured = MeasurementBatch(
        None, read_effects(result), read_floats(result, "efficiency", "state", "setting")
    )
    is_lossy = result.sizes["outcome"] > result.sizes["effect"] or bool((measured.efficiency != 1).any())
    return build_effects(measured, is_lossy)


def read_assemblages(result: xr.Dataset, steerer: str) -> Assemblages:
    """The assemblages that a result holds, or those of its states and measurements."""
    if qudit_parts.QUANTIFY_INCOMPATIBILITY.is_kind_of(result):
        if get_steered_dimension(result) != result.sizes["effect_ket"]:
            raise InputError(
                f"the dimension 'component' must be the square of 'effect_ket', got {dict(result.sizes)}"
            )
        return Assemblages.from_members(read_effects(result), safety_factor=1)
    if qudit_parts.ASSEMBLAGE in qudit_parts.KINDS[result.attrs["kind"]].required:
        get_steered_dimension(result)
        return Assemblages.from_members(
            read_floats(result, "assemblage", *MEMBER_DIMENSIONS), safety_factor=1
        )
    return read_states(result, steerer).measure(read_lossy_effects(result))
