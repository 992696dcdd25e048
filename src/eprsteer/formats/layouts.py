"""The ways in which an array can hold density matrices or kets, and the choice between them."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats
from eprsteer.errors import InputError
from eprsteer.formats.contents import Matrices
from eprsteer.formats.ren import convert_ren_features
from eprsteer.states.rounding import compute_last_digit_error

_TOLERANCE = 0.1  # far above any rounding, and far below the residual of a wrong layout
_NORM_TOLERANCE = 0.03  # of a ket's squared norm; it admits (0.7, 0, 0, 0.7)
_SAMPLE_SIZE = 64
MIN_COUNT = 5  # no entry of a density matrix is this large, and most counts are
_BY_ROW = "The 16 entries of each matrix are read row by row."


class Layout(NamedTuple):
    rho: NDArray[Any]  # (n, 4, 4)
    note: str = ""


def _compute_residuals(layout: Layout) -> Floats:
    """Return how far a sample of the matrices is from Hermitian with unit trace, up to `_TOLERANCE`."""
    sample = np.asarray(layout.rho[:: len(layout.rho) // _SAMPLE_SIZE + 1], np.complex128)
    with np.errstate(all="ignore"):
        asymmetry = np.abs(sample - sample.conj().mT).max(axis=(1, 2))
        return np.asarray(np.fmin(asymmetry + np.abs(np.trace(sample, axis1=1, axis2=2) - 1), _TOLERANCE))


def has_states(layout: Layout) -> bool:
    return bool((_compute_residuals(layout) < _TOLERANCE).any())


def select_layout(layouts: list[Layout]) -> Layout:
    """Return the first layout with the least residual. Near |00⟩, wrong layouts have small ones too."""
    return min(layouts, key=lambda layout: _compute_residuals(layout).mean().round(12))


def has_imaginary(array: NDArray[Any]) -> bool:
    """Whether an entry is not real. The first rows usually settle it, which spares a scan of a large file."""
    return np.iscomplexobj(array) and bool(array[:_SAMPLE_SIZE].imag.any() or array.imag.any())


def _is_hermitian(blocks: NDArray[Any]) -> bool:
    sample = np.asarray(blocks[:_SAMPLE_SIZE], np.complex128)
    return bool(np.allclose(sample, sample.conj().mT, rtol=0.01, atol=1e-3))


def resembles_counts(values: NDArray[Any], layout: Layout | None) -> bool:
    """Whether real numbers are too large for a density matrix, and are not Hermitian like a multiple of one."""
    sample = np.asarray(values[:_SAMPLE_SIZE], np.complex128)
    is_large = sample.size >= 3 and not sample.imag.any() and np.mean(sample.real > MIN_COUNT) > 0.1
    return bool(is_large and not (layout and _is_hermitian(layout.rho)))


def join_parts(real: NDArray[Any], imaginary: NDArray[Any]) -> Complexes:
    joined = np.empty(real.shape, np.result_type(real, np.complex64))
    joined.real, joined.imag = real.real, imaginary.real
    return joined


def _list_block_layouts(blocks: NDArray[Any]) -> list[Layout]:
    """List the readings of blocks (n, 4, 4). Traces of 1 and 0 identify real and imaginary parts."""
    if len(blocks) % 2 == 0 and not has_imaginary(blocks):
        for first, second in ((blocks[::2], blocks[1::2]), np.split(blocks, 2)):
            for real, imaginary, order in ((first, second, "follow"), (second, first, "precede")):
                traces = np.abs(np.trace([real[:_SAMPLE_SIZE], imaginary[:_SAMPLE_SIZE]], axis1=2, axis2=3))
                has_traces = traces[0].min() > 0.5 and traces[1].max() < _TOLERANCE
                # A block of errors has a small trace too, but no negative entry.
                if has_traces and (imaginary.real.min() < 0 or not imaginary.any()):
                    note = f"The imaginary parts {order} the real parts."
                    return [Layout(join_parts(real, imaginary), note), Layout(blocks)]
    return [Layout(blocks)]


def list_row_layouts(table: NDArray[Any]) -> list[Layout]:
    """List the readings of a two-dimensional array in which the matrices follow each other downwards."""
    width, is_real = table.shape[1], not has_imaginary(table)
    has_labels = is_real and width == 16 and np.isin(table[:, 0], (-1, 1)).all()
    # A row that starts with 1 can also be |00⟩⟨00|, whose other entries are 0.
    if has_labels and np.abs(table[:, 1:]).max() > _TOLERANCE:
        return [
            Layout(convert_ren_features(table[:, 1:].real), "The rows are Ren's: a label and 15 reals of ρ.")
        ]
    layouts = []
    if width in (1, 4, 16) and table.size % 16 == 0:
        blocks = _list_block_layouts(table.reshape(-1, 4, 4))
        layouts = [Layout(rho, note or _BY_ROW * (width != 4)) for rho, note in blocks]
    if is_real and width in (2, 8, 32) and table.size % 32 == 0:
        pairs = np.ascontiguousarray(table.real, np.float64).view(np.complex128).reshape(-1, 4, 4)
        layouts.append(Layout(pairs, "The numbers are read row by row, as pairs of real and imaginary part."))
        # The other reading needs a copy, which is skipped if the first rows rule it out.
        head = list_row_layouts(table[:_SAMPLE_SIZE]) if len(table) > _SAMPLE_SIZE else []
        if width > 2 and not (
            head and _compute_residuals(head[0]).max() < _compute_residuals(head[-1]).min()
        ):
            note = "The numbers are read row by row: real parts on the left, imaginary parts on the right."
            layouts.append(Layout(join_parts(*np.hsplit(table, 2)).reshape(-1, 4, 4), note))
    return layouts


def list_array_layouts(array: NDArray[Any], state_axis: str | None, order: Literal["C", "F"]) -> list[Layout]:
    """List the readings of a numeric array that agree with `state_axis`. Axes are flattened in `order`."""
    shape = array.shape
    if shape in ((4, 4), (2, 2, 2, 2)):
        return [Layout(array.reshape(4, 4, order=order)[None])]
    layouts, is_first, is_last = [], state_axis != "last" and array.size, state_axis != "first" and array.size
    if shape in ((16,), (32,)) or (array.ndim == 2 and is_first):
        layouts += list_row_layouts(np.atleast_2d(array))
    if array.ndim == 2 and is_last and shape[0] == 16:
        layouts.append(Layout(array.T.reshape(-1, 4, 4), _BY_ROW))
    if array.ndim > 2 and is_first and shape[-2:] == (4, 4):
        layouts += _list_block_layouts(array.reshape(-1, 4, 4, order=order))
    if array.ndim > 2 and is_first and shape[-3:] == (4, 4, 2) and not np.iscomplexobj(array):
        rho = join_parts(array[..., 0], array[..., 1]).reshape(-1, 4, 4, order=order)
        layouts.append(Layout(rho, "The last axis is (real, imaginary)."))
    if array.ndim > 2 and is_last and shape[:2] == (4, 4):
        layouts += _list_block_layouts(np.moveaxis(array.reshape(4, 4, -1, order=order), 2, 0))
    if order == "C":
        return layouts
    by_column = "The 16 entries of each matrix are read column by column, as MATLAB's rho(:) lists them."
    grid = "The states are numbered in MATLAB's linear order, with the first index fastest." * (
        array.ndim > 3
    )
    return [
        Layout(rho.mT, by_column) if note == _BY_ROW else Layout(rho, note or grid) for rho, note in layouts
    ]


def _compute_ket_rounding(kets: Complexes) -> Floats:
    """Return the error (n,) that the digits of kets (n, 4) leave in their projectors' entries.

    A ket of norm exactly 1 counts as exact, unless rounding a product ket could have given its entanglement.
    """
    error = 8**0.5 * compute_last_digit_error(kets)  # bounds the change of the ket, and so of each entry
    half_concurrence = np.abs(np.linalg.det(kets.reshape(-1, 2, 2)))
    is_normalized = np.abs(np.linalg.norm(kets, axis=1) - 1) < 1e-12
    return np.where(is_normalized & (half_concurrence > error), 0, error)


def read_kets(array: NDArray[Any]) -> Matrices | None:
    """Return the projectors of unit vectors of shape (4,), (n, 4) or (4, n), or (4, 2) for one ket's parts."""
    array = np.atleast_2d(array.squeeze())
    if array.ndim != 2 or array.shape == (4, 4):  # a unitary or the identity has unit rows too
        return None
    parts = [join_parts(*array.T)[None]] if array.shape == (4, 2) and not array.imag.any() else []
    for kets in (kets for kets in (array, array.T, *parts) if kets.shape[1] == 4 and len(kets)):
        if not (np.abs(np.linalg.norm(kets[:_SAMPLE_SIZE], axis=1) ** 2 - 1) < _NORM_TOLERANCE).any():
            continue
        kets = np.asarray(kets, np.complex128)
        squared_norms = np.linalg.norm(kets, axis=1) ** 2
        deviation = np.abs(squared_norms - 1)
        are_probabilities = (kets == abs(kets)).all() and (np.abs(kets.sum(axis=1) - 1) < deviation).all()
        are_matrices = len(kets) % 4 == 0 and _is_hermitian(kets.reshape(-1, 4, 4))
        if (deviation < _NORM_TOLERANCE).all() and not are_probabilities and not are_matrices:
            rho = kets[:, :, None] * kets[:, None, :].conj() / squared_norms[:, None, None]
            return Matrices(rho, rounding=_compute_ket_rounding(kets)).add_notes(
                "Each state is given as a ket."
            )
    return None


def arrange_matrices(array: NDArray[Any], state_axis: str | None, order: Literal["C", "F"]) -> Layout:
    """Return the matrices in a numeric array, or raise an error that says what it seems to hold."""
    if state_axis is None and array.shape in ((4, 4, 4), (4, 4, 4, 4), (16, 16)):
        raise InputError(
            f"shape {array.shape} does not show which axis counts the states: "
            "give --state-axis first or --state-axis last"
        )
    layouts = list_array_layouts(array, state_axis, order)
    layout = select_layout(layouts) if layouts else None
    if layout and has_states(layout):
        return layout
    if array.ndim == 4 and array.size and (2, 2) in (array.shape[:2], array.shape[2:]):
        is_matlab = array.shape[:2] == (2, 2) and (array.shape[2:] != (2, 2) or order == "F")
        advice = (
            "in MATLAB's axis order, sigma(:,:,a,x): pass sigma.transpose(3, 2, 0, 1)"
            if is_matlab
            else ": pass it"
        )
        raise InputError(
            f"shape {array.shape} seems to be no state but an assemblage {advice} to eprsteer.quantify"
        )
    if resembles_counts(np.atleast_1d(array), layout):
        raise InputError(
            f"the array of shape {array.shape} seems to hold counts with no labels, and labs differ in their order. "
            "Save them as a table that names the bases or settings, as in HV,324"
        )
    if not layout:
        raise InputError(
            f"shape {array.shape} holds no 4×4 matrices{f' with --state-axis {state_axis}' * bool(state_axis)}: "
            "expected (4, 4), (n, 4, 4), (4, 4, n), (n, 16) or (16, n) with n ≥ 1, or kets (n, 4) of norm 1"
        )
    return layout
