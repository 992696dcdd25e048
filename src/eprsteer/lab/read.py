"""Read the states in a user's file. docs/formats.md lists the formats."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from eprsteer.arrays import Complexes, Ints
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.formats.contents import Contents, CountTable, Matrices
from eprsteer.formats.labels import is_real_name, list_imaginary_names
from eprsteer.formats.layouts import has_imaginary
from eprsteer.formats.options import HANDEDNESS, ReadOptions
from eprsteer.formats.pipeline import read_contents
from eprsteer.formats.registry import Document, Reader, register_reader
from eprsteer.formats.variables import join_imaginary
from eprsteer.lab.estimates import build_sample
from eprsteer.states.estimate import Sample
from eprsteer.states.region import Region

__all__ = [
    "Document",
    "ReadOptions",
    "Reader",
    "find_imaginary_file",
    "read_sample",
    "read_states",
    "register_reader",
]


def find_imaginary_file(path: str | os.PathLike[str]) -> Path | None:
    """Return the file beside `path` that is named as its imaginary part, as x_imag.txt is for x_real.txt."""
    path = Path(path)
    candidates = (path.parent / (stem + path.suffix) for stem in list_imaginary_names(path.stem))
    return next(filter(Path.is_file, candidates), None)


def parse_selection(selection: str, count: int) -> Ints:
    is_selected = np.zeros(count, bool)
    for part in selection.replace(" ", "").split(","):
        span = re.fullmatch(r"(\d{1,12})|(\d{0,12}):(\d{0,12})", part)
        if not span:
            raise InputError(
                f"cannot understand the selection {selection!r}: write it like 3 or 0:100 or 1,5:"
            )
        start = int(span[1] or span[2] or 0)
        stop = start + 1 if span[1] else int(span[3] or count)
        if not start < min(stop, count):
            raise InputError(f"the selection {part} is empty: the states are numbered 0 to {count - 1}")
        is_selected[start:stop] = True
    return np.flatnonzero(is_selected)


def _estimate_selected(contents: Contents | Sample, options: ReadOptions, needs_errors: bool) -> Sample:
    """Estimate the selected states. Estimation from counts is slow, so those are selected first."""
    if isinstance(contents, CountTable) and options.select is not None:
        rows = parse_selection(str(options.select), len(contents.counts))
        return replace(build_sample(contents.select_states(rows), options, needs_errors), index=rows)
    sample = contents if isinstance(contents, Sample) else build_sample(contents, options, needs_errors)
    return sample if options.select is None else sample[parse_selection(str(options.select), len(sample))]


def _read_with_imaginary(path: Path, options: ReadOptions) -> Contents | Sample:
    imaginary_path = options.imaginary or find_imaginary_file(path)
    with add_path_to_errors(path):
        contents = read_contents(path, replace(options, imaginary=imaginary_path))
    if not (imaginary_path or is_real_name(path.stem)):
        return contents
    if not isinstance(contents, Matrices) or has_imaginary(contents.rho):
        if options.imaginary:
            raise InputError(f"{path} does not hold real parts only, so --imaginary does not apply")
        return contents
    if not imaginary_path:
        raise InputError(
            f"{path} is named as a real part, and the imaginary part is missing, which can change the verdict. "
            f"Save it as {list_imaginary_names(path.stem)[0]}{path.suffix} in the same directory, or give "
            "--imaginary FILE. If the matrix is real, rename the file"
        )
    with add_path_to_errors(imaginary_path):
        imaginary = read_contents(Path(imaginary_path), replace(options, variable=None))
        notes = [f"{imaginary_path}: {note}" for note in imaginary.notes if note not in contents.notes]
        return join_imaginary(contents, imaginary).add_notes(
            f"The imaginary parts come from {imaginary_path}.", *notes
        )


def _convert_contents(
    contents: Contents | Sample, path: Path, options: ReadOptions, needs_errors: bool
) -> Sample:
    with add_path_to_errors(path):
        sample = _estimate_selected(contents, options, needs_errors)
    if options.reverse_qubits:
        sample = sample.swap_qubits()
    if options.uncertainty is not None:
        sample = sample.add_errors(Region.from_errors(len(sample), options.uncertainty))
    alice = "right factor (second letter)" if options.reverse_qubits else "left factor (first letter)"
    handedness = min(sample.handedness, HANDEDNESS[options.handedness])  # a stored result remembers H-iV
    is_stated = options.quarter_wave or handedness != sample.handedness
    retardance = options.retardance if is_stated else sample.retardance
    return replace(sample, file=str(path), handedness=handedness, retardance=retardance).add_notes(
        f"Alice is the file's {alice}. |0> is H, |1> is V, and R is (H{'+' if handedness > 0 else '-'}iV)/√2."
    )


def read_sample(
    path: str | os.PathLike[str], options: ReadOptions | None = None, needs_errors: bool = True
) -> Sample:
    """Return the matrices in a file, with their errors and how the file was read. They are not repaired.

    The sample has `rho` (n, 4, 4), `uncertainty` and `notes`. `classify` and `plan` take it.

    >>> from eprsteer.study.locations import located
    >>> sample = read_sample(located("resources/examples/counts.csv"))
    >>> sample.rho.shape, sample.uncertainty.covariance.shape
    ((1, 4, 4), (1, 15, 15))
    """
    path, options = Path(path), options or ReadOptions()
    sample = _convert_contents(_read_with_imaginary(path, options), path, options, needs_errors)
    if sample.lacks_errors and needs_errors:
        raise InputError(
            f"{path}: the Pauli means have no standard errors, or errors of 0; add a column named error "
            "or shots, or bound every entry's error with --uncertainty (--exact if they are not measured)"
        )
    return sample


def _locate_selected(
    contents: Contents | Sample, path: Path, options: ReadOptions
) -> tuple[Ints, Ints | None]:
    if not isinstance(contents, Matrices):
        sample = _convert_contents(contents, path, options, needs_errors=False)
        return sample.index, sample.lines
    with add_path_to_errors(path):
        indices = parse_selection(":" if options.select is None else str(options.select), len(contents.rho))
    return indices, None if contents.lines is None else contents.lines[indices]


def locate_states(path: Path, options: ReadOptions) -> tuple[Ints, Ints | None]:
    """Return the indices of the selected states, and their lines in a table. A .npy file's values are not read."""
    return _locate_selected(_read_with_imaginary(path, options), path, options)


def iterate_samples(path: Path, options: ReadOptions, chunk_size: int) -> Iterator[Sample]:
    """Yield the selected states in chunks, without errors. Of a .npy file, only one chunk is in memory."""
    contents = _read_with_imaginary(path, options)
    if not isinstance(contents, Matrices):
        sample = _convert_contents(contents, path, options, needs_errors=False)
        yield from (sample[start : start + chunk_size] for start in range(0, len(sample), chunk_size))
        return
    indices, _ = _locate_selected(contents, path, options)
    for start in range(0, len(indices), chunk_size):
        rows = indices[start : start + chunk_size]
        arrays: dict[str, Any] = {
            name: x[rows] for name, x in vars(contents).items() if isinstance(x, np.ndarray)
        }
        sample = _convert_contents(replace(contents, **arrays), path, replace(options, select=None), False)
        yield replace(sample, index=rows)
        if isinstance(contents.rho, np.memmap) and contents.rho.filename:  # a new mapping releases the pages
            contents = cast(Matrices, _read_with_imaginary(path, options))


def read_states(path: str | os.PathLike[str], **options: Any) -> Complexes:
    """Return the matrices in a file as a complex array (n, 4, 4), as written there: nothing is repaired.

    The options are the fields of `ReadOptions`. An array cannot hold errors, so a file that has any is refused.

    >>> from eprsteer.study.locations import located
    >>> read_states(located("resources/examples/werner.csv"), select="2:").shape
    (3, 4, 4)
    """
    sample = read_sample(path, ReadOptions(**options), needs_errors=False)
    errors = sample.uncertainty
    has_errors = errors and (errors.stated.any() or errors.covariance is not None)
    if has_errors or sample.lacks_errors or sample.errors_skipped:
        raise InputError(
            f"{path} holds measured values, and read_states would drop their errors. For a verdict, call "
            "classify(path) or classify(read_sample(path)); read_sample(path).rho is the bare estimate"
        )
    rho = np.require(sample.rho, np.complex128, ["C", "W", "E"])
    if not (finite := np.isfinite(rho.view(np.float64))).all():
        row = int(finite.argmin()) // 32
        raise InputError(f"{sample.describe_location(row)} is not finite: it holds NaN or infinity")
    return rho
