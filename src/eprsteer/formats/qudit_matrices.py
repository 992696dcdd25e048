"""Density matrices and kets that are larger than those of two qubits, in any format that has a reader."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Complexes
from eprsteer.errors import InputError
from eprsteer.formats.cells import format_list
from eprsteer.formats.labels import is_imaginary_name, is_real_name
from eprsteer.formats.matrices import read_number_block
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.pipeline import describe_ignored, flatten_document
from eprsteer.formats.registry import Document, load_document
from eprsteer.formats.variables import ERROR_NAME, Variables
from eprsteer.states.estimate import Sample

_MIN_SIZE = 6
_TOLERANCE = 0.1  # of a state's asymmetry and trace, and of a ket's norm, to be recognized as one


class QuditMatrices(NamedTuple):
    values: Complexes  # matrices (n, N, N) or kets (n, N, 1)
    notes: tuple[str, ...]


class _Candidates(NamedTuple):
    document: Document
    variables: Variables
    notes: list[str]
    found: dict[str, tuple[NDArray[Any], bool]]  # `_read_numbers` of each variable that holds such states


def _read_numbers(variables: Variables, name: str) -> tuple[NDArray[Any], bool]:
    """The variable's numbers, and whether they are written as x ± e."""
    return (
        read_number_block(variables.sheets[name])
        if name in variables.sheets
        else (variables.arrays[name], False)
    )


def _list_readings(array: NDArray[Any], state_axis: str | None, order: Any) -> list[Complexes]:
    """The ways in which the array holds matrices or a ket."""
    if not array.size:
        return []
    shape, array = array.shape, np.asarray(array, np.complex128)
    if array.size == max(shape, default=0):
        is_ket = array.size >= _MIN_SIZE and abs(np.linalg.norm(array) - 1) < _TOLERANCE
        return [array.reshape(1, -1, 1)] * bool(is_ket)
    readings = []
    if len(shape) == 2 and shape[0] % shape[1] == 0:
        readings.append(array.reshape(-1, shape[1], shape[1]))
    if len(shape) > 2 and state_axis != "last" and shape[-1] == shape[-2]:
        readings.append(array.reshape(-1, *shape[-2:], order=order))
    if len(shape) > 2 and state_axis != "first" and shape[0] == shape[1]:
        readings.append(np.moveaxis(array.reshape(*shape[:2], -1, order=order), 2, 0))
    with np.errstate(all="ignore"):
        return [
            np.ascontiguousarray(rho)
            for rho in readings
            if rho.shape[-1] >= _MIN_SIZE
            and (
                np.abs(rho - rho.conj().mT).max(axis=(1, 2)) + np.abs(np.einsum("nii->n", rho) - 1)
                < _TOLERANCE
            ).any()
        ]


def _read_variables(path: Path, options: ReadOptions) -> tuple[Document, Variables, list[str]]:
    document = load_document(path)
    if isinstance(document.data, Sample):  # a result for two qubits
        document = Document({})
    return document, *flatten_document(document, options.state_axis)


def _read_imaginary_file(path: Path, options: ReadOptions) -> NDArray[Any]:
    _, variables, _ = _read_variables(path, options)
    if len(names := [*variables.arrays, *variables.sheets]) != 1:
        raise InputError(f"{path} must hold one array of imaginary parts, but holds {len(names)}")
    return _read_numbers(variables, names[0])[0]


def _join_imaginary(real: NDArray[Any], imaginary: NDArray[Any], source: object) -> NDArray[Any]:
    if real.shape != imaginary.shape or real.imag.any() or (imaginary.real.any() and imaginary.imag.any()):
        raise InputError(
            f"the real parts and the imaginary parts in {source} must be real arrays of one shape"
        )
    return np.asarray(real + 1j * (imaginary.real + imaginary.imag))


def find_qudit_variables(path: Path, options: ReadOptions) -> _Candidates:
    document, variables, notes = _read_variables(path, options)
    names = [
        name for name in (*variables.arrays, *variables.sheets) if name not in variables.partners.values()
    ]
    found = {}
    for name in names if options.variable is None else set(names) & {options.variable}:
        try:
            numbers, has_errors = _read_numbers(variables, name)
        except InputError:
            if len(names) == 1:
                raise
            continue
        if _list_readings(numbers, variables.state_axis, document.order):
            found[name] = numbers, has_errors
    return _Candidates(document, variables, notes, found)


def read_qudit_matrices(path: Path, options: ReadOptions) -> QuditMatrices | None:
    """The only variable with such states, or None if there is none. Whatever could change them is refused."""
    document, variables, notes, found = find_qudit_variables(path, options)
    if len(found) > 1:
        raise InputError(
            f"several variables could hold the states: {format_list(list(found))}. Choose with --variable"
        )
    if not found:
        return None
    ((name, (numbers, has_errors)),) = found.items()
    partner = variables.partners.get(name)
    if partner and not (name in variables.arrays and variables.arrays[name] is not variables.values[name]):
        if partner not in variables.arrays | variables.sheets:
            raise InputError(f"{partner}, the imaginary part of {name}, must hold numbers only")
        numbers = _join_imaginary(numbers, _read_numbers(variables, partner)[0], partner)
    if options.imaginary:
        numbers = _join_imaginary(
            numbers, _read_imaginary_file(Path(options.imaginary), options), options.imaginary
        )
        notes.append(f"The imaginary parts come from {options.imaginary}.")
    if not (readings := _list_readings(numbers, variables.state_axis, document.order)):
        raise InputError("with its imaginary part, the matrix is not Hermitian, or the ket is not normalized")
    if len(readings) > 1:
        raise InputError(
            f"shape {numbers.shape} does not show which axis counts the states: give --state-axis"
        )
    values = readings[0]
    variables.used += [name, *[partner] * bool(partner)]  # type: ignore[list-item]
    unused = variables.list_unused()
    if not (partner or options.imaginary or options.variable or values.imag.any()):
        is_same_size = (
            x for x in unused if x in variables.sheets or np.size(variables.arrays.get(x, 0)) == numbers.size
        )
        suspects = [
            x for x in (*is_same_size, *filter(is_imaginary_name, unused)) if not ERROR_NAME.search(x)
        ]
        if suspects or is_real_name(path.stem) or is_real_name(name.rpartition(".")[2]):
            raise InputError(
                f"the imaginary part may be missing{f', or be {suspects[0]}' if suspects else ''}. Name the parts "
                "rho_real and rho_imag, or give --imaginary FILE; if the matrix is real, give --variable or rename it"
            )
    if options.uncertainty is None and (has_errors or any(map(ERROR_NAME.search, unused))):
        raise InputError("it states errors, which are not read for qudits: bound them with --uncertainty")
    notes += [f"The variable is {name}." * bool(name), describe_ignored(document, variables)]
    return QuditMatrices(values, tuple(filter(None, notes)))
