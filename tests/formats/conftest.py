from functools import partial
from unittest import mock

import pytest

from eprsteer.lab.read import ReadOptions, read_sample


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text as a file, and read it with the given options."""
    path = tmp_path_factory.mktemp("formats") / "data.txt"

    def save_and_read(text, needs_errors=True, **options):
        path.write_text(text, encoding="utf-8")
        return read_sample(path, ReadOptions(**options), needs_errors)

    return save_and_read


@pytest.fixture
def forbid_row_splitting():
    """A context in which the tail of a long table must be parsed in bulk."""
    target = "eprsteer.formats.readers.delimited._TextTail.split_rows"
    return partial(mock.patch, target, side_effect=lambda: pytest.fail("the tail was split row by row"))
