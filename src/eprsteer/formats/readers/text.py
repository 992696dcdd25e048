"""The reader of text files, which selects the syntax by the content."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.limits import MAX_LINES, MAX_TEXT_BYTES
from eprsteer.formats.readers.delimited import decode_text, split_table
from eprsteer.formats.readers.literals import parse_literals
from eprsteer.formats.readers.printed import (
    LATEX_ENVIRONMENT,
    find_bracket_spans,
    split_bracketed,
    split_latex,
    strip_comments,
)
from eprsteer.formats.registry import Document, register_reader

_ASSIGNMENT = re.compile(r"(?:^|;)[ \t]*+([\w.\[\]'\"]++)[ \t]*+=", re.MULTILINE)
_LIST_IN_CELL = re.compile(r'^[^\[{\n]*[\w"][,;\t] ?"?\[[^\[\]\n]*+\]', re.MULTILINE)


def _parse_kwiat_script(text: str) -> dict[str, Any]:
    """Return the variables that KwiatLab's Python or MATLAB input assigns. Its settings stay text."""
    text, _ = strip_comments(text, "#|%")
    matches = list(_ASSIGNMENT.finditer(text))
    ends = [match.start() for match in matches[1:]] + [len(text)]
    spans = {match[1]: (match.end(), end) for match, end in zip(matches, ends, strict=True)}
    variables: dict[str, Any] = {name: text[start:end] for name, (start, end) in spans.items()}
    for name in {"tomo_input", "intensity"} & set(spans):
        line, start, end = next(find_bracket_spans(variables[name]), (0, 0, 0))
        variables[name] = split_bracketed(
            variables[name][start:end], line + text.count("\n", 0, spans[name][0])
        )
    if sheet := variables.get("intensity"):
        variables["intensity"] = np.array([row.get_number(k) for row in sheet.rows for k in range(row.width)])
    return variables


def _count_lines(data: bytes) -> int:
    """Count the lines. Chunks that fit the CPU cache make this several times as fast as `bytes.count`."""
    chunks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**18 + 1)
    return sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks) + (not data.endswith(b"\n"))


@register_reader("", ".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".tex", max_bytes=MAX_TEXT_BYTES)
def read_text(path: Path) -> Any:
    data = path.read_bytes()
    if b"\0" in data:
        raise InputError(
            "it is not UTF-8 text (it holds a NUL byte), and its suffix is not .npy, .npz, .mat, .h5, .xlsx or "
            ".nc; save it as one of these"
        )
    if not data or data.isspace():
        raise InputError("it is empty")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (line_count := _count_lines(data)) > MAX_LINES:
        raise InputError(f"it has {line_count} lines and the limit is {MAX_LINES}: save the states as .npy")
    if b"[" in data or b"{" in data:
        text = decode_text(data)
        if re.search(r"^[ \t]*+tomo_input[ \t]*+=", text, re.MULTILINE):
            return Document(_parse_kwiat_script(text))
        if document := parse_literals(text):
            return document
        if LATEX_ENVIRONMENT.search(text):
            return split_latex(text)
        has_list_cells = text.lstrip()[:1] not in "[{" and len(_LIST_IN_CELL.findall(text[:100_000])) >= 9
        if not has_list_cells and (sheet := split_bracketed(text)):
            return sheet
    return split_table(data, line_count)
