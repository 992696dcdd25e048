"""The names of settings (HV, Z+X-), Pauli products (XZ, X0Z1), outcomes (01, +-, TR), columns and variables."""

import re
import unicodedata
from functools import lru_cache

from eprsteer.formats.numbers import UNITS

_PUNCTUATION = str.maketrans("", "", " |<>⟨⟩()[]{}:=\"'⊗*_/,")
_EIGENSTATES = re.compile(r"(?:[XYZ][+-]){1,2}|(?:[+-][XYZ]){1,2}")
_WITH_SIGNS = re.compile(r"[HVRL+-]{1,2}")  # + and - are D and A
_LETTERS = re.compile(r"[HVDARLPM]{1,2}|(?:HV|DA|RL|PM){2}|[IXYZ]{1,2}")
_NUMBERED = re.compile(r"(?:[IXYZ]\d{1,3}){1,2}")
# pyQuil's preparation and coefficient 1, or the N of N_HV.
_PREFIX = re.compile(r"^[^→]*→ ?\(1\+0j\)\*|^(?:n|c|cc|counts?)[_(]", re.IGNORECASE)
_TRAILING_UNIT = re.compile(rf"(?: (?:in|per|1 /|/))?(?: (?:{UNITS}))+(?: 1)?$")
_REAL_IN_NAME = re.compile(r"real|(?<![a-z])re(?![a-z])|(?<=rho)re$|^re(?=rho)", re.IGNORECASE)

ERROR_WORDS = (
    r"(?:std?|standard|stat)?(?:err(?:or)?s?|dev(?:iation)?)|unc(?:ertainty|ertainties)?|sem?|sd|std|sigma|σ"
)
PRODUCT_BASIS = ["HH", "HV", "VH", "VV"]
PAULI_PRODUCTS = [a + b for a in "IXYZ" for b in "IXYZ"][1:]

# The four outcomes of a basis, in the order ++, +-, -+, --. Detectors go by number in the last two.
OUTCOMES = [
    *([a + b for a in ends for b in ends] for ends in ("01", "+-", "pm", "tr", "hv", "ud", "12")),
    ["13", "14", "23", "24"],
    ["12", "14", "32", "34"],
]
# Bit strings as a spreadsheet, Cirq and Qiskit turn them into numbers.
NUMBERED_OUTCOMES = [["0", "1", "10", "11"], ["0", "1", "2", "3"], ["0x0", "0x1", "0x2", "0x3"]]


@lru_cache(4096)
def parse_label(cell: str) -> tuple[str, ...]:
    """Return the parts of a label: H and V for "|HV>", Z and X- for "Z+X-", or X0 and Z1. Other text has none."""
    text = _PREFIX.sub("", cell[:100]).translate(_PUNCTUATION).upper()
    if _EIGENSTATES.fullmatch(text):
        return tuple(part.strip("+-") + "-" * ("-" in part) for part in (text[:2], text[2:]) if part)
    if _WITH_SIGNS.fullmatch(text):
        return tuple(text.replace("+", "P").replace("-", "M"))
    text = text.replace("-", "")
    return tuple(re.findall(r"\D\d*", text)) if _LETTERS.fullmatch(text) or _NUMBERED.fullmatch(text) else ()


def is_pauli(label: tuple[str, ...]) -> bool:
    return bool(label) and all(part[0] in "IXYZ" and "-" not in part for part in label)


def parse_setting(cell: str) -> str:
    """Return the pair of polarizations that a cell names, or ""."""
    name = "".join(parse_label(cell))
    return name if re.fullmatch("[HVDARLPM]{2}", name) else ""


@lru_cache(4096)
def normalize_outcome(cell: str) -> str:
    """Return a cell in the spelling of `OUTCOMES`: "0 1", "|01>" and "A0B1" are all 01."""
    return re.sub(
        r"a(.)b(.)", r"\1\2", cell.removesuffix(".0").translate(_PUNCTUATION).replace(".", "").lower()
    )


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Return a name in lower case, with one space between its words: "IntTime_[ms]" is "int time ms"."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name[:300])).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+|[%/°]", name))


def extract_stem(name: str) -> str:
    """Return a name without its unit and punctuation."""
    return _TRAILING_UNIT.sub("", normalize_name(name)).replace(" ", "")


def is_imaginary_name(name: str) -> bool:
    return bool(re.search(r"\b(?:rho)?im(?:ag(?:in\w+)?)?(?:rho|part)?\b|^i \d\d$", normalize_name(name)))


def is_real_name(name: str) -> bool:
    """Whether a name denotes a real part, as x_real and Re(rho) do, but not realistic or re-run."""
    pattern = r"real(?:rho|part|teil)?\b(?<!unreal)|\b(?:rho)?re(?: \d+)*$|\bre ?(?:rho|ρ|part\b)"
    return bool(re.search(pattern, normalize_name(name)))


def list_imaginary_names(name: str) -> list[str]:
    """Return the possible names of the imaginary part of `name`, starting with those that replace "real"."""
    names = [f"{name}_imag", f"{name}_im"]
    for match in list(_REAL_IN_NAME.finditer(name))[-1:]:
        case = str.upper if match[0].isupper() else str.title if match[0].istitle() else str.lower
        names[:0] = [
            name[: match.start()] + case(x) + name[match.end() :]
            for x in ("imag", "im", "imaginary", "imaginär")
        ]
    return names
