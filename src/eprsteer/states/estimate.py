"""Matrices together with their errors: the output of every reader and the input of every verdict."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.states.batch import swap_qubits, to_array, to_matrices, validate_steerer
from eprsteer.states.region import Region
from eprsteer.states.rounding import compute_last_digit_error, compute_rounding_error

_PER_STATE: Any = np.ndarray, Region
_KET_ERROR_FACTOR = 3  # an error δ in a ket's parts moves those of |ψ⟩⟨ψ| by at most 2√2 δ + 2δ²


@dataclass(frozen=True)
class Estimate:
    """Matrices as given or measured, which need not be states. `estimate[rows]` selects some."""

    rho: Complexes  # (n, 4, 4); it may be mapped from a file
    uncertainty: Region | None = None  # None: inferred from the digits
    fit: Complexes | None = None  # (n, 4, 4), the states that fit the data best; None: the nearest states

    @cached_property
    def region(self) -> Region:
        """The error region, which contains the true states."""
        return self.uncertainty or Region.from_errors(len(self), rounding=compute_rounding_error(self.rho))

    @property
    def states(self) -> Complexes:
        """The states of an estimate that has been repaired."""
        assert self.fit is not None
        return self.fit

    def __len__(self) -> int:
        return len(self.rho)

    def __getitem__(self, rows: Any) -> Self:
        values: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self, **{name: x[rows] if isinstance(x, _PER_STATE) else x for name, x in values.items()}
        )

    def swap_qubits(self) -> Self:
        """The estimate with the qubits exchanged."""
        fit = None if self.fit is None else swap_qubits(self.fit)
        uncertainty = self.uncertainty and self.uncertainty.swap_qubits()
        return replace(self, rho=swap_qubits(self.rho), uncertainty=uncertainty, fit=fit)

    def orient(self, steerer: str) -> Self:
        """The estimate with this party as the left factor."""
        return self.swap_qubits() if validate_steerer(steerer) == "bob" else self

    def add_errors(self, stated: Region) -> Self:
        """The estimate with the errors that a user states, on top of those that came with the data."""
        return replace(
            self, uncertainty=self.uncertainty.add_stated_errors(stated) if self.uncertainty else stated
        )


def parse_estimate(rho: Any) -> tuple[Estimate, tuple[int, ...]]:
    """The estimate for a user's matrices or kets, and the shape of their batch."""
    array = to_array(rho)
    rho, region = to_matrices(array), None
    if array.shape[-1] == 1:  # the products of a ket's entries hide their digits
        error = _KET_ERROR_FACTOR * compute_last_digit_error(array.reshape(-1, 4))
        region = Region.from_errors(len(rho), rounding=compute_rounding_error(rho, error))
    return Estimate(rho, region), array.shape[:-2]


@dataclass(frozen=True, kw_only=True)
class Sample(Estimate):
    """The estimates in one file, with Alice as the left factor, and their positions in it."""

    index: Ints  # (n,), the positions in the file, from 0
    file: str = ""
    notes: tuple[str, ...] = ()  # how the file was read
    lines: Ints | None = None  # (n,), where each state starts in a text file
    names: NDArray[Any] | None = None  # (n,), the user's labels
    parameter: Floats | None = None  # (n,), the swept parameter
    parameter_name: str = ""
    handedness: int = 1  # R = (H + i·handedness·V)/√2
    retardance: int = -1  # the lab's quarter-wave plate at 0° is diag(1, i·retardance)
    lacks_errors: bool = False  # measured means without error bars
    errors_skipped: bool = False  # counts that were read without computing their errors

    @classmethod
    def from_matrices(cls, rho: Complexes, *notes: str, **others: Any) -> Sample:
        return cls(rho, index=np.arange(len(rho)), notes=tuple(note for note in notes if note), **others)

    def add_errors(self, stated: Region) -> Self:
        return replace(super().add_errors(stated), lacks_errors=False)

    def add_notes(self, *notes: str) -> Sample:
        return replace(self, notes=(*self.notes, *notes))

    def describe_location(self, row: int) -> str:
        """The file, index and line of a state, for error messages."""
        location = f"state {self.index[row]}" + ("" if self.lines is None else f" (line {self.lines[row]})")
        return f"{self.file}: {location}" if self.file else location
