"""Check the measurements and assemblages that users pass, and convert their matrices to vectors."""

import math
from typing import Any

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError
from eprsteer.states import qudits
from eprsteer.states.batch import (
    get_state_size,
    parse_oriented_states,
    to_array,
    to_complex_array,
    validate_steerer,
)
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.hermitian import build_basis, compute_correlations, is_positive_definite, to_operators
from eprsteer.states.pauli import PAULI, to_theta
from eprsteer.states.rounding import compute_last_digit_error
from eprsteer.states.validity import validate_states
from eprsteer.tolerances import VALID_STATE

MAX_OUTCOMES = 16
MAX_FREE_OUTCOMES = 300  # settings × (outcomes − 1): the time grows as its third to fourth power
_LENGTH_TOLERANCE = 1e-6  # covers a normalization in single precision


def validate_size(settings: int, outcomes: int, steered_dimension: int = 2) -> None:
    if settings < 1 or outcomes < 2:
        raise InputError(f"there must be at least 1 setting and 2 outcomes, not {settings} and {outcomes}")
    if steered_dimension != 2:
        qudits.validate_program_size(settings, outcomes, steered_dimension)
    elif outcomes > MAX_OUTCOMES or settings * (outcomes - 1) > MAX_FREE_OUTCOMES:
        raise InputError(
            f"{settings} settings of {outcomes} outcomes are beyond the limit: at most {MAX_OUTCOMES} outcomes, "
            f"no click included, and settings × (outcomes − 1) at most {MAX_FREE_OUTCOMES}"
        )


def _validate_deviations(sizes: Floats, name: str, message: str) -> None:
    for index in np.argwhere(~(sizes <= VALID_STATE))[:1].tolist():
        raise InputError(f"{name}{index} {message} (off by {sizes[*index]:.2g})")


def _to_positive_vectors(matrices: Complexes, name: str) -> Floats:
    """The components (..., d²) of matrices (..., d, d) that must be positive."""
    if not np.isfinite(matrices).all():
        raise InputError(f"{name} must be finite, without NaN or infinity")
    size = matrices.shape[-1]
    traces = matrices.reshape(-1, size**2) @ build_basis(size).reshape(size**2, -1).conj().T
    traces = traces.reshape(*matrices.shape[:-2], -1)
    vectors = np.ascontiguousarray(traces.real)
    _validate_deviations(np.sqrt(np.einsum("...i,...i", traces.imag, traces.imag)), name, "is not Hermitian")
    if not is_positive_definite(vectors + size * VALID_STATE * np.eye(1, size**2)).all():
        _validate_deviations(
            -np.linalg.eigvalsh(to_operators(vectors))[..., 0] / size, name, "is not positive"
        )
    return vectors


def _to_numeric_array(values: Any, name: str) -> Any:
    dims = getattr(values, "dims", None)
    if isinstance(dims, tuple) and dims[-1:] == ("complex",):  # a variable of a result
        return values.values @ [1, 1j]
    try:
        array = np.asarray([[x.full() for x in row] for row in values] if _holds_qobj(values) else values)
        converted = array.astype(np.result_type(array, np.float64), casting="same_kind", copy=False)
        return (
            converted if converted.ndim > 3 else converted + 0
        )  # matrices are copied when they become vectors
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be an array of numbers; pad settings that have fewer outcomes with zeros ({error})"
        ) from error


def _holds_qobj(values: Any) -> bool:
    return isinstance(values, list | tuple) and any(
        isinstance(x, list | tuple) and x and hasattr(x[0], "full") for x in values
    )


def _broadcast_to_states(array: Floats, batch: tuple[int, ...], axis_count: int, shapes: str) -> Floats:
    """(n, ...) from one array of `axis_count` axes for all states, or one for each."""
    count, leading = math.prod(batch), array.shape[: array.ndim - axis_count]
    if array.ndim < axis_count or leading not in ((), (1,), (count,), batch):
        raise InputError(f"{shapes}, once or for each of the {count} states, not {array.shape}")
    return np.broadcast_to(array.reshape(-1, *array.shape[-axis_count:]), (count, *array.shape[-axis_count:]))


def validate_efficiency(efficiency: Any, settings: int) -> Floats:
    """The efficiencies (m,), from one number or one for each setting."""
    values = _to_numeric_array(efficiency, "efficiency")
    if (
        np.iscomplexobj(values)
        or np.shape(values) not in ((), (settings,))
        or not np.all((values > 0) & (values <= 1))
    ):
        raise InputError(
            f"efficiency must be above 0 and at most 1, once or for each of {settings} settings, not {efficiency}"
        )
    return np.broadcast_to(values, settings)


def normalize_directions(directions: Floats) -> Floats:
    """Unit vectors (..., 3). Raises for a vector that is shorter than any unit vector that rounds to it."""
    lengths = np.sqrt(np.einsum("...i,...i", directions, directions))
    if not (is_usable := (lengths > 1e-150) & np.isfinite(lengths)).all():
        raise InputError(f"directions{np.argwhere(~is_usable)[0].tolist()} is zero or not finite")
    if (is_short := lengths < 1 - _LENGTH_TOLERANCE).any():
        vectors = directions[is_short]
        largest = np.linalg.norm(np.abs(vectors) + compute_last_digit_error(vectors + 0j)[:, None], axis=1)
        for index in np.argwhere(is_short)[largest < 1][:1].tolist():
            raise InputError(
                f"directions{index} has length {lengths[*index]:.6g}, and a length below 1 is an unsharp "
                "measurement. Pass its effects (I ± n·σ)/2, or normalize it for a projective measurement"
            )
    return np.asarray(directions / lengths[..., None])


def _holds_effects(array: Any, size: int) -> bool:
    return bool(np.ndim(array) >= 4 and array.shape[-2:] == (size, size))


def _to_effect_vectors(array: Complexes) -> Floats:
    vectors = _to_positive_vectors(array, "effects") / array.shape[-1]
    deviations = np.abs(np.einsum("...ai->...i", vectors) - np.eye(1, vectors.shape[-1])).max(axis=-1)
    _validate_deviations(deviations, "effects", "do not sum to the identity")
    return np.asarray(vectors)


def _get_measured_dimension(array: Any) -> int:
    """The dimension of the party that makes these measurements: that of its effects, or 2 for directions."""
    if np.ndim(array) and _holds_effects(array, array.shape[-1]):
        return qudits.validate_dimension(array.shape[-1], "each effect")
    return 2


def parse_measurements(
    measurements: Any, efficiency: Any, batch: tuple[int, ...], dims: tuple[int, int] = (2, 2)
) -> MeasurementBatch:
    """Validate directions or effects and their efficiencies, and broadcast them to the states of shape `batch`.

    `dims` are the dimensions of the steering and the steered party.
    """
    array, directions, effects = _to_numeric_array(measurements, "directions or effects"), None, None
    if _holds_effects(array, dims[0]):
        m, k = array.shape[-4:-2]
        validate_size(m, k, dims[1])
        shapes = f"effects must have shape (m, k, {dims[0]}, {dims[0]})"
        effects = _broadcast_to_states(_to_effect_vectors(array), batch, 3, shapes)
    else:
        shapes = "directions must have shape (m, 3), and effects (m, k, 2, 2)"
        if np.ndim(array) < 2 or array.shape[-1] != 3:
            raise InputError(f"{shapes}, not {np.shape(array)}")
        if np.iscomplexobj(array):
            raise InputError("directions must be real numbers")
        validate_size(m := array.shape[-2], k := 2, dims[1])
        directions = _broadcast_to_states(normalize_directions(array), batch, 2, shapes)
    efficiencies = validate_efficiency(efficiency, m)
    validate_size(m, k + bool((efficiencies < 1).any()), dims[1])
    return MeasurementBatch(directions, effects, np.broadcast_to(efficiencies, (math.prod(batch), m)))


def parse_qudit_measurements(
    rho: Any, measurements: Any, efficiency: Any, steerer: str
) -> qudits.QuditMeasurements:
    """Parse matrices of any size, and validate their measurements, whose shape gives the steering party's dimension."""
    measurements = _to_numeric_array(measurements, "directions or effects")
    size, measured_size = get_state_size(rho), _get_measured_dimension(measurements)
    if size % measured_size or size == measured_size:
        raise InputError(
            f"rho has size {size}, which is no multiple of the measurements' dimension {measured_size} by 2 or more: "
            "rho must have shape (..., 4, 4) for two qubits, and a qudit takes effects (m, k, d, d)"
        )
    dims = measured_size, qudits.validate_dimension(size // measured_size, "the steered party")
    matrices, batch = qudits.parse_matrices(rho, size)
    measured = parse_measurements(measurements, efficiency, batch, dims)
    if (measured.directions if measured.effects is None else measured.effects).strides[0] == 0:  # type: ignore[union-attr]
        measured = measured.select(slice(1))
    return qudits.QuditMeasurements(matrices, dims, validate_steerer(steerer), measured)


def parse_effect_sets(measurements: Any) -> Floats:
    """The vectors (n, m, k, d²) of one set of directions or effects, or of a batch."""
    array = _to_numeric_array(measurements, "directions or effects")
    if not np.size(array):
        raise InputError(f"directions or effects must not be empty, got shape {np.shape(array)}")
    size = _get_measured_dimension(array)
    batch = np.shape(array)[: -4 if _holds_effects(array, size) else -2]
    return build_effects(parse_measurements(array, 1, batch, (size, size)), lossy=False)


def parse_assemblages(assemblage: Any) -> Floats:
    """The vectors (n, m, k, d²) of one assemblage (m, k, d, d) or a batch."""
    array = _to_numeric_array(assemblage, "the assemblage")
    if np.ndim(array) < 4 or array.shape[-2] != array.shape[-1] or not array.size:
        hint = ". For MATLAB's axis order sigma(:,:,a,x), pass sigma.transpose(3, 2, 0, 1)"
        raise InputError(
            f"an assemblage must have shape (m, k, d, d) or (n, m, k, d, d), not {np.shape(array)}"
            + hint * (np.ndim(array) == 4 and array.shape[0] == array.shape[1])
        )
    validate_size(*array.shape[-4:-1])
    sigma = _to_positive_vectors(array, "assemblage")
    marginals = sigma.sum(axis=-2)
    _validate_deviations(
        np.abs(marginals - marginals[..., :1, :]).max(axis=-1),
        "assemblage",
        "signals: its sum is not that of setting 0",
    )
    _validate_deviations(
        np.abs(marginals[..., 0] - 1), "assemblage", "has probabilities that do not sum to 1"
    )
    return sigma.reshape(-1, *sigma.shape[-3:])


def assemblage(rho: Any, measurements: Any, efficiency: Any = 1, *, steerer: str = "alice") -> Complexes:
    """Bob's unnormalised states σ_a|x = Tr_A (E_a|x⊗I) ρ, as a complex array (n, m, k, d_B, d_B).

    `measurements` are Bloch directions (m, 3), whose outcomes are + and −, or effects (m, k, d_A, d_A); or one
    such set for each state. Both dimensions may be up to 8, and d_B follows from the size of `rho`.
    `efficiency` is one number or one for each setting. If any is below 1, no click is a last outcome.

    >>> sigma = assemblage([0.5**0.5, 0, 0, 0.5**0.5], [[0, 0, 1]], efficiency=0.8)
    >>> sigma[0, 0].real.diagonal(axis1=1, axis2=2).round(3).tolist()
    [[0.4, 0.0], [0.0, 0.4], [0.1, 0.1]]
    """
    if get_state_size(rho := to_complex_array(rho)) != 4:
        given = parse_qudit_measurements(rho, measurements, efficiency, steerer)
        qudits.validate_states(given.rho)
        theta = compute_correlations(given.orient(slice(None)), given.dims)
        return to_operators(given.build_effects(slice(None)) @ theta[:, None] / given.dims[1])
    states = parse_oriented_states(rho, steerer)
    validate_states(states)
    measured = parse_measurements(measurements, efficiency, to_array(rho).shape[:-2])
    effects = build_effects(measured, bool((measured.efficiency < 1).any()))
    return np.asarray(np.tensordot(effects @ to_theta(states)[:, None], PAULI / 2, 1))
