"""Tell two qubits from larger systems, in arguments and in files, and parse the larger ones."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Complexes, Ints
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.formats.layouts import Layout, has_states
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.qudit_matrices import find_qudit_variables, read_qudit_matrices
from eprsteer.lab.read import find_imaginary_file, parse_selection, read_sample
from eprsteer.states.batch import get_state_size, to_array, to_complex_array, to_matrices
from eprsteer.states.estimate import Sample
from eprsteer.states.hermitian import swap_parties
from eprsteer.states.qudit_estimate import QuditEstimate, infer_entry_error
from eprsteer.states.qudits import holds_qubit_pairs, is_qubit_pair, parse_dims
from eprsteer.verdicts.uncertainty import parse_uncertainty


class QuditSample(NamedTuple):
    estimate: QuditEstimate
    index_in_file: Ints
    notes: tuple[str, ...]


def _build_estimate(array: Complexes, dims: Any, uncertainty: Any, is_fit: bool) -> QuditEstimate:
    dims = parse_dims(dims, size := array.shape[-2])
    rho, kets = to_matrices(array, size), array.reshape(-1, size) if array.shape[-1] == 1 else None
    if uncertainty is None:
        return QuditEstimate(rho, dims, np.zeros(len(rho)), infer_entry_error(rho, dims, kets, is_fit))
    if (region := parse_uncertainty(uncertainty, array.shape[:-2])).covariance is not None:
        raise InputError("for qudits, uncertainty must be a bound on each entry, and not a covariance")
    return QuditEstimate(rho, dims, np.array(region.entry_error), np.zeros(len(rho)))


def _load_qudit_result(path: Path) -> Any:
    """The stored result for two qudits at `path`, or None."""
    if path.suffix.lower() != ".nc":
        return None
    # These modules import xarray, which is slow.
    from eprsteer.results import kinds, qudit_parts
    from eprsteer.results.dataset import ensure_state_dimension
    from eprsteer.results.migration import load

    kind = kinds.KINDS.get(str((result := load(path)).attrs.get("kind")))
    if not (kind and qudit_parts.MEASUREMENTS in kind.required):
        return None
    kind.validate(result)
    return ensure_state_dimension(result)


def _convert_result(result: Any, options: ReadOptions, dims: Any) -> QuditSample:
    """A result keeps its errors, so a second check reproduces its verdict."""
    from eprsteer.results import qudit_parts

    if options.reverse_qubits or options.imaginary or options.variable:
        raise InputError("--reverse-qubits, --imaginary and --variable do not apply to a stored result")
    parties, size, steering = result["steering_party"].values, result.sizes["ket"], result.sizes["effect_ket"]
    if result.attrs.get("command") == "check":  # it has each state once for each steering party
        result = result.isel(state=parties == parties[0])
    stored_dims = (steering, size // steering)[:: 1 if parties[0] == "alice" else -1]
    if dims is not None and parse_dims(dims, size) != stored_dims:
        raise InputError(f"dims={tuple(dims)} differs from the result's dimensions {stored_dims}")
    rows = parse_selection(":" if options.select is None else str(options.select), result.sizes["state"])
    has_errors = qudit_parts.QUDIT_CLASSIFY.is_kind_of(result := result.isel(state=rows))
    rho = qudit_parts.read_complex(result, "measured" if has_errors else "rho", qudit_parts.MATRIX_DIMENSIONS)
    estimate = _build_estimate(rho, stored_dims, options.uncertainty, is_fit=False)
    if has_errors:
        stated, rounding = result["stated_error"].values, result["rounding_error"].values
        if not (np.minimum(stated, rounding) >= 0).all():
            raise InputError("its errors are damaged: one is negative or not a number")
        estimate = estimate._replace(
            stated=np.maximum(stated, estimate.stated), rounding=rounding * (options.uncertainty is None)
        )
    return QuditSample(estimate, rows, (f"It is a stored result for the dimensions {stored_dims}.",))


def _read_qudit_sample(path: Path, options: ReadOptions, dims: Any) -> QuditSample | None:
    if (result := _load_qudit_result(path)) is not None:
        return _convert_result(result, options, dims)
    options = replace(options, imaginary=options.imaginary or find_imaginary_file(path))
    if not (matrices := read_qudit_matrices(path, options)):
        return None
    rows = parse_selection(":" if options.select is None else str(options.select), len(matrices.values))
    dims = parse_dims(dims, matrices.values.shape[1])
    in_file = dims[::-1] if options.reverse_qubits else dims
    estimate = _build_estimate(matrices.values[rows], in_file, options.uncertainty, is_fit=True)
    if options.reverse_qubits:
        estimate = estimate._replace(measured=swap_parties(estimate.measured, in_file), dims=dims)
    side = "right" if options.reverse_qubits else "left"
    note = f"Alice is the file's {side} factor, of dimension {dims[0]}; Bob's is {dims[1]}."
    return QuditSample(estimate, rows, (*matrices.notes, note))


def read_any_sample(path: Path, options: ReadOptions, dims: Any) -> Sample | QuditSample:
    """Without `dims`, a file is read as qudits only if it holds no state of two qubits."""
    if dims is not None and not is_qubit_pair(dims):
        with add_path_to_errors(path):
            if not (qudits := _read_qudit_sample(path, options, dims)):
                raise InputError(f"it holds no density matrix or ket for the dimensions {dims}")
        return qudits
    try:
        sample = read_sample(path, options)
    except InputError:
        if dims is not None or not _holds_qudits(path, options):
            raise
    else:
        if dims is not None or has_states(Layout(sample.rho)) or not _holds_qudits(path, options):
            return sample
    with add_path_to_errors(path):
        qudits = _read_qudit_sample(path, options, None)
    assert qudits
    return qudits


def _holds_qudits(path: Path, options: ReadOptions) -> bool:
    try:
        return _load_qudit_result(path) is not None or bool(find_qudit_variables(path, options).found)
    except InputError, OSError:
        return False


def parse_any_input(rho: Any, uncertainty: Any, dims: Any) -> Any:
    """A `QuditEstimate`, or else the first argument for `prepare_estimate`."""
    if isinstance(rho, str | os.PathLike):
        # With a stated uncertainty, the file need not state errors.
        sample = read_any_sample(Path(rho), ReadOptions(uncertainty=None if uncertainty is None else 0), dims)
        if isinstance(sample, Sample) or uncertainty is None:
            return sample if isinstance(sample, Sample) else sample.estimate
        estimate = _build_estimate(sample.estimate.measured, sample.estimate.dims, uncertainty, is_fit=True)
        return estimate._replace(stated=np.maximum(estimate.stated, sample.estimate.stated))
    array = rho.rho[:1] if isinstance(rho, Sample) else (rho := to_complex_array(rho))
    if holds_qubit_pairs(array, dims):
        return rho
    parse_dims(dims, size := get_state_size(array))
    return _build_estimate(to_array(rho, size), dims, uncertainty, is_fit=False)
