"""Tables of Pauli means."""

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.contents import MeanTable
from eprsteer.formats.counts import COUNTS, THEORY
from eprsteer.formats.exposure import SHOTS
from eprsteer.formats.labels import PAULI_PRODUCTS
from eprsteer.formats.settings import join_labels
from eprsteer.formats.table import Column, Table

_MEANS = (
    "(measured)?(expectation|mean|exp|average|avg)(val|value)?s?|(measured)?values?"
    "|measured|observed|experiment(al)?|result|data|estimate|ev"
)
_MAX_MEAN = 1.5  # readout correction can push a mean past 1


def _read_products(columns: list[Column]) -> tuple[list[str], str]:
    """Return each row's two letters, and a note. Of numbered qubits (X0Z1), the lower is on the right."""
    labels = join_labels(columns)
    for column in columns:
        column.read_texts()
    factors = [{int(part[1:]): part[0] for part in label if part[1:]} for label in labels]
    qubits = sorted({qubit for product in factors for qubit in product}, reverse=True)
    if len(qubits) != 2:
        return list(map("".join, labels)), ""
    names = [
        "".join([product.get(qubit, "I") for qubit in qubits] if product else label)
        for label, product in zip(labels, factors, strict=True)
    ]
    return names, f"Qubit {qubits[0]} is the file's left factor and qubit {qubits[1]} its right."


def _select_columns(table: Table, variable: str | None) -> tuple[Column, Column | None]:
    """Return the columns of the means and of their standard errors."""
    is_unnamed_pair = table.numeric == table.find("") and len(table.numeric) == 2  # a mean, then its error
    others = table.find_errors() + table.find(f"{THEORY}|{SHOTS}|var(iance)?")
    mean_columns = table.find(_MEANS) or [
        c for c in table.numeric[: 1 if is_unnamed_pair else None] if c not in others
    ]
    if not variable and len(mean_columns) != 1:
        raise InputError(
            f"cannot tell which column holds the means: {table.describe()}. Choose with --variable"
        )
    mean = table.select(variable, "--variable") if variable else mean_columns[0]
    unnamed = [column for column in table.find("") if column.number == mean.number + 1]
    fallback = table.find_errors() + unnamed if unnamed or len(table.find_errors()) == 1 else []
    return mean, table.find_error_of(mean) or next(iter(fallback), None)


def read_means(table: Table, label_columns: list[Column], variable: str | None) -> MeanTable:
    names, qubit_note = _read_products(label_columns)
    if not any("I" in name for name in names) and (table.find(COUNTS) or len(table.numeric) >= 4):
        raise InputError(
            f"these look like counts of {len(set(names))} Pauli bases whose outcomes have no names; give a column "
            "named outcome, or four named 00, 01, 10 and 11, with Alice's bit first"
        )
    table.validate_unique(names)
    if missing := [product for product in PAULI_PRODUCTS if product not in names]:
        raise InputError(
            f"too few Pauli means: all 15 of two qubits are needed, and {', '.join(missing)} are missing"
        )
    if len(names) > 15 + ("II" in names):
        raise InputError("there are more Pauli means than the 15 of two qubits; give each once")
    mean, error = _select_columns(table, variable)
    if "II" in names:
        mean.take([names.index("II")]).read_reals("the mean of II", 0.99, 1.01)
    order = [names.index(product) for product in PAULI_PRODUCTS]
    means = mean.take(order).read_reals("a Pauli mean", -_MAX_MEAN, _MAX_MEAN)
    errors = (
        error.take(order).read_reals("a standard error", 0, 2)
        if error
        else mean.take(order).read_inline_errors()
    )
    origin = f"from {error.origin}" if error else "as written"
    # The usual formula gives an error of 0 only if all shots agree.
    lacks_errors = errors is None or not errors.any() or not np.all((errors > 0) | (np.abs(means) >= 1))
    shots = None
    for column in table.find(SHOTS)[: int(lacks_errors)]:
        shots, origin = (
            column.take(order).read_reals("a number of shots", 1),
            f"from the shots in {column.origin}",
        )
    with_errors = f", with independent standard errors {origin}" * (errors is not None or shots is not None)
    return MeanTable(means, errors, shots, lacks_errors=lacks_errors and shots is None).add_notes(
        f"Pauli means from {mean.origin}{with_errors}.", qubit_note
    )
