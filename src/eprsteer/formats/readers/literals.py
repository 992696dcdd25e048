"""JSON, and dicts as Python prints them. They are parsed, never executed."""

import ast
import base64
import io
import json
import re
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.labels import parse_label
from eprsteer.formats.limits import MAX_PRINTED_BYTES, MAX_TEXT_BYTES, validate_size
from eprsteer.formats.readers.printed import find_bracket_spans, list_outside_lines, strip_comments
from eprsteer.formats.registry import Document
from eprsteer.formats.tree import make_unique_dict

# A dict's first key, or a list that starts with a label, a header, or a row with either.
_START = re.compile(r"""\{\s*+(?:["'][^"'\n]*+["']|\([^()]*+\)|\d++)\s*+:|^\s*+\[\s*+[\[(]\s*+["']""")
_PART_NAMES = [("real", "imag"), ("re", "im"), ("real", "imaginary"), ("r", "i")]


def _decode_qiskit(kind: Any, value: Any) -> Any:
    """Decode {"__type__": kind, "__value__": value}, as the encoders of Qiskit Experiments and Runtime write it."""
    if kind == "b64encoded" or (kind == "ndarray" and isinstance(value, str)):
        encoded, is_compressed = (
            (value, True) if kind == "ndarray" else (value["encoded"], value["compressed"])
        )
        value = base64.b64decode(encoded)
        if is_compressed:
            value = zlib.decompressobj().decompress(value, MAX_TEXT_BYTES + 1)
            validate_size(len(value), MAX_TEXT_BYTES)
    if kind == "ndarray" and isinstance(value, bytes):
        return np.lib.format.read_array(io.BytesIO(value))
    return complex(*value) if kind == "complex" else value


def _convert_object(pairs: list[tuple[str, Any]]) -> Any:
    """Convert a JSON object to a dict, a complex number or an array."""
    fields = make_unique_dict(pairs)
    if "__type__" in fields and "__value__" in fields:
        return _decode_qiskit(fields["__type__"], fields["__value__"])
    if len(fields) == 2 and all(type(value) in (int, float) for value in fields.values()):
        parts = {key.lower(): value for key, value in pairs}
        return next((complex(parts[a], parts[b]) for a, b in _PART_NAMES if set(parts) == {a, b}), fields)
    return fields


def _convert_expression(node: ast.expr) -> Any:
    """Convert a printed expression. A call such as Counter({...}) or array([...]) stands for its argument."""
    if isinstance(node, ast.Call) and len(node.args) == 1:
        return _convert_expression(node.args[0])
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_convert_expression, node.elts))
    if isinstance(node, ast.Dict):
        keys = ("".join(map(str, np.ravel(_convert_expression(key)))) for key in node.keys if key)
        return _convert_object(list(zip(keys, map(_convert_expression, node.values), strict=True)))
    return (
        json.loads(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
    )  # null, true or false


def _parse_value(text: str, line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_convert_object)
    except json.JSONDecodeError as error:
        validate_size(len(text), MAX_PRINTED_BYTES)
        with suppress(SyntaxError, ValueError, TypeError, MemoryError):
            return _convert_expression(ast.parse(text, mode="eval").body)
        cause = f"it is neither JSON nor a printed dict ({error.msg})"
        raise InputError(f"line {line + error.lineno - 1}: {cause}") from error


def parse_literals(text: str) -> Document | None:
    """Parse the dicts in a text. Return None if it has none, or only a small one that is a title.

    Several become a dict by the labels that precede them, or else a list.
    """
    text, comments = strip_comments(text, "#|//")
    if not _START.search(text):
        return None
    ignored = [f"line {line} (a comment)" for line, _ in comments]
    with suppress(json.JSONDecodeError):
        return Document(
            json.loads(text, object_pairs_hook=_convert_object), state_axis="first", ignored=ignored
        )
    spans = [
        (line, start, end) for line, start, end in find_bracket_spans(text) if _START.search(text[start:end])
    ]
    outside = list_outside_lines(text, [span[1:] for span in spans])
    inside = "".join(text[start:end] for _, start, end in spans)
    if not spans or (outside and len(re.findall(r"[\d.]+", inside[:100_000])) < 15):
        return None
    labels, values, previous_end = [], [], 0
    for line, start, end in spans:
        prefix = re.sub(r"\w+\($", "", text[previous_end:start].rpartition("\n")[2][-200:])
        labels.append("".join(filter(parse_label, re.split(r"[\s:=]+", prefix))))
        values.append(_parse_value(text[start:end], line))
        previous_end = end
    data = values[0] if len(values) == 1 else values
    if len(values) > 1 and all(labels):
        data = make_unique_dict(list(zip(labels, values, strict=True)))
    value_lines = {line for line, _, _ in spans}
    for line, part in outside:
        if re.search(r"\d['\"] ?: ?\d", part):
            raise InputError(f"line {line}: expected a dict like the others, found {part[:40]!r}")
        if line not in value_lines:
            ignored.append(f"line {line} ({part[:30]!r})")
    return Document(data, state_axis="first", ignored=ignored)
