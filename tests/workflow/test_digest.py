"""Which edits to a user's code change the digest of a job that runs it."""

import pytest

from eprsteer import sources
from eprsteer.errors import InputError
from eprsteer.runtime import digest

SOURCE = '''
import side_effect
import torch
from helpers import first, second
import eprsteer

SCALE, TABLE = 1, {}
OFFSET = 2
LIMIT = 3
TABLE["key"] = 4

def add_offset(x):
    return x + OFFSET

def compute(rho):
    """A docstring."""
    return first(add_offset(SCALE * eprsteer.visibility(rho))), TABLE

class Net:
    def fit(self):
        return torch.nn.Linear(LIMIT, second()).eval()
'''
FILES = {
    "mine.py": SOURCE,
    "side_effect.py": "SEED = 5",
    "helpers/__init__.py": "from .inner import first, second",
    "helpers/inner.py": "import openpyxl\nfirst = second = 6",
    "unused.py": "UNUSED = 7",
}


@pytest.fixture
def analyze(tmp_path):
    """Writes the files with one replacement, and analyzes a definition in mine.py."""

    def analyze_definition(name, old="", new=""):
        for path, text in FILES.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text.replace(old, new))
        for function in (
            sources.parse_source,
            digest.analyze_reference,
            digest._find_imported_files,
            digest._serialize_syntax,
        ):
            function.cache_clear()
        return digest.analyze_reference(f"{tmp_path / 'mine.py'}:{name}")

    return analyze_definition


@pytest.mark.parametrize(
    ("old", "new", "expected_change"),
    [
        ("x + OFFSET", "x - OFFSET", True),
        ("OFFSET = 2", "OFFSET = 0", True),
        ("OFFSET = 2", "OFFSET = 2\nOFFSET += 1", True),
        ('"key"] = 4', '"key"] = 0', True),
        ("SEED = 5", "SEED = 0", True),
        ("second = 6", "second = 0", True),
        ("A docstring.", "Reworded.", False),
        ("LIMIT = 3", "LIMIT = 0", False),
        ("Linear", "Conv1d", False),
        ("UNUSED = 7", "UNUSED = 0", False),
        ("class Net:", "import os, unused\ndef compute_more(rho):\n    return os, unused\nclass Net:", False),
    ],
)
def test_only_reachable_code_changes_the_fingerprint(analyze, old, new, expected_change):
    assert any(old in text for text in FILES.values())
    assert (analyze("compute") != analyze("compute", old, new)) == expected_change


def test_dependencies_are_those_of_the_definition(analyze):
    feature, model = (analyze(name)[1] for name in ("compute", "Net"))
    assert {"openpyxl", "numba"} <= feature  # through the user's helper, and through eprsteer.visibility
    assert "torch" in model - feature and "numba" not in model


def test_a_dynamic_lookup_makes_the_in_full_file_count(analyze):
    assert "torch" in analyze("compute", "x + OFFSET", "globals()['Net']")[1]


def test_a_missing_definition_and_a_syntax_error_are_named(analyze):
    with pytest.raises(InputError, match=r"mine\.py does not define compuet"):
        analyze("compuet")
    with pytest.raises(InputError, match=r"side_effect\.py, line 1"):
        analyze("compute", "SEED = 5", "SEED = ")
