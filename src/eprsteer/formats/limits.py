"""Limits on the size of input."""

from eprsteer.errors import InputError

MAX_TEXT_BYTES = 64 * 2**20
MAX_PRINTED_BYTES = 4 * 2**20  # Python's parser needs 100 times the size of a printed dict
MAX_LINES = 2**20  # as in Excel; a million rows and their header fit
MAX_COLUMNS = 1000
MAX_WORKBOOK_CELLS = 10_000_000  # including the blank cells to the left of a value
MAX_TITLE_ROWS = 100  # among which a header is searched for
MAX_PROJECTORS = 2000  # the estimator's matrices have this size squared
MAX_ARRAY_BYTES = 2 * 2**30  # uncompressed; about 8 million complex matrices
MAX_TEST_SETTINGS, MAX_TEST_CELLS = 32, 512  # of a steering experiment
MAX_CHECKED_STATES = 100_000  # in one run of `eprsteer check`

_ADVICE = {
    MAX_TEXT_BYTES: ("text or a workbook", "save the states as .npy, or split the file"),
    MAX_PRINTED_BYTES: ("a printed dict", "save it as JSON or .npz"),
}


def validate_size(byte_count: int, limit: int) -> None:
    if byte_count > limit:
        kind, advice = _ADVICE.get(limit, ("arrays", "split the file"))
        raise InputError(
            f"it is too large: it holds {byte_count:,} bytes, and the limit for {kind} is {limit:,} "
            f"({limit // 2**20} MiB); {advice}"
        )
