"""The errors that eprsteer raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input. The message names the cause."""


class StateError(InputError):
    """The matrix at index `row` of a batch is invalid."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause

    def __str__(self) -> str:
        return f"state {self.row} {self.cause}"


class ContradictionError(RuntimeError):
    """Two certificates contradict each other, which indicates a bug in eprsteer."""


@contextmanager
def add_path_to_errors(path: object) -> Iterator[None]:
    """Re-raise an InputError or OSError from the block as an InputError whose message includes `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
