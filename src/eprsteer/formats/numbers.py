"""One real or complex number, as NumPy, MATLAB, Julia, Mathematica or a spreadsheet writes it."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "h": 3600}
SECONDS |= dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e-3)
SECONDS |= dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
SECONDS |= dict.fromkeys(["min", "mins", "minute", "minutes"], 60)
HERTZ = {"hz": 1, "cps": 1, "khz": 1e3, "kcps": 1e3, "mhz": 1e6}

UNITS = "|".join([*SECONDS, *HERTZ, "%", "°", "deg", "degrees", "rad", "radians"])
_QUANTITY = re.compile(rf"(.*[\d.]) ?({UNITS})\.?")
_REAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_SAMPLES = re.compile(
    rf"\[ *+(?>{_REAL})(?:[,; ]++(?>{_REAL}))*+ *\]"
    rf"|\((?>{_REAL})(?:, *+(?>{_REAL})){{2,}}+\)"  # a pair could be a complex number
    # Without brackets, a comma or a space before three digits could be a thousands separator.
    rf"|(?!\d{{1,3}}(?:[, ]\d{{3}}){{1,3}}(?:[.,]\d+)?$)(?>{_REAL})(?:([,;| ]) *+(?>{_REAL}))(?:\1 *+(?>{_REAL}))++"
)
_UNIT = r"(?:im|i|j)"
# 0.5, 0.5im, 0.5*I, 1/2, I/2, 3 I/8, 1//2*im
_TERM = re.compile(rf"([+-]?)({_REAL})?(?: ?\*?({_UNIT}))?(?://?({_REAL}))?(?: ?\*?({_UNIT}))?")
_MISSING = re.compile(r"n/?a|null|none|missing|indeterminate|#n/a|#[a-z/0]+[!?]")
_REPLACEMENTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"`[\d.]*", ""),  # Mathematica's precision mark
        (r"\*\^| ?[*×] ?10\^|(?<=\d)d(?=[+-]\d)", "e"),
        (r" ?([*+-]) ?", r"\1"),
        (rf"(?<![^+-])i[ *]?({_REAL})", r"\1i"),  # i0.3
        (r"\+-", "-"),
        (r"\(([^()+-]*i)\)", r"\1"),  # (3 I)/8
        (r"\(([^()+-]*/[^()+-]*)\)", r"\1"),  # −(1/2), but not an accountant's (0.5)
        (r"^\( ?(.*[ijm]) ?\)$", r"\1"),
    ]
]
# 0.42 ± 0.03, and 0.42(3). In "+-0.03j", which old versions of savetxt write, the sign is a minus.
_ERROR = re.compile(rf" ?(?:±|\+/-|\+-(?!{_REAL}[ij])) ?({_REAL})|(?<=\d)\((\d+)\)")
_COMMON_EXPONENT = re.compile(r"\(([^()]*?) ?(?:±|\+/-) ?([^()]*)\)(e[+-]?\d+)")  # (4.2 ± 0.3)e-01
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # to ASCII
_MAX_CELL_LENGTH = 200  # characters; this bounds the time that the patterns take

_SPACE_INSIDE = re.compile(r"(?<=[+(-]) | (?=[+-] |[+]- |\)|\*? ?(?:I|im)\b)")
_PADDED = re.compile(rf"(?<=[\d.]) (?=\+?[+-]{_REAL}[ij]\b)")


def _parse_term(text: str) -> complex | None:
    match = _TERM.fullmatch(text)
    if not match:
        return None
    sign, numerator, unit, denominator, late_unit = match.groups()
    if (unit and late_unit) or not (numerator or (unit and denominator)):
        return None
    divisor = float(denominator or 1)
    value = float(sign + (numerator or "1")) / divisor if divisor else math.nan
    return complex(0, value) if unit or late_unit else value


def _normalize_cell(cell: str) -> str:
    text = cell.translate(_FULL_WIDTH)
    text = re.sub(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)", "", text)  # a typesetter's space in 12 345
    text = re.sub(r"(?<=\d),(?=\d)", ".", " ".join(text.lower().split()))
    return _COMMON_EXPONENT.sub(r"\1\3±\2\3", text)


def parse_error(cell: str) -> float:
    """Return the largest error in a cell such as "0.42 ± 0.03" or "0.42(3)", or 0."""
    text, errors = _normalize_cell(cell[:_MAX_CELL_LENGTH]), [0.0]
    for match in _ERROR.finditer(text):
        decimals = re.search(r"(?:\.(\d*))?$", text[: match.start()])
        exponent = re.match(r"e[+-]?\d{1,3}", text[match.end() :])
        last_digit = float(f"1{exponent[0] if exponent else ''}") / 10 ** len(
            (decimals and decimals[1]) or ""
        )
        errors.append(float(match[1]) if match[1] else int(match[2]) * last_digit)
    return max(errors)


def parse_number(cell: str) -> complex | None:
    """Return a cell's value without its error: None for text, and NaN for a missing-data marker such as n/a."""
    if not cell or len(cell) > _MAX_CELL_LENGTH or "_" in cell:  # Python would read 1_0 as 10
        return None
    try:
        return complex(cell) if "j" in cell[2:] else float(cell)
    except ValueError:
        return _parse_notation(cell)


@lru_cache(4096)
def _parse_notation(cell: str) -> complex | None:
    text, errors = _ERROR.subn("", _normalize_cell(cell))
    if errors:
        text = re.sub(r"[()]|(?<=[ij])[ij]", "", re.sub(r"- ?\(-", "+", text))
    if text == "⋅":  # Julia's zero in a sparse or diagonal matrix
        return 0.0
    if _MISSING.fullmatch(text):
        return math.nan
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    first, *others = map(_parse_term, re.split(r"(?<=[^e])(?=[+-])", text))
    if not others or first is None:
        return first
    if len(others) > 1 or others[0] is None or first.imag or not isinstance(others[0], complex):
        return None
    return complex(first.real, others[0].imag)


@lru_cache(4096)
def normalize_value(cell: str) -> str:
    """Return a cell in one spelling, so that 1, +1 and 1.0 are equal, and so are X and x."""
    value = parse_number(cell)
    return cell.lower() if value is None or value != value else f"{value:z.15g}"


class Quantity(NamedTuple):
    value: complex | None
    unit: str = ""
    samples: tuple[float, ...] = ()  # if the cell lists repeated measurements; `value` is then their mean


@lru_cache(4096)
def parse_quantity(cell: str) -> Quantity:
    """Parse a number with an optional unit, such as "20 s", or a list such as "158;169;141" or "[158, 169]"."""
    if match := _QUANTITY.fullmatch(cell[:50].lower()):
        return Quantity(parse_number(match[1]), match[2])
    if (value := parse_number(cell)) is None and _SAMPLES.fullmatch(cell):
        samples = tuple(map(float, re.findall(_REAL, cell)))
        return Quantity(sum(samples) / len(samples), "", samples)
    return Quantity(value)


def split_at_spaces(text: str) -> list[str]:
    """Split a row at white space, except inside a complex number."""
    cells = text.split(maxsplit=10_000)
    if len(cells) > 10_000 or not re.search(r"[ijI]", text):
        return cells
    text = _SPACE_INSIDE.sub("", " ".join(cells))
    cells = text.split()
    # "0.5 -0.1j" is one entry where NumPy pads it and two where someone types it. The row's width decides.
    return cells if len(cells) in (4, 16) else _PADDED.sub("", text).split()
