"""Counts whose bit strings include classical bits other than the two that the tomography measured."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from eprsteer.errors import InputError
from eprsteer.formats.labels import is_pauli, parse_label
from eprsteer.formats.numbers import parse_number

_BIT_STRING = re.compile(r"0x[\da-f]{1,16}|[01][01 ]{0,62}[01]")


def select_measured_bits(keys: Iterable[str], clbits: Any = None) -> tuple[dict[str, str], str] | None:
    """Map bit strings to the bits `clbits`, or else to the only two that vary, and return a note as well.

    Return None if `keys` are not bit strings, or have no other bits. As in Qiskit, bit 0 is the last.
    """
    if not all(map(_BIT_STRING.fullmatch, keys := set(keys))):
        return None
    values = {key: int(key.replace(" ", ""), 16 if "x" in key else 2) for key in keys}
    if max(values.values(), default=0) < 4 and clbits in (None, [0, 1]):
        return None
    bits = clbits or [k for k in range(64) if len({value >> k & 1 for value in values.values()}) > 1]
    if len(bits) != 2 or not set(bits) <= set(range(64)):
        raise InputError(
            f"bit strings such as {max(keys)!r} use the classical bits {bits}, and tomography of two qubits needs "
            "two. Sum over the other bits or registers, or keep the shots with one value of them"
        )
    bits = list(map(int, bits))
    handling = "summed over" if clbits else "constant"
    note = (
        f"The outcomes are classical bits {bits[1]} and {bits[0]}; the other bits are {handling} and ignored."
    )
    return {key: f"{value >> bits[1] & 1}{value >> bits[0] & 1}" for key, value in values.items()}, note


def _is_array(node: Any) -> bool:
    while type(node) is list and node:
        node = node[0]
    return isinstance(node, (int, float, complex))


def _find_histograms(node: Any, clbits: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield each dict from bit strings to numbers, with the `clbits` of Qiskit Experiments' metadata."""
    if isinstance(node, dict) and ("metadata" in node or "header" in node):
        match node:
            case {"metadata": {"clbits": list()} as metadata} | {
                "header": {"metadata": {"clbits": list()} as metadata}
            }:
                if metadata.get("cond_clbits"):
                    raise InputError(
                        "it is a conditional tomography (cond_clbits); save the counts of one condition"
                    )
                clbits = [parse_number(str(bit)) for bit in metadata["clbits"]]
    items = node.items() if isinstance(node, dict) else ()
    for key, shots in items:  # a basis may list its shots, as Qiskit's get_memory does
        if isinstance(shots, list) and len(shots) > 4 and is_pauli(parse_label(str(key))):
            tally = Counter(
                "".join(map(str, x)) if isinstance(x, list) else repr(x).strip("'") for x in shots
            )
            if all(map(_BIT_STRING.fullmatch, tally)) and isinstance(shots[0], list | str):
                node[key] = dict(tally)
    if items and all(
        _BIT_STRING.fullmatch(str(key)) and not isinstance(count, dict | list) for key, count in items
    ):
        yield node, clbits
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        if isinstance(child, dict) or (isinstance(child, list) and not _is_array(child)):
            yield from _find_histograms(child, clbits)


def _parse_count(key: str, count: Any) -> float:
    if not isinstance(value := parse_number(str(count)), float) or not 0 <= value < math.inf:
        raise InputError(f"expected a count for the bit string {key!r}, found {str(count)[:40]!r}")
    return value


def marginalize_registers(tree: Any) -> list[str]:
    """Reduce the histograms in `tree` to two bits, in place. Return notes on the bits that were ignored."""
    groups: dict[str, list[tuple[dict[str, Any], Any]]] = {}
    for histogram, clbits in _find_histograms(tree, None):
        groups.setdefault(str(clbits), []).append((histogram, clbits))
    notes = []
    for group in groups.values():
        keys = {key for histogram, _ in group for key in histogram}
        # One histogram is no tomography. It may be metadata, such as a readout calibration.
        if (len(group) > 1 or group[0][1]) and (selection := select_measured_bits(keys, group[0][1])):
            notes.append(selection[1])
            for histogram, _ in group:
                marginal = dict.fromkeys(("00", "01", "10", "11"), 0.0)
                for key in list(histogram):
                    marginal[selection[0][key]] += _parse_count(key, histogram.pop(key))
                histogram |= marginal
    return notes
