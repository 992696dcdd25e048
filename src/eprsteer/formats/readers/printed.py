"""Arrays that a program printed in brackets, and matrices and tables in LaTeX."""

import math
import re
from collections.abc import Iterator

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.cells import Row, Sheet, make_comment, make_row
from eprsteer.formats.numbers import parse_error, parse_number, split_at_spaces
from eprsteer.formats.readers.delimited import split_row
from eprsteer.states.rounding import compute_last_digit_error

# What QuTiP, Qiskit, NumPy and Julia print about an array.
_METADATA = re.compile(r"\b(?:dims|shape) ?= ?[\[(][\[\]()\d, ]*|\bdtype=[\w.']+|\[:, :[\d, ]*\]")
_INNERMOST = re.compile(r"[\[{]([^\[\]{}]*+)[\]}]")

LATEX_ENVIRONMENT = re.compile(
    r"\\begin\{(\w*matrix\*?|array|tabular)\}(?:\[\w\]|\{(?:[lcrS|@* ]|\{\w*\})*\})*"
)
_LATEX_REPLACEMENTS = [
    (r"\\(?:left|right|[bB]igg?[lr]?)(?:\\?[(){}\[\].|]|\b)|\\(?:hline|\w+rule|q?quad|displaystyle)", ""),
    (r"\\[hv]?phantom\{[^{}]*\}|\\[,;:! ]|[$~]", ""),
    (r"\\(?:math\w+|text\w*|num|ket)\{([^{}]*)\}|\{\\rm ([^{}]*)\}", r"\1\2"),
    (r"\\imath|\\ii?\b", "i"),
    (r"\\pm", "±"),
    (r"\\%", "%"),
    (r"\{,\}", "."),
    (r" *\\(?:times|cdot) *10\^\{?([+-]?\d+)\}?", r"e\1"),
]
_BEFORE_FACTOR = re.compile(r"=|\\approx|\\simeq|\$|\\\[|\\begin\{\w+\*?\}|\n\s*\n")
_ROOT = re.compile(r"(\d{0,9}) ?(i?) ?\\sqrt ?(?:\{(\d{1,9})\}|(\d))")
_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{([^{}]*)\}|(\w)) ?(?:\{([^{}]*)\}|(\w))")
_MAX_LATEX_CELL = 1000  # characters


def find_bracket_spans(text: str) -> Iterator[tuple[int, int, int]]:
    """Yield the line, start and end of each outermost pair of brackets."""
    depth, start, line = 0, 0, 1
    for bracket in re.finditer(r"[\[\]{}]", text):
        if bracket[0] in "[{":
            if not depth:
                line, start = line + text.count("\n", start, bracket.start()), bracket.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield line, start, bracket.end()
    if depth:
        raise InputError(f"line {line}: a bracket is never closed; is the file truncated?")


def list_outside_lines(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, str]]:
    """Return the numbered lines that still hold text, other than a call such as "array(", without `spans`."""
    parts, previous_end = [], 0
    for start, end in spans:
        parts += [text[previous_end:start], " " + "\n" * text.count("\n", start, end)]
        previous_end = end
    lines = enumerate("".join([*parts, text[previous_end:]]).split("\n"), start=1)
    return [(line, part.strip()) for line, part in lines if re.search(r"\w", re.sub(r"\b\w++\(", "", part))]


def strip_comments(text: str, markers: str) -> tuple[str, list[tuple[int, str]]]:
    """Blank the lines that start with one of `markers`, a pattern. Return them as well, with their numbers."""
    comments, line, position = [], 1, 0
    pattern = re.compile(rf"^[ \t]*+(?:{markers}).*", re.MULTILINE)
    for match in pattern.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        comments.append((line, match[0]))
    return pattern.sub("", text) if comments else text, comments


def _split_group(line: int, group: str, is_nested: bool) -> list[Row]:
    """Split the text between one innermost pair of brackets."""
    delimiter = "," if "," in group else " "
    parts = [
        (line + offset, part.strip(" \t,"))
        for offset, text in enumerate(group.split("\n"))
        for part in text.split(";")
        if part.strip(" \t,")
    ]
    if ";" not in group and len(parts) > 1:
        cells = parts[0][1].split(",") if delimiter == "," else split_at_spaces(parts[0][1])
        if is_nested or len(cells) != 4 or "," in group[-2:]:
            parts = [(line, group.replace("\n", " ").strip(" \t,"))]  # one wrapped row
    return [split_row(number, part, delimiter) for number, part in parts]


def split_bracketed(text: str, first_line: int = 1) -> Sheet | None:
    """Return the rows of all arrays in brackets, or None if the brackets hold only text, as in a header."""
    vector_types = set(re.findall(r"type ?= ?'?(bra|ket)\b", text))
    text, comments = strip_comments(_METADATA.sub("", text), "#|%")
    rows, spans = [], []
    for line, start, end in find_bracket_spans(text):
        block_rows, position = [], start
        for group in _INNERMOST.finditer(text, start, end):
            line, position = line + text.count("\n", position, group.start()), group.start()
            block_rows += _split_group(line + first_line - 1, group[1], is_nested=position > start)
        if any(row.number_count >= max(2 - (len(block_rows) >= 4), len(row.cells) / 2) for row in block_rows):
            if re.search(r"\d|\.\.\.|…", _INNERMOST.sub("", text[start:end])):
                raise block_rows[0].make_error(
                    "the array is abbreviated or has stray entries; save all of it"
                )
            rows += block_rows
            spans.append((start, end))
    if not rows:
        return None
    if len(vector_types) > 1:
        raise InputError("it mixes bras and kets; save all the vectors as kets")
    for line, outside in sorted(list_outside_lines(text, spans) + comments):
        for row in (split_row(line, outside, delimiter) for delimiter in ", "):
            if row.number_count >= max(4, len(row.cells) - 1):
                raise row.make_error("these numbers are outside the brackets that hold the other matrices")
        rows.append(make_comment(line, [outside]))
    return Sheet(rows, is_bra="bra" in vector_types)


def _format_fraction(match: re.Match[str]) -> str:
    numerator, denominator = (match[1] or match[2] or "").strip(), (match[3] or match[4] or "").strip()
    # A sum keeps its parentheses, so that it fails to parse rather than changing its value.
    return f"({numerator})/{denominator}" if re.search(r".[+-]", numerator) else f"{numerator}/{denominator}"


def _strip_latex(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > _MAX_LATEX_CELL:
        return text
    for pattern, replacement in _LATEX_REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    text = _ROOT.sub(lambda root: f"{int(root[1] or 1) * math.sqrt(int(root[3] or root[4]))}{root[2]}", text)
    text = re.sub(r"\\rangle|\\langle|[{}]", "", _FRACTION.sub(_format_fraction, text))
    return re.sub(r"(?:^|(?<=[+-]))\s*i\s*$", "1i", " ".join(text.split()))


def _parse_factor(prefix: str) -> float:
    """Parse the number before a matrix, as in "ρ = 1/2 (". That of "- i (" is −1: a block of imaginary parts."""
    text = _strip_latex(_BEFORE_FACTOR.split(prefix)[-1]).strip(" ()[]")
    factor = parse_number(text + "1" * text.endswith(("+", "-")))
    return 1 if factor is None or not np.isfinite(factor) else factor.real or factor.imag


def _scale_row(row: Row, factor: float) -> Row:
    errors = [parse_error(cell) * abs(factor) for cell in row.cells[: row.width]]
    return make_row(row.line, [f"{row.get_number(k) * factor}±{error}" for k, error in enumerate(errors)])


def split_latex(text: str) -> Sheet:
    text = re.sub(r"(?<!\\)%.*", "", text)
    sheet, spans, end, line = Sheet([]), [], 0, 1
    while begin := LATEX_ENVIRONMENT.search(text, end):
        factor = _parse_factor(text[end : begin.start()][-200:])
        line += text.count("\n", end, begin.end())
        if (body_end := text.find(closer := f"\\end{{{begin[1]}}}", begin.end())) < 0:
            raise InputError(f"line {line}: the {begin[1]} is never closed; is the file truncated?")
        rows, end = [], body_end + len(closer)
        for part in re.split(r"\\\\(?:\[[^\]\n]{0,20}\])?|\\cr\b", text[begin.end() : body_end]):
            offset = part.count("\n", 0, len(part) - len(part.lstrip()))
            if (row := make_row(line + offset, map(_strip_latex, part.split("&")))).width:
                rows.append(row)
            line += part.count("\n")
        if factor != 1 and rows:
            values = np.array([row.get_number(k) for row in rows for k in range(row.width)])
            if abs(factor) != 1 and (values != values.round()).any():
                sheet.rounding = max(sheet.rounding, abs(factor) * compute_last_digit_error(values[None])[0])
            rows = [_scale_row(row, factor) for row in rows]
        sheet.rows += rows
        spans.append((begin.start(), end))
    sheet.rows += [make_comment(line, [outside]) for line, outside in list_outside_lines(text, spans)]
    return sheet
