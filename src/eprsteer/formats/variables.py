"""Select a container's variable, and read it together with its imaginary parts and its errors."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.cells import Sheet, format_list, make_row
from eprsteer.formats.contents import Contents, CountTable, Matrices
from eprsteer.formats.counts import read_counts
from eprsteer.formats.exposure import is_exposure_name
from eprsteer.formats.kwiat import NOTE, find_kwiat_table, is_kwiat_array, read_efficiencies
from eprsteer.formats.labels import (
    PRODUCT_BASIS,
    is_imaginary_name,
    is_real_name,
    list_imaginary_names,
    parse_setting,
)
from eprsteer.formats.layouts import (
    arrange_matrices,
    has_imaginary,
    has_states,
    join_parts,
    list_array_layouts,
    read_kets,
)
from eprsteer.formats.numbers import parse_quantity
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.settings import stack_outcome_columns
from eprsteer.formats.sheets import interpret_sheet
from eprsteer.formats.tree import PICKLED, is_numeric_array

_MIN_SHEET_NUMBERS = 15  # a sheet with fewer holds notes, unless it is the only one
ERROR_NAME = re.compile("err|unc(?!t)|std|sigma", re.IGNORECASE)


def join_imaginary(real: Matrices, imaginary: Any) -> Matrices:
    if not isinstance(imaginary, Matrices) or (imaginary.rho.real.any() and imaginary.rho.imag.any()):
        raise InputError("the imaginary parts must be matrices of real numbers")
    if len(imaginary.rho) != len(real.rho):
        raise InputError(f"it holds {len(imaginary.rho)} imaginary parts for {len(real.rho)} real parts")
    errors = [part.errors for part in (real, imaginary) if part.errors is not None]
    rho = join_parts(real.rho, imaginary.rho.real + imaginary.rho.imag)
    return replace(real, rho=rho, errors=np.max(errors, axis=0) if errors else None)


def _list_numbers(value: Any) -> Any:
    if isinstance(value, Sheet):
        return np.array([x for row in value.rows for x in row.values if x is not None])
    return np.ravel(value) if is_numeric_array(value) or type(value) in (int, float) else np.empty(0)


@dataclass
class Variables:
    """The leaves of a document, and the names of those that were used."""

    values: dict[str, Any]
    state_axis: str | None = None
    order: Literal["C", "F"] = "C"
    used: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.arrays = {name: value for name, value in self.values.items() if is_numeric_array(value)}
        self.sheets = {name: value for name, value in self.values.items() if isinstance(value, Sheet)}
        self.partners: dict[str, str] = {}  # the imaginary part of each real one
        by_lowercase = {name.lower(): name for name in self.values}
        for name in [*self.arrays, *self.sheets]:
            partners = [*list_imaginary_names(name), re.sub(r"(?<![a-z])r$", "i", name)]
            for other in {by_lowercase.get(partner.lower(), name) for partner in partners} - {name}:
                self.partners[name] = other
                real, imaginary = self.arrays.get(name), self.arrays.get(other)
                if (
                    real is not None
                    and imaginary is not None
                    and real.shape == imaginary.shape
                    and not has_imaginary(real)
                ):
                    self.arrays[name] = join_parts(real, imaginary.real + imaginary.imag)

    def use(self, name: str) -> Any:
        self.used.append(name)
        return self.values.get(name)

    def list_unused(self) -> list[str]:
        return [name for name in self.values if name not in self.used]

    def describe(self, name: str) -> str:
        if name in self.sheets:
            return f"{name or 'a column'} ({'a hidden sheet' if self.sheets[name].is_hidden else 'a table'})"
        return f"{name} {self.arrays[name].shape}" if name in self.arrays else name

    def _rank(self, name: str, prefers_arrays: bool) -> int:
        """Return 0 for a variable that plainly holds states or measurements, and more for a less likely one."""
        if sheet := self.sheets.get(name):
            count = sum(parse_quantity(x).value is not None for row in sheet.rows[:200] for x in row.cells)
            is_plain = count >= _MIN_SHEET_NUMBERS and not sheet.is_fallback
            return int(prefers_arrays) if is_plain else 4 if count else 6
        array = self.arrays[name]
        layouts = list_array_layouts(array, self.state_axis, self.order)
        if any(map(has_states, layouts)) or is_kwiat_array(array):
            return 0
        if layouts and array.ndim > 1:  # a damaged state must not give way to an intact target
            return 2 if ERROR_NAME.search(name) or np.isfinite(array).all() else 0
        return 3 if read_kets(array) else 4 if layouts else 5

    def select(self, prefers_arrays: bool, has_column: bool) -> str:
        """Return the name of the only variable that could hold the states. A hidden sheet is never one."""
        names = [name for name, sheet in self.sheets.items() if not sheet.is_hidden]
        names += [] if has_column and names else self.arrays
        names = [name for name in names if name not in self.partners.values()]
        if len(names) == len(self.values) == 1:
            return names[0]
        for name, value in self.values.items():
            sizes = (
                [np.size(x) for x in value if is_numeric_array(x) and x.ndim == 1]
                if isinstance(value, list)
                else []
            )
            if len(sizes) == 4 and sizes.count(4) == 3:
                raise InputError(f"the rows of {name or 'the matrix'} have {sizes} entries; expected 4 each")
        ranks = {name: self._rank(name, prefers_arrays) for name in names}
        best = min(ranks.values(), default=6)
        if len(names := [name for name in names if ranks[name] == best]) == 1 and best < 6:
            return names[0]
        if best < 5:
            listed = format_list(list(map(self.describe, names)))
            raise InputError(
                f"several variables could hold the states: {listed}. Choose one with --variable; "
                "if two are a real and an imaginary part, name them rho_real and rho_imag instead"
            )
        if any(value is PICKLED for value in self.values.values()):
            raise InputError("it holds pickled objects, which are never loaded; save an array of numbers")
        listed = format_list([self.describe(name) for name in self.values if name]) or "no numeric array"
        raise InputError(f"no variable holds 4×4 matrices, a ket or counts with basis names; found {listed}")

    def _read_kwiat(self, name: str, options: ReadOptions) -> CountTable | None:
        intensity = name.rpartition(".")[0] + "." * ("." in name) + "intensity"
        if not (table := find_kwiat_table(self.sheets[name], self.values.get(intensity))):
            return None
        self.use(intensity)
        counts = read_counts(stack_outcome_columns(table), options).add_notes(NOTE)
        for source, efficiencies in read_efficiencies(self.values).items():
            if counts.outcomes is not None:  # with one pair of detectors, its efficiency cancels
                self.use(source)
                exposure = counts.exposure * efficiencies[(counts.outcomes < 0) @ [2, 1]]
                counts = replace(counts, exposure=exposure).add_notes(
                    f"The exposure is multiplied by {source}."
                )
        return counts

    def read(self, name: str, options: ReadOptions) -> Contents:
        """Read one variable, with its imaginary part."""
        self.use(name)
        if name in self.arrays and is_kwiat_array(self.arrays[name]):
            rows = self.arrays.pop(name).tolist()
            self.sheets[name] = Sheet([make_row(k, row, "row") for k, row in enumerate(rows, start=1)])
        contents: Contents
        if name in self.sheets:
            if counts := self._read_kwiat(name, options):
                return counts
            if name == "tomo_input":
                raise InputError(
                    "its tomo_input is not of two qubits: that has at least 9 rows, each with the time, "
                    "2 or 4 singles, 1 or 4 coincidences and two kets"
                )
            contents = interpret_sheet(self.sheets[name], options)
        elif not (kets := read_kets(self.arrays[name])):
            layout = arrange_matrices(self.arrays[name], self.state_axis, self.order)
            contents = Matrices(layout.rho).add_notes(layout.note)
        else:
            contents = kets
        partner = self.partners.get(name) if isinstance(contents, Matrices) else None
        if partner and self.arrays.get(name, self.values[name]) is self.values[name]:
            assert isinstance(contents, Matrices)
            try:
                if contents.rho.imag.any() or partner not in self.arrays | self.sheets:
                    raise InputError(
                        f"both must be arrays of real numbers with the shape of {self.describe(name)}"
                    )
                contents = join_imaginary(contents, self.read(partner, options))
            except InputError as error:
                cause = f"{partner}, the imaginary part of {name}, must be complete, with no blank cell"
                raise InputError(f"{cause}: {error}") from error
        self.used += [partner] if partner else []
        return contents

    def attach_errors(self, matrices: Matrices, name: str) -> Matrices:
        """Add the errors of variables such as rho_err. Each state gets the largest of its entries' errors."""
        stem = re.sub("(?i)_?(real|re)$", "", name)
        named = [x for x in self.list_unused() if ERROR_NAME.search(x) and len(_list_numbers(self.values[x]))]
        array = self.arrays.get(name)
        congruent = [
            x for x in named if array is not None and x in self.arrays and self.arrays[x].shape == array.shape
        ]
        sheets = [x for x in named if x in self.sheets and len(_list_numbers(self.values[x])) >= 16]
        matches = [x for x in named if stem and stem in x and (x in congruent or not congruent)]
        if not (sources := matches or congruent or sheets):
            return matrices
        parts = [np.maximum(abs(x.real), abs(x.imag)) for x in map(_list_numbers, map(self.use, sources))]
        errors = np.full(len(matrices.rho), float(np.max([part.max() for part in parts])))
        if not np.isfinite(errors).all():
            raise InputError(f"the errors in {', '.join(sources)} are not finite")
        if array is not None and congruent:
            largest = np.max(parts, axis=0).reshape(array.shape)
            layouts = list_array_layouts(largest, self.state_axis, self.order)
            same = [
                x.rho
                for x in layouts
                if x.rho.shape == matrices.rho.shape and x.note == "".join(matrices.notes)
            ]
            errors = np.abs(same[0]).max(axis=(1, 2)) if len(same) == 1 else errors
        errors = errors if matrices.errors is None else np.maximum(errors, matrices.errors)
        is_loose = not (matches and congruent) and matrices.errors is None
        matrices = replace(matrices, errors=errors, errors_are_loose=is_loose)
        return matrices.add_notes(f"The errors are in {', '.join(sources)}.")

    def _could_be_imaginary(self, name: str, other: str) -> bool:
        """Whether `other` could hold the imaginary parts of `name`, by its name or by its content."""
        numbers = _list_numbers(self.values[other])
        is_large = len(numbers) >= 6  # a triangle
        sheet = self.sheets.get(other)
        if is_imaginary_name(other.rpartition(".")[2]) and (is_large or sheet or is_real_name(name)):
            return other not in self.partners.values()
        if sheet:
            cells = (cell for row in sheet.rows for cell in zip(row.cells, row.values, strict=True))
            has_text = any(text and value is None and not parse_setting(text) for text, value in cells)
            # Blank cells may hide the shape of an antisymmetric matrix, but its entries still cancel in pairs.
            is_antisymmetric = 0 < np.abs(numbers).max(initial=0) <= 0.5 and np.allclose(
                np.sort(numbers), np.sort(-numbers), rtol=0.01
            )
            return bool(is_antisymmetric or (is_large and not has_text and not sheet.is_hidden))
        if other not in self.arrays or self.arrays[other].shape != np.shape(self.arrays.get(name, 0)):
            return False
        layouts = list_array_layouts(self.arrays[other], self.state_axis, self.order)
        return any(rho.any() and np.allclose(rho, -rho.mT, rtol=0.01) for rho, _ in layouts)

    def validate_beside_matrices(
        self, matrices: Matrices, name: str, is_selected: bool, has_imaginary_file: bool
    ) -> None:
        """Refuse to ignore another basis order or, unless `name` was selected, imaginary parts or a damaged item."""
        is_real = not is_selected and name not in self.partners and not has_imaginary(matrices.rho)
        for other in self.list_unused():
            value = self.values[other]
            if is_real and self._could_be_imaginary(name, other):
                raise InputError(
                    f"{other} looks like the imaginary part of {name}; if so, name them rho_real and rho_imag, "
                    f"with no blank cells. If not, give --variable {name}"
                )
            is_sibling = name.endswith("]") and other.partition("[")[0] == name.partition("[")[0]
            if is_sibling and not is_selected and (isinstance(value, list) or len(_list_numbers(value)) >= 4):
                raise InputError(
                    f"{other} is not a 4×4 matrix like {name}; give --variable '{name}' to omit it"
                )
            lists = [x for x in [value, *value] if isinstance(x, list)] if isinstance(value, list) else []
            for basis in (x for x in lists if sorted(map(str, x[:5])) == PRODUCT_BASIS != x):
                raise InputError(
                    f"it lists the basis {', '.join(basis)}; save the matrix in the order HH, HV, VH, VV"
                )
        if is_real and not has_imaginary_file and is_real_name(name.rpartition(".")[2]):
            raise InputError(
                f"{name} is named as a real part, and the imaginary part is missing. Add it as "
                f"{list_imaginary_names(name)[0]}; if the matrix is real, give --variable '{name}'"
            )

    def validate_beside_counts(self, counts: CountTable) -> None:
        """Refuse to ignore times that vary, if the counts are taken to have equal exposure."""
        for other in self.list_unused() if counts.outcomes is None and np.ptp(counts.exposure) == 0 else []:
            value = self.values[other]
            times = _list_numbers(value)
            is_timing = (
                is_exposure_name(other) and "stamp" not in other and not getattr(value, "is_hidden", False)
            )
            if is_timing and len(times) >= 9 and len(set(times)) > 1:
                raise InputError(
                    f"{self.describe(other)} might hold the exposures; if so, give each count its time in the same "
                    "table. If all counts had equal exposure, give --exposure equal"
                )
