"""What a file can hold, as it is written there. `lab.read` turns each into an estimate."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from numpy.typing import NDArray

from eprsteer.arrays import Complexes, Floats, Ints

Notation = Literal["letters", "Bloch vectors", "kets", "plate angles"]


@dataclass(frozen=True, kw_only=True)
class _Contents:
    notes: tuple[str, ...] = ()  # how the file was read
    lines: Ints | None = None  # (n,), where each state starts
    names: NDArray[Any] | None = None  # (n,), the user's labels
    parameter: Floats | None = None  # (n,), the swept parameter
    parameter_name: str = ""

    def add_notes(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *filter(None, notes)))


@dataclass(frozen=True)
class Matrices(_Contents):
    rho: Complexes  # (n, 4, 4)
    errors: Floats | None = None  # (n,), the largest standard error of an entry, as in x ± e
    rounding: Floats | None = None  # (n,), where a factor in front of the matrix hides its digits
    errors_are_loose: bool = False  # they are in an array whose name does not tie it to these matrices


@dataclass(frozen=True)
class CountTable(_Contents):
    """k counts for each of n states."""

    notation: Notation
    # (k, 2, ...), Alice's then Bob's: a letter, (x, y, z), a ket, or (QWP, HWP) in degrees
    settings: NDArray[Any]
    counts: Floats  # (n, k)
    outcomes: Ints | None = None  # (k, 2), +1 along the setting and −1 against it
    exposure: Floats | float = 1.0
    errors: Floats | None = None  # (k,) or (n, k)
    accidentals: Floats | float = 0.0

    def select_states(self, rows: Ints) -> Self:
        errors = self.errors[rows] if self.errors is not None and self.errors.ndim == 2 else self.errors
        per_state: dict[str, Any] = {"lines": self.lines, "names": self.names, "parameter": self.parameter}
        selected = {name: each[rows] for name, each in per_state.items() if each is not None}
        return replace(self, counts=self.counts[rows], errors=errors, **selected)


@dataclass(frozen=True)
class MeanTable(_Contents):
    """The 15 Pauli means of one state, in the order IX, IY, ... ZZ."""

    means: Floats
    errors: Floats | None
    shots: Floats | None
    lacks_errors: bool  # some have neither an error nor a number of shots


@dataclass(frozen=True)
class SweepTable(_Contents):
    """One state for each value of a column. Their settings and exposures may differ."""

    states: tuple[CountTable | MeanTable, ...]


Contents = Matrices | CountTable | MeanTable | SweepTable
